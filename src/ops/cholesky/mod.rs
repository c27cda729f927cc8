//! Cholesky factorization, A = L Lᴴ for a Hermitian positive definite A, and solving with triangles.
//!
//! The back ends see only lower triangles. An upper triangle is the lower one of the transposed view, and for a
//! Hermitian matrix that view is the conjugate. X A = B is Aᵀ Xᵀ = Bᵀ.

mod cpu;
mod cuda;
pub mod spec;
mod vjp;

use super::Operation;
use crate::cuda::{Queue, mirror};
use crate::error::{Result, bail, ensure};
use crate::linalg::substitution::Sharing;
use crate::spec::Call;
use crate::tensor::{Float, Shape, View};

/// `info` is int32.
const MAX_ORDER: usize = 1 << 30;

mirror! {
    enum Task {
        Factor,
        Solve,
        SolveFactored,
        SolveTriangular,
    }
}

impl Task {
    /// Whether `a` is Hermitian, and not a triangle already.
    fn factors(self) -> bool {
        matches!(self, Self::Factor | Self::Solve)
    }
}

struct Job {
    task: Task,
    /// Of `b` and `out`.
    float: Float,
    /// Of `a`. It differs from `float` only where `out` is in the workspace.
    input: Float,
    /// Every tensor's batch axes broadcast to these.
    batch: Shape,
    n: usize,
    right_sides: usize,
    /// Whether a solve substitutes with L, and then with Lᴴ.
    forward: bool,
    backward: bool,
    /// Whether a solve takes the conjugate of `a`.
    conjugates: bool,
    is_unit: bool,
    a: View,
    b: Option<View>,
    out: View,
    info: Option<View>,
}

fn transposed_if(transposes: bool, mut view: View) -> View {
    if transposes {
        let last = view.shape.len() - 1;
        view.shape.swap(last - 1, last);
        view.strides.swap(last - 1, last);
    }
    view
}

impl Job {
    /// `a` has its lower triangle named, and `b` and `out` are matrices.
    fn new(task: Task, a: View, b: Option<View>, out: View, info: Option<View>) -> Result<Self> {
        let (float, (batch, n, columns)) = (a.float()?, out.matrices()?);
        ensure!(
            n <= MAX_ORDER,
            Unsupported,
            "{} has shape {:?}; the limit is {MAX_ORDER} rows",
            a.name,
            a.shape
        );
        Ok(Self {
            task,
            float,
            input: float,
            batch: batch.iter().copied().collect(),
            n,
            right_sides: if b.is_some() { columns } else { 0 },
            forward: true,
            backward: true,
            conjugates: false,
            is_unit: false,
            a,
            b,
            out,
            info,
        })
    }

    fn factor(call: &Call) -> Result<Self> {
        let lower = |position| transposed_if(call.flag("upper"), call.view(position).clone());
        Self::new(Task::Factor, lower(0), None, lower(1), call.views[2].clone())
    }

    /// With `transposes`, the view of `a` is transposed, and with `right` those of `b` and `out`.
    fn system(task: Task, call: &Call, transposes: bool, right: bool) -> Result<Self> {
        let matrices = |position| {
            let view = call.view(position).clone();
            if call.view(1).shape.len() == 1 { view.into_columns() } else { Ok(transposed_if(right, view)) }
        };
        let a = transposed_if(transposes, call.view(0).clone());
        Self::new(task, a, Some(matrices(1)?), matrices(2)?, call.views[3].clone())
    }

    fn solve(task: Task, call: &Call) -> Result<Self> {
        Ok(Self { conjugates: call.flag("upper"), ..Self::system(task, call, call.flag("upper"), false)? })
    }

    fn solve_triangular(call: &Call) -> Result<Self> {
        let (upper, right) = (call.flag("upper"), call.flag("right"));
        check_side(call.view(0), call.view(1), right)?;
        // The system's matrix is the lower triangle L, or else Lᵀ, which is the conjugate of Lᴴ.
        let backward = upper != right;
        Ok(Self {
            forward: !backward,
            backward,
            conjugates: call.flag("conjugate_a") != backward,
            is_unit: call.flag("unitriangular"),
            ..Self::system(Task::SolveTriangular, call, upper, right)?
        })
    }

    /// The job that factors the matrices of this `batch` into the workspace.
    fn factoring(&self, batch: &Shape, out: View) -> Self {
        let (task, float, batch, a) = (Task::Factor, self.float.computed(), batch.clone(), self.a.clone());
        Self { task, float, batch, right_sides: 0, a, b: None, out, info: None, ..*self }
    }

    fn count(&self) -> usize {
        self.batch.iter().product()
    }

    fn sharing(&self) -> Sharing {
        if self.b.is_some() { Sharing::new(&self.batch, &self.a, None) } else { Sharing::none(&self.batch) }
    }

    /// Each tensor, with the number of axes in one of its items.
    fn views(&self) -> [(Option<&View>, usize); 4] {
        [(Some(&self.a), 2), (self.b.as_ref(), 2), (Some(&self.out), 2), (self.info.as_ref(), 1)]
    }
}

/// The declaration cannot say which of the axes of `b` must match `a`, since an option decides that.
fn check_side(a: &View, b: &View, right: bool) -> Result<()> {
    let (n, name) = (a.square_matrices()?.1, b.name);
    let (expected, cure) = match (right, &b.shape[..]) {
        (false, [rows] | [.., rows, _]) | (true, [.., _, rows]) if *rows == n => return Ok(()),
        (false, [.., last]) if *last == n => {
            (format!("[{n}] or [..., {n}, k]"), format!(". For a batch of vectors, use {name}[..., None]"))
        }
        (false, _) => (format!("[{n}] or [..., {n}, k]"), String::new()),
        (true, _) => (format!("[..., k, {n}]"), ", which is on the right".to_owned()),
    };
    bail!(
        Shape,
        "{name} has shape {:?}; expected {expected}, to match a, of shape {:?}{cure}",
        b.shape,
        a.shape
    )
}

impl Operation for Job {
    unsafe fn run_on_cpu(&self, reporter: &crate::cpu::Reporter) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { cpu::run(self, reporter) }
    }

    fn enqueue(&self, queue: &mut Queue) -> Result<()> {
        cuda::enqueue(self, queue)
    }
}
