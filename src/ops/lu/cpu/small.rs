//! LU and substitution on several small matrices at once.

use std::ops::Range;

use num_traits::Zero;

use super::determinant::Determinant;
use super::items::{Items, Outcome, judge_factors, judge_given_factors};
use crate::cpu::lanes::{self, LANES, Lanes, lanes, vectorised};
use crate::cpu::{self, Breakdown, Part, Scalar, Stored, filled, specialise};
use crate::error::Result;
use crate::fault::Info;
use crate::ops::lu::{Job, Task};

pub fn run<S: Stored>(items: &Items<S>, range: Range<usize>) -> Result<()> {
    let Job { task, rows, columns, adjoint, .. } = *items.job;
    match task {
        Task::Solve => specialise!(S, rows, n => solve(items, n, range, false, false)),
        Task::SolveFactored => vectorised(
            #[inline(always)]
            || solve(items, rows, range, true, adjoint),
        ),
        _ => vectorised(
            #[inline(always)]
            || factor_only(items, rows, columns, range),
        ),
    }
}

/// Row-major factors, with the swap list and row order counted from 0.
struct Factors<T: Scalar> {
    a: Vec<Lanes<T>>,
    pivots: Vec<Lanes<u32>>,
    order: Vec<Lanes<u32>>,
}

impl<T: Scalar> Factors<T> {
    #[inline(always)]
    fn new(m: usize, n: usize) -> Result<Self> {
        let (pivots, order) = (filled(m.min(n), [0; LANES])?, filled(m, [0; LANES])?);
        Ok(Self { a: filled(m * n, [T::zero(); LANES])?, pivots, order })
    }

    /// Reads a group's matrices, and gives their weighted norms.
    #[inline(always)]
    fn read<S: Stored<Computed = T>>(
        &mut self,
        items: &Items<S>,
        group: &Range<usize>,
        m: usize,
        n: usize,
    ) -> Lanes<T::Part> {
        let (a, weight) = (&mut self.a[..m * n], cpu::norm_weight(n));
        // SAFETY: the matrices are m × n, and only this thread writes these items.
        unsafe { lanes::gather::<S>(a, m, n, items.lanes(&items.operands.a, group)) };
        lanes::largest_row_sum(a, n, |x| x.weighted_modulus(weight))
    }

    #[inline(always)]
    fn factor(&mut self, m: usize, n: usize) -> Lanes<Breakdown> {
        let (a, order) = (&mut self.a[..m * n], &mut self.order[..m]);
        let mut breakdown = [Breakdown::default(); LANES];
        lanes::number_rows(order);
        for k in 0..m.min(n) {
            let rows = lanes::find_pivot(a, n, k);
            lanes::swap_rows(a, n, k, rows);
            lanes::swap_rows(order, 1, k, rows);
            self.pivots[k] = rows;
            let (pivot_row, below) = a[k * n..].split_at_mut(n);
            breakdown = lanes(|l| breakdown[l].watching(k, pivot_row[k][l]));
            let divide = lanes::divider(pivot_row[k]);
            for row in below.chunks_exact_mut(n) {
                let multiplier = divide(row[k]);
                row[k] = multiplier;
                lanes::subtract_multiple(&mut row[k + 1..], multiplier, &pivot_row[k + 1..]);
            }
        }
        breakdown
    }

    /// What was read were factors already.
    fn adopt<S: Stored<Computed = T>>(
        &mut self,
        items: &Items<S>,
        group: &Range<usize>,
        norm: Lanes<T::Part>,
    ) -> Lanes<Info> {
        let (n, mut verdicts) = (self.order.len(), [Info::OK; LANES]);
        let order = &mut [0; super::LANES_UP_TO][..n];
        for (l, verdict) in verdicts.iter_mut().enumerate() {
            let bad_pivot = items.read_order((group.start + l).min(group.end - 1), order);
            self.order.iter_mut().zip(&*order).for_each(|(lanes, &row)| lanes[l] = row);
            let breakdown =
                (0..n).fold(Breakdown::default(), |so_far, k| so_far.watching(k, self.a[k * n + k][l]));
            *verdict = judge_given_factors(norm[l], bad_pivot, breakdown);
        }
        verdicts
    }

    /// P A = L U, so A x = b is L U x = P b, and its adjoint is U* L* (P x) = b.
    #[inline(always)]
    fn substitute(&self, x: &mut [Lanes<T>], n: usize, adjoint: bool) {
        for i in 0..n {
            x[i] = self.solve_row(x, i, 0..i, adjoint, adjoint);
        }
        for i in (0..n).rev() {
            x[i] = self.solve_row(x, i, i + 1..n, adjoint, !adjoint);
        }
    }

    #[inline(always)]
    fn solve_row(
        &self,
        x: &[Lanes<T>],
        i: usize,
        known: Range<usize>,
        adjoint: bool,
        divides: bool,
    ) -> Lanes<T> {
        let mut sum = x[i];
        for j in known {
            lanes::already_vectors();
            let m = self.entry(x.len(), i, j, adjoint);
            sum = lanes(|l| sum[l] - m[l] * x[j][l]);
        }
        if divides { lanes::divider(self.entry(x.len(), i, i, adjoint))(sum) } else { sum }
    }

    #[inline(always)]
    fn entry(&self, n: usize, i: usize, j: usize, adjoint: bool) -> Lanes<T> {
        let a = &self.a[..n * n];
        if adjoint { lanes(|l| a[j * n + i][l].conjugate()) } else { a[i * n + j] }
    }
}

#[inline(always)]
fn solve<S: Stored>(
    items: &Items<S>,
    n: usize,
    range: Range<usize>,
    given: bool,
    adjoint: bool,
) -> Result<()> {
    let operands = &items.operands;
    let (mut factors, mut x) = (Factors::new(n, n)?, filled(n, [S::Computed::zero(); LANES])?);
    let (x, weight, zeros) = (&mut x[..n], cpu::norm_weight(n), [Part::<S>::zero(); LANES]);
    let (mut held, mut a_norm, mut verdicts) = (None, zeros, [Info::OK; LANES]);
    for group in lanes::groups(range) {
        let matrices = items.lanes::<S>(&operands.a, &group).map(|matrix| matrix.pointer(0, 0));
        if given {
            let norm = factors.read(items, &group, n, n);
            verdicts = factors.adopt(items, &group, norm);
        } else if held.replace(matrices) != Some(matrices) {
            a_norm = factors.read(items, &group, n, n);
            let breakdown = factors.factor(n, n);
            verdicts = lanes(|l| judge_factors(a_norm[l], breakdown[l]));
        }
        let (b, out) = (items.lanes::<S>(&operands.b, &group), items.lanes::<S>(&operands.out, &group));
        let (order, mut outcome) = (&factors.order[..n], [Outcome::SOLVED; LANES]);
        for column in 0..items.job.right_sides {
            for (i, x) in x.iter_mut().enumerate() {
                lanes::already_vectors();
                // SAFETY: `order` is a permutation of b's rows, and only this thread writes these items.
                *x = lanes(|l| unsafe { b[l].get(if adjoint { i } else { order[i][l] as usize }, column) });
            }
            let b_size = lanes::largest_row_sum(x, 1, Items::<S>::entry_size);
            factors.substitute(x, n, adjoint);
            let x_size = lanes::largest_row_sum(x, 1, Items::<S>::entry_size);
            outcome = lanes(|l| outcome[l].max(Outcome::of_column(a_norm[l], weight, b_size[l], x_size[l])));
            for (l, out) in out.iter().enumerate().take(group.len()) {
                for (i, x) in x.iter().enumerate() {
                    // SAFETY: as above, and the item is this thread's.
                    unsafe { out.set(if adjoint { order[i][l] as usize } else { i }, column, x[l]) };
                }
            }
        }
        for (l, item) in group.enumerate() {
            // SAFETY: the item is this thread's.
            unsafe { items.finish_solve(item, verdicts[l], outcome[l]) };
        }
    }
    Ok(())
}

#[inline(always)]
fn factor_only<S: Stored>(items: &Items<S>, m: usize, n: usize, range: Range<usize>) -> Result<()> {
    let (mut factors, weight) = (Factors::new(m, n)?, cpu::norm_weight(n));
    let for_determinant = items.job.task == Task::Determinant;
    for group in lanes::groups(range) {
        let a_norm = factors.read(items, &group, m, n);
        let mut products = [Determinant::one(); LANES];
        for row in factors.a.chunks_exact_mut(n).filter(|_| for_determinant) {
            let mut scales = lanes::largest_row_sum(row, n, |x| x.weighted_modulus(weight));
            scales.iter_mut().zip(&mut products).for_each(|(sum, product)| *sum = product.scale_row(*sum));
            row.iter_mut().for_each(|x| *x = lanes(|l| x[l].scaled(scales[l])));
        }
        let breakdown = factors.factor(m, n);
        let Factors { a, pivots, order } = &factors;
        for (l, item) in group.enumerate() {
            let verdict = judge_factors(a_norm[l], breakdown[l]);
            if for_determinant {
                (0..n).for_each(|k| products[l].multiply(a[k * n + k][l], pivots[k][l] as usize != k));
                // SAFETY: the item is this thread's.
                unsafe { items.finish_determinant(item, verdict, products[l]) };
            } else {
                // SAFETY: the item is this thread's.
                unsafe {
                    items.finish_factors(
                        item,
                        verdict,
                        |i, j| a[i * n + j][l],
                        |k| pivots[k][l],
                        |i| order[i][l],
                    )
                };
            }
        }
    }
    Ok(())
}
