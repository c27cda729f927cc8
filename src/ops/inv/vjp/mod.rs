//! The gradients that are made of X = A⁻¹: -Xᴴ G Xᴴ for the inverse itself, and g Xᴴ for log det A.

mod cpu;
mod cuda;

use super::Inv;
use crate::cpu::Reporter;
use crate::cuda::Queue;
use crate::error::Result;
use crate::linalg::chain::{self, Squares};
use crate::ops::Operation;
use crate::spec::Call;
use crate::tensor::{Batch, Operand, View};

pub struct InvVjp(Squares);

impl InvVjp {
    pub fn new(call: &Call) -> Result<Self> {
        Squares::new(call, cpu::LANES_UP_TO).map(Self)
    }
}

impl Operation for InvVjp {
    unsafe fn run_on_cpu(&self, _: &Reporter) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { cpu::run(&self.0) }
    }

    fn enqueue(&self, queue: &mut Queue) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { cuda::enqueue(&self.0, queue) }
    }
}

pub struct SlogdetVjp {
    /// Writes to the transpose of the gradient.
    pub inverse: Inv,
    g: View,
}

impl SlogdetVjp {
    pub fn new(call: &Call) -> Result<Self> {
        let (a, mut out) = (call.view(0), call.view(2).clone());
        chain::float(a)?;
        out.strides[a.shape.len() - 2..].reverse();
        Ok(Self { inverse: Inv::of(a, out, None, None)?, g: call.view(1).clone() })
    }

    /// `a`, `g` and the transposed gradient.
    pub fn operands(&self) -> (Batch, [Operand; 3]) {
        let job = &self.inverse.0;
        Batch::new(&job.batch, [(Some(&job.a), 2), (Some(&self.g), 0), (Some(&job.out), 2)])
    }
}

impl Operation for SlogdetVjp {
    unsafe fn run_on_cpu(&self, _: &Reporter) -> Result<()> {
        if self.inverse.0.out.is_empty() {
            return Ok(());
        }
        // SAFETY: passed on from the caller.
        unsafe {
            self.inverse.run_on_cpu(&Reporter::new(None, 0, 0))?;
            cpu::weigh(self)
        }
    }

    fn enqueue(&self, queue: &mut Queue) -> Result<()> {
        if self.inverse.0.out.is_empty() { Ok(()) } else { super::cuda::enqueue_gradient(self, queue) }
    }
}
