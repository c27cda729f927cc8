//! The declarations of the operations that rest on an SVD.

use super::Job;
use super::vjp::{Core, PolarVjp, SvdVjp};
use crate::ops::{BATCHLA_OP_PINV, BATCHLA_OP_POLAR_FACTOR, BATCHLA_OP_SVD};
use crate::spec::DTypeRule::{Float, Part, Real, Same};
use crate::spec::{Operand, Setting, Size, Spec};

/// Our own kernels serve every matrix with up to 256 rows or columns, on any GPU.
const VENDOR_FROM: Option<usize> = Some(257);

const A: Operand = Operand::input("a", Float, &[Size::M, Size::N]);
const S: Operand = Operand::output("S", Part, &[Size::SHORTER]);

pub static SVD: Spec = Spec {
    operands: &[
        A,
        Operand::output("U", Same, &[Size::M, Size::If("full_matrices", &Size::M, &Size::SHORTER)])
            .optional(),
        S,
        Operand::output("Vh", Same, &[Size::If("full_matrices", &Size::N, &Size::SHORTER), Size::N])
            .optional(),
        Operand::INFO,
    ],
    options: &[Setting::Flag("full_matrices")],
    schema: "(Tensor a, bool full_matrices, bool record) -> (Tensor, Tensor, Tensor, Tensor)",
    vendor_from: VENDOR_FROM,
    ..Spec::new("svd", BATCHLA_OP_SVD, |call| Ok(Box::new(Job::svd(call)?)))
};

pub static SVDVALS: Spec = Spec {
    operands: &[A, S, Operand::INFO],
    schema: "(Tensor a, bool record) -> (Tensor, Tensor)",
    vendor_from: VENDOR_FROM,
    ..Spec::new("svdvals", BATCHLA_OP_SVD, |call| Ok(Box::new(Job::values(call)?)))
};

pub static PINV: Spec = Spec {
    operands: &[A, Operand::output("out", Same, &[Size::N, Size::M]), Operand::INFO],
    options: &[Setting::Real("rtol")],
    schema: "(Tensor a, float? rtol, bool record) -> (Tensor, Tensor)",
    // `pinv_each` has this code too, and a fault's words are found by the code.
    breakdown: "has an rtol that is negative or NaN",
    vendor_from: VENDOR_FROM,
    ..Spec::new("pinv", BATCHLA_OP_PINV, |call| Ok(Box::new(Job::pinv(call)?)))
};

/// `pinv`, with a cut-off for each matrix.
pub static PINV_EACH: Spec = Spec {
    operands: &[
        A,
        Operand::input("rtol", Real, &[]).broadcasting(),
        Operand::output("out", Same, &[Size::N, Size::M]),
        Operand::INFO,
    ],
    schema: "(Tensor a, Tensor rtol, bool record) -> (Tensor, Tensor)",
    vendor_from: VENDOR_FROM,
    ..Spec::new("pinv_each", BATCHLA_OP_PINV, |call| Ok(Box::new(Job::pinv_each(call)?)))
};

pub static POLAR_FACTOR: Spec = Spec {
    operands: &[A, Operand::output("out", Same, &[Size::M, Size::N]), Operand::INFO],
    options: &[Setting::Flag("rotation")],
    schema: "(Tensor a, bool rotation, bool record) -> (Tensor, Tensor)",
    vendor_from: VENDOR_FROM,
    ..Spec::new("polar_factor", BATCHLA_OP_POLAR_FACTOR, |call| Ok(Box::new(Job::polar_factor(call)?)))
};

const MATRIX: &[Size] = &[Size::M, Size::N];
const LEFT: &[Size] = &[Size::M, Size::Named("p")];
const VALUES: &[Size] = &[Size::Named("k")];
const RIGHT: &[Size] = &[Size::Named("q"), Size::N];

/// Takes what `svd` gave, thin or full, and the cotangents of those. One that is omitted is zero.
pub static SVD_VJP: Spec = Spec {
    operands: &[
        Operand::input("U", Float, LEFT),
        Operand::input("S", Part, VALUES).broadcasting(),
        Operand::input("Vh", Same, RIGHT).broadcasting(),
        Operand::input("gU", Same, LEFT).optional(),
        Operand::input("gS", Part, VALUES).optional(),
        Operand::input("gVh", Same, RIGHT).optional(),
        Operand::output("out", Same, MATRIX),
    ],
    ..Spec::new("svd_vjp", BATCHLA_OP_SVD, |call| Ok(Box::new(SvdVjp::new(call)?)))
};

const SQUARE: &[Size] = &[Size::N, Size::N];

/// The elementwise part of `svd_vjp`. `p` is Uᴴ gU and `r` is Vᴴ gV. `used` is not zero for each value whose
/// vectors have a cotangent.
pub static SVD_VJP_CORE: Spec = Spec {
    operands: &[
        Operand::input("p", Float, SQUARE),
        Operand::input("r", Same, SQUARE),
        Operand::input("S", Part, &[Size::N]),
        Operand::input("diagonal", Same, &[Size::N]),
        Operand::input("used", Part, &[Size::N]),
        Operand::output("out", Same, SQUARE),
    ],
    ..Spec::new("svd_vjp_core", BATCHLA_OP_SVD, |call| Ok(Box::new(Core::new(call)?)))
};

/// `q` is the polar factor of `a`, and `g` its cotangent.
pub static POLAR_FACTOR_VJP: Spec = Spec {
    operands: &[
        A,
        Operand::input("q", Same, MATRIX),
        Operand::input("g", Same, MATRIX),
        Operand::output("out", Same, MATRIX),
    ],
    options: &[Setting::Flag("rotation")],
    ..Spec::new("polar_factor_vjp", BATCHLA_OP_POLAR_FACTOR, |call| Ok(Box::new(PolarVjp::new(call)?)))
};
