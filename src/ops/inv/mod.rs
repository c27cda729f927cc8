//! The inverse, X = A⁻¹, by elimination with partial pivoting, and rcond = 1 / (‖A‖∞ ‖X‖∞).

mod cpu;
mod cuda;
mod plan;

use super::{BATCHLA_OP_INV, Operation, Role, Tensors, present};
use crate::cpu::Reporter;
use crate::cuda::Queue;
use crate::error::Result;
use crate::tensor::{Batch, DType, Float, Operand, View};

pub struct Inv {
    a: View,
    out: View,
    info: Option<View>,
    rcond: Option<View>,
    float: Float,
    n: usize,
    operands: Operands,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Operands {
    batch: Batch,
    a: Operand,
    out: Operand,
    info: Operand,
    rcond: Operand,
}

impl Inv {
    pub fn new(a: View, out: View, info: Option<View>, rcond: Option<View>) -> Result<Self> {
        let float = a.float()?;
        let (shape, n) = a.square_matrices()?;
        out.expect(a.dtype, shape, &[n, n])?;
        info.iter().try_for_each(|info| info.expect(DType::I32, shape, &[2]))?;
        rcond.iter().try_for_each(|rcond| rcond.expect(float.real().dtype(), shape, &[]))?;
        let operands = {
            let tensors = [(Some(&a), 2), (Some(&out), 2), (info.as_ref(), 1), (rcond.as_ref(), 0)];
            let (batch, [a, out, info, rcond]) = Batch::new(shape, tensors);
            Operands { batch, a, out, info, rcond }
        };
        Ok(Self { a, out, info, rcond, float, n, operands })
    }
}

impl Operation for Inv {
    const CODE: i32 = BATCHLA_OP_INV;

    fn tensors(&self) -> Tensors<'_> {
        present([
            (Some(&self.a), Role::Input),
            (Some(&self.out), Role::OutputOver("a")),
            (self.info.as_ref(), Role::Output),
            (self.rcond.as_ref(), Role::Output),
        ])
    }

    unsafe fn run_on_cpu(&self, reporter: &Reporter) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { cpu::run(self, reporter) }
    }

    fn enqueue(&self, queue: &mut Queue) -> Result<()> {
        cuda::enqueue(self, queue)
    }
}
