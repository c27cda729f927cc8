//! The gradient of a lower Cholesky factor: L⁻ᴴ C L⁻¹, where C is Hermitian, and has the lower triangle of Lᴴ G / 2.

mod cpu;
mod cuda;

use crate::cpu::Reporter;
use crate::cuda::Queue;
use crate::error::Result;
use crate::linalg::chain::{self, Squares};
use crate::ops::Operation;
use crate::spec::Call;

pub struct CholeskyVjp(Squares);

impl CholeskyVjp {
    pub fn new(call: &Call) -> Result<Self> {
        Squares::new(call, cpu::LANES_UP_TO).map(Self)
    }
}

impl Operation for CholeskyVjp {
    unsafe fn run_on_cpu(&self, _: &Reporter) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { cpu::run(&self.0) }
    }

    fn enqueue(&self, queue: &mut Queue) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (kernel, matrices) = cuda::plan(&self.0).ok_or_else(|| chain::too_large(self.0.n, self.0.n))?;
        // SAFETY: the kernel touches only the three tensors.
        unsafe { self.0.launch(queue, kernel, matrices) }
    }
}
