//! A fused gradient that takes a square result and its cotangent, and gives a matrix of the same order.

use std::ops::Range;

use super::{float, is_on_host, too_large};
use crate::cpu::for_each_range;
use crate::cuda::{Kernel, Queue, mirror};
use crate::error::Result;
use crate::spec::Call;
use crate::tensor::{Batch, Float, Operand};

pub struct Squares {
    pub float: Float,
    pub n: usize,
    pub batch: Batch,
    pub x: Operand,
    pub g: Operand,
    pub out: Operand,
}

mirror! {
    pub struct SquareArguments {
        batch: Batch,
        x: Operand as "Operand<T>",
        g: Operand as "Operand<T>",
        out: Operand as "Operand<T>",
    }
}

impl Squares {
    /// The CPU refuses orders past `most_on_host`.
    pub fn new(call: &Call, most_on_host: usize) -> Result<Self> {
        let (float, (shape, n)) = (float(call.view(0))?, call.view(0).square_matrices()?);
        if is_on_host(call.view(0)) && n > most_on_host {
            return Err(too_large(n, n));
        }
        let (batch, [x, g, out]) =
            Batch::new(shape, [0, 1, 2].map(|position| (Some(call.view(position)), 2)));
        Ok(Self { float, n, batch, x, g, out })
    }

    pub fn is_empty(&self) -> bool {
        self.n == 0 || self.batch.count == 0
    }

    /// Shares the items among the CPU's threads.
    ///
    /// # Safety
    /// The operands describe valid host memory, and `out` overlaps nothing. `task` writes only its own items.
    pub unsafe fn run_on_cpu(&self, task: unsafe fn(&Self, Range<usize>) -> Result<()>) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        // SAFETY: passed on from the caller; each range of items goes to one thread.
        for_each_range(self.batch.count, 2 * self.n.pow(3), |items, _| unsafe { task(self, items) })
    }

    /// Gives the kernel `T` and `N`. A block of it takes so many items.
    ///
    /// # Safety
    /// The kernel reads only `x` and `g`, and writes only `out`.
    pub unsafe fn launch(
        &self,
        queue: &mut Queue,
        kernel: Kernel<SquareArguments>,
        matrices: usize,
    ) -> Result<()> {
        let Self { float, n, batch, x, g, out } = *self;
        let kernel = kernel.with_type("T", float.cuda_name()).with("N", n);
        // SAFETY: the arguments name only the checked views.
        unsafe {
            queue.launch(&kernel, batch.count.div_ceil(matrices), &SquareArguments { batch, x, g, out })
        }
    }
}
