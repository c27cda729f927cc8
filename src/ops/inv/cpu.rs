//! The inverse on the CPU: Gauss-Jordan on several matrices at once while they are small, faer beyond.

use std::ops::Range;

use faer::dyn_stack::MemStack;
use faer::linalg::lu::partial_pivoting::factor;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_unit_upper_triangular_in_place};
use faer::{MatMut, Par};
use num_traits::{Float as _, One, Zero};

use super::{Inv, Operands};
use crate::cpu::lanes::{self, LANES, Lanes, lanes};
use crate::cpu::{self, Breakdown, Real, Reporter, Scalar, Stored, dispatch_float, filled, specialise};
use crate::error::Result;
use crate::fault::Info;

/// Up to this order, SIMD across matrices beats faer on each.
const LANES_UP_TO: usize = 48;

/// # Safety
/// The views describe valid host memory, and overlap only as their roles allow.
pub unsafe fn run(inv: &Inv, reporter: &Reporter) -> Result<()> {
    dispatch_float!(inv.float, S => {
        let job = Job::<S> { operands: &inv.operands, reporter, n: inv.n, _stored: std::marker::PhantomData };
        cpu::for_each_range(inv.operands.batch.count, (inv.n + 2).saturating_pow(3), |items, par| {
            if inv.n <= LANES_UP_TO {
                specialise!(inv.n, n => job.across_lanes(n, items))
            } else {
                job.one_by_one(items, par)
            }
        })
    })
}

/// Only [`run`] makes one, so its operands are valid; each item is in one range, so threads never meet.
struct Job<'a, S> {
    operands: &'a Operands,
    reporter: &'a Reporter<'a>,
    n: usize,
    _stored: std::marker::PhantomData<S>,
}

impl<S: Stored<Computed = T>, T: Scalar> Job<'_, S> {
    #[inline(always)]
    fn across_lanes(&self, n: usize, items: Range<usize>) -> Result<()> {
        let Operands { batch, a: input, out, .. } = self.operands;
        let (mut a, mut origin) = (filled(n * n, [T::zero(); LANES])?, filled(n, [0; LANES])?);
        let (a, origin) = (&mut a[..n * n], &mut origin[..n]);
        let weight = cpu::norm_weight(n);
        for first in items.clone().step_by(LANES) {
            let group = first..items.end.min(first + LANES);
            // SAFETY: these items are this thread's, and `a` is n × n.
            unsafe { lanes::gather::<S>(a, n, n, batch, input, group.clone()) };
            let a_norm = lanes::largest_row_sum(a, n, |x| x.weighted_modulus(weight));
            let breakdown = gauss_jordan(a, origin, n);
            let x_norm = lanes::largest_row_sum(a, n, |x| result_size::<S>(x, weight));
            for (lane, item) in group.enumerate() {
                let failed = self.publish(item, a_norm[lane], breakdown[lane], x_norm[lane], weight);
                let out = cpu::Matrix::<S>::of(batch, out, item);
                for j in 0..n {
                    for i in 0..n {
                        let x = if failed { T::NAN } else { a[i * n + j][lane] };
                        // SAFETY: the item is this thread's, and `origin` is a permutation of 0..n.
                        unsafe { out.set(i, origin[j][lane] as usize, x) };
                    }
                }
            }
        }
        Ok(())
    }

    /// Solves X A = I, which is the side on which the residual is promised.
    fn one_by_one(&self, items: Range<usize>, par: Par) -> Result<()> {
        let Self { operands: Operands { batch, a: input, out, .. }, n, .. } = *self;
        let (mut lu, mut x) = (filled(n * n, T::zero())?, filled(n * n, T::zero())?);
        let (mut origin, mut position) = (filled(n, 0usize)?, filled(n, 0usize)?);
        let mut scratch = filled(2 * n * size_of::<usize>(), std::mem::MaybeUninit::uninit())?;
        let weight = cpu::norm_weight(n);
        for item in items {
            // SAFETY: the item is this thread's, and `lu` is n × n.
            unsafe { cpu::Matrix::<S>::of(batch, input, item).read_rows(&mut lu, n) };
            let a_norm = cpu::largest_row_sum(&lu, n, |x| x.weighted_modulus(weight));
            let mut breakdown = Breakdown::default();
            if a_norm.is_finite() {
                let mut lu = MatMut::from_row_major_slice_mut(&mut lu, n, n);
                let stack = MemStack::new(&mut scratch);
                factor::lu_in_place(lu.as_mut(), &mut origin, &mut position, par, stack, Default::default());
                // faer's complex reciprocal gives 0 from half the largest value up: an overflow too.
                let as_used =
                    |pivot: T| if faer::traits::math_utils::recip(&pivot).is_zero() { T::NAN } else { pivot };
                (0..n).for_each(|k| breakdown.watch(k, as_used(lu[(k, k)])));
                if !breakdown.info().failed() {
                    // P A = L U, so Uᵀ Lᵀ (X Pᵀ)ᵀ = I.
                    x.fill(T::zero());
                    x.iter_mut().step_by(n + 1).for_each(|x| *x = T::one());
                    let mut xt = MatMut::from_column_major_slice_mut(&mut x, n, n);
                    solve_lower_triangular_in_place(lu.as_ref().transpose(), xt.as_mut(), par);
                    solve_unit_upper_triangular_in_place(lu.as_ref().transpose(), xt, par);
                }
            }
            let x_norm = cpu::largest_row_sum(&x, n, |x| result_size::<S>(x, weight));
            let failed = self.publish(item, a_norm, breakdown, x_norm, weight);
            let out = cpu::Matrix::<S>::of(batch, out, item);
            for (i, row) in x.chunks_exact(n).enumerate() {
                for (j, &position) in position.iter().enumerate() {
                    // SAFETY: the item is this thread's, and both indices are under n.
                    unsafe { out.set(i, j, if failed { T::NAN } else { row[position] }) };
                }
            }
        }
        Ok(())
    }

    /// Judges a matrix by its weighted norms, as `Verdict` in `inverse.cuh` does. Gives whether it failed.
    #[inline(always)]
    fn publish(
        &self,
        item: usize,
        a_norm: T::Part,
        breakdown: Breakdown,
        x_norm: T::Part,
        weight: T::Part,
    ) -> bool {
        let (info, rcond) = if !a_norm.is_finite() {
            (Info::NONFINITE, T::Part::nan())
        } else if breakdown.info().failed() {
            (breakdown.info(), T::Part::zero())
        } else if !x_norm.is_finite() {
            (Info::OVERFLOW, T::Part::zero())
        } else {
            let rcond = if self.n == 0 { T::Part::one() } else { weight * weight / (a_norm * x_norm) };
            (if rcond < T::Part::EPS { Info::ILL_CONDITIONED } else { Info::OK }, rcond)
        };
        let Operands { batch, info: slots, rcond: rconds, .. } = self.operands;
        // SAFETY: the item is this thread's, and both operands are absent or span the batch.
        unsafe {
            if rconds.address != 0 {
                cpu::Matrix::<T::Part>::of(batch, rconds, item).pointer(0, 0).write(rcond);
            }
            self.reporter.publish(info, item, batch, slots);
        }
        info.failed()
    }
}

/// An entry's part in the inverse's norm. It is not finite if `S` cannot hold the entry.
#[inline(always)]
fn result_size<S: Stored>(
    x: S::Computed,
    weight: <S::Computed as Scalar>::Part,
) -> <S::Computed as Scalar>::Part {
    if S::overflows(x) { num_traits::Float::infinity() } else { x.weighted_modulus(weight) }
}

/// Inverts in place. Column j of each result belongs at `origin[j]`.
#[inline(always)]
fn gauss_jordan<T: Scalar>(a: &mut [Lanes<T>], origin: &mut [Lanes<u32>], n: usize) -> Lanes<Breakdown> {
    let mut breakdown = [Breakdown::default(); LANES];
    for (i, origin) in origin.iter_mut().enumerate() {
        *origin = [i as u32; LANES];
    }
    for k in 0..n {
        let rows = lanes::find_pivot(a, n, k);
        lanes::swap_rows(a, n, k, rows);
        lanes::swap_rows(origin, 1, k, rows);
        let (above, rest) = a.split_at_mut(k * n);
        let (pivot_row, below) = rest.split_at_mut(n);
        let pivot = std::mem::replace(&mut pivot_row[k], [T::one(); LANES]);
        for lane in 0..LANES {
            breakdown[lane].watch(k, pivot[lane]);
        }
        let scale = lanes(|l| pivot[l].reciprocal());
        for x in pivot_row.iter_mut() {
            *x = lanes(|l| x[l] * scale[l]);
        }
        for part in [above, below] {
            for row in part.chunks_exact_mut(n) {
                let m = std::mem::replace(&mut row[k], [T::zero(); LANES]);
                lanes::subtract_multiple(row, m, pivot_row);
            }
        }
    }
    breakdown
}
