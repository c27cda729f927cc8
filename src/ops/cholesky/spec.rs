//! The declarations of Cholesky factorization and of the solves with triangles.

use super::vjp::CholeskyVjp;
use super::{Job, Task};
use crate::ops::{
    BATCHLA_OP_CHOLESKY, BATCHLA_OP_CHOLESKY_SOLVE, BATCHLA_OP_SOLVE_POS, BATCHLA_OP_SOLVE_TRIANGULAR,
};
use crate::spec::DTypeRule::{Float, Same};
use crate::spec::{Operand, Setting, Size, Spec};

const SQUARE: &[Size] = &[Size::N, Size::N];
const RIGHT_SIDES: &[Size] = &[Size::N, Size::UnlessVector("k")];
/// One of these is n, as the option `right` says.
const EITHER_SIDE: &[Size] = &[Size::M, Size::UnlessVector("k")];

const BAD_MINOR: &str = "is not positive definite: its leading minor of order {} is not positive";
const ZERO_DIAGONAL: &str = "is singular: diagonal entry {} is exactly zero";

const fn system(matrix: &'static str, sides: &'static [Size]) -> [Operand; 4] {
    [
        Operand::input(matrix, Float, SQUARE),
        Operand::input("b", Same, sides).broadcasting(),
        Operand::output("out", Same, sides).over(1),
        Operand::INFO,
    ]
}

pub static CHOLESKY: Spec = Spec {
    operands: &[
        Operand::input("a", Float, SQUARE),
        Operand::output("out", Same, SQUARE).over(0),
        Operand::INFO,
    ],
    options: &[Setting::Flag("upper")],
    schema: "(Tensor a, bool upper, bool record) -> (Tensor, Tensor)",
    breakdown: BAD_MINOR,
    ..Spec::new("cholesky", BATCHLA_OP_CHOLESKY, |call| Ok(Box::new(Job::factor(call)?)))
};

/// `factor` is a lower one, with zeros above its diagonal, and `g` its cotangent.
pub static CHOLESKY_VJP: Spec = Spec {
    operands: &[
        Operand::input("factor", Float, SQUARE),
        Operand::input("g", Same, SQUARE),
        Operand::output("out", Same, SQUARE),
    ],
    ..Spec::new("cholesky_vjp", BATCHLA_OP_CHOLESKY, |call| Ok(Box::new(CholeskyVjp::new(call)?)))
};

pub static CHOLESKY_SOLVE: Spec = Spec {
    operands: &system("factor", RIGHT_SIDES),
    options: &[Setting::Flag("upper")],
    schema: "(Tensor factor, Tensor b, bool upper, bool record) -> (Tensor, Tensor)",
    breakdown: ZERO_DIAGONAL,
    ..Spec::new("cholesky_solve", BATCHLA_OP_CHOLESKY_SOLVE, |call| {
        Ok(Box::new(Job::solve(Task::SolveFactored, call)?))
    })
};

pub static SOLVE_POS: Spec = Spec {
    operands: &system("a", RIGHT_SIDES),
    options: &[Setting::Flag("upper")],
    schema: "(Tensor a, Tensor b, bool upper, bool record) -> (Tensor, Tensor)",
    breakdown: BAD_MINOR,
    ..Spec::new("solve_pos", BATCHLA_OP_SOLVE_POS, |call| Ok(Box::new(Job::solve(Task::Solve, call)?)))
};

pub static SOLVE_TRIANGULAR: Spec = Spec {
    operands: &system("a", EITHER_SIDE),
    options: &[
        Setting::Flag("upper"),
        Setting::Flag("right"),
        Setting::Flag("unitriangular"),
        Setting::Flag("conjugate_a"),
    ],
    schema: "(Tensor a, Tensor b, bool upper, bool right, bool unitriangular, bool conjugate_a, bool record) \
             -> (Tensor, Tensor)",
    breakdown: ZERO_DIAGONAL,
    ..Spec::new("solve_triangular", BATCHLA_OP_SOLVE_TRIANGULAR, |call| {
        Ok(Box::new(Job::solve_triangular(call)?))
    })
};
