//! Gauss-Jordan on several small matrices at once.

use std::ops::Range;

use num_traits::Zero;

use crate::cpu::lanes::{self, LANES, Lanes, lanes};
use crate::cpu::{self, Breakdown, Reporter, Scalar, Stored, dispatch_float, filled, specialise};
use crate::error::Result;
use crate::ops::lu::Job;
use crate::ops::lu::cpu::{Items, judge_factors};

/// Up to this order, SIMD across matrices beats working on each.
pub const LANES_UP_TO: usize = 40;

/// # Safety
/// The views describe valid host memory, and overlap only as their roles allow.
pub unsafe fn run(job: &Job, reporter: &Reporter) -> Result<()> {
    dispatch_float!(job.float, S => {
        // SAFETY: passed on from the caller.
        let items = unsafe { Items::<S>::new(job, reporter) };
        items.for_each_range(|range, _| specialise!(S, job.rows, n => invert(&items, n, range)))
    })
}

#[inline(always)]
fn invert<S: Stored>(items: &Items<S>, n: usize, range: Range<usize>) -> Result<()> {
    let (mut a, mut origin) = (filled(n * n, [S::Computed::zero(); LANES])?, filled(n, [0; LANES])?);
    let (a, origin) = (&mut a[..n * n], &mut origin[..n]);
    let weight = cpu::norm_weight(n);
    for group in lanes::groups(range) {
        // SAFETY: these items are this thread's, and their matrices are n × n.
        unsafe { lanes::gather::<S>(a, n, n, items.lanes(&items.operands.a, &group)) };
        let a_norm = lanes::largest_row_sum(a, n, |x| x.weighted_modulus(weight));
        let breakdown = gauss_jordan(a, origin, n);
        let x_norm = lanes::largest_row_sum(a, n, |x| S::result_size(x, weight));
        for (lane, item) in group.enumerate() {
            let factors = judge_factors(a_norm[lane], breakdown[lane]);
            let out = items.matrix::<S>(&items.operands.out, item);
            // SAFETY: the item is this thread's, and `origin` is a permutation of 0..n.
            unsafe {
                for (j, origin) in origin.iter().enumerate() {
                    (0..n).for_each(|i| out.set(i, origin[lane] as usize, a[i * n + j][lane]));
                }
                items.finish_inverse(item, factors, a_norm[lane], x_norm[lane], weight);
            }
        }
    }
    Ok(())
}

/// Inverts in place. Column j of each result belongs at `origin[j]`.
#[inline(always)]
fn gauss_jordan<T: Scalar>(a: &mut [Lanes<T>], origin: &mut [Lanes<u32>], n: usize) -> Lanes<Breakdown> {
    let mut breakdown = [Breakdown::default(); LANES];
    lanes::number_rows(origin);
    for k in 0..n {
        let rows = lanes::find_pivot(a, n, k);
        lanes::swap_rows(a, n, k, rows);
        lanes::swap_rows(origin, 1, k, rows);
        let (above, rest) = a.split_at_mut(k * n);
        let (pivot_row, below) = rest.split_at_mut(n);
        let pivot = std::mem::replace(&mut pivot_row[k], [T::one(); LANES]);
        breakdown = lanes(|l| breakdown[l].watching(k, pivot[l]));
        let scale = lanes(|l| pivot[l].reciprocal());
        for x in pivot_row.iter_mut() {
            lanes::already_vectors();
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
