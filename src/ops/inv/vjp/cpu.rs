//! The gradients on the CPU.

use std::ops::Range;

use super::SlogdetVjp;
use crate::cpu::lanes::groups;
use crate::cpu::{self, Matrix, Scalar, Stored};
use crate::error::Result;
use crate::linalg::chain::Squares;
use crate::linalg::chain::cpu::{Matrices, dispatch_computed};

/// Beyond this order, two products of each matrix beat SIMD across matrices.
pub const LANES_UP_TO: usize = 8;

/// # Safety
/// The operands describe valid host memory. `out` overlaps nothing.
pub unsafe fn run(vjp: &Squares) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe { vjp.run_on_cpu(dispatch_computed!(vjp.float, T => across_lanes::<T>)) }
}

/// # Safety
/// As for [`run`], and the items are this thread's.
unsafe fn across_lanes<T: Scalar + Stored<Computed = T>>(vjp: &Squares, items: Range<usize>) -> Result<()> {
    let square = || Matrices::<T>::zeros(vjp.n, vjp.n);
    let (mut xh, mut g, mut left) = (square()?, square()?, square()?);
    for group in groups(items) {
        // SAFETY: passed on from the caller.
        unsafe {
            left.read(&vjp.batch, &vjp.x, &group);
            g.read(&vjp.batch, &vjp.g, &group);
        }
        xh.set_adjoint(&left);
        left.set_product(&xh, &g);
        g.clear();
        g.add_product::<true>(&left, &xh);
        // SAFETY: passed on from the caller.
        unsafe { g.write(&vjp.batch, &vjp.out, &group) };
    }
    Ok(())
}

/// Turns the inverses into the transposed gradient, where they lie.
///
/// # Safety
/// The views describe valid host memory, and the output overlaps nothing.
pub unsafe fn weigh(vjp: &SlogdetVjp) -> Result<()> {
    let ((batch, [_, g, out]), n) = (vjp.operands(), vjp.inverse.0.rows);
    dispatch_computed!(vjp.inverse.0.float, T => cpu::for_each_range(batch.count, n * n, |items, _| {
        for item in items {
            // SAFETY: the item is this thread's, and is n × n.
            unsafe {
                let [g, x] = [&g, &out].map(|operand| Matrix::<T>::of(&batch, operand, item));
                let weight = g.get(0, 0);
                (0..n).for_each(|j| (0..n).for_each(|i| x.set(i, j, x.get(i, j).conjugate() * weight)));
            }
        }
        Ok(())
    }))
}
