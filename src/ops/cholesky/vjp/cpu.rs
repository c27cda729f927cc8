//! The gradient on the CPU.

use std::ops::Range;

use crate::cpu::lanes::{Divisors, groups, lanes};
use crate::cpu::{Real, Scalar, Stored};
use crate::error::Result;
use crate::linalg::chain::Squares;
use crate::linalg::chain::cpu::{Matrices, dispatch_computed};

/// Beyond this order, a product and two solves of each matrix beat SIMD across matrices.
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
    let (mut upper, mut x, mut y) = (square()?, square()?, square()?);
    let half = <T as Scalar>::Part::from_f64(0.5);
    for group in groups(items) {
        // SAFETY: passed on from the caller.
        unsafe {
            y.read(&vjp.batch, &vjp.x, &group);
            x.read(&vjp.batch, &vjp.g, &group);
        }
        upper.set_adjoint(&y);
        y.set_product(&upper, &x);
        x.update(|i, j, _| {
            let entry = lanes(|l| y[(i.max(j), i.min(j))][l].scaled(half));
            entry.map(|z| {
                if i == j {
                    T::from_part(z.real_part())
                } else if i < j {
                    z.conjugate()
                } else {
                    z
                }
            })
        });
        divide(&upper, &mut x);
        y.set_adjoint(&x);
        divide(&upper, &mut y);
        // SAFETY: passed on from the caller.
        unsafe { y.write(&vjp.batch, &vjp.out, &group) };
    }
    Ok(())
}

/// X becomes U⁻¹ X.
fn divide<T: Scalar + Stored<Computed = T>>(upper: &Matrices<T>, x: &mut Matrices<T>) {
    for k in (0..x.rows).rev() {
        let diagonal = Divisors::new(upper[(k, k)]);
        for j in 0..x.columns {
            let solved = diagonal.divide(x[(k, j)]);
            x[(k, j)] = solved;
            (0..k).for_each(|i| x[(i, j)] = lanes(|l| x[(i, j)][l] - upper[(i, k)][l] * solved[l]));
        }
    }
}
