//! One matrix at a time, on faer's Cholesky factorization.

use std::ops::Range;

use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::{Conj, MatMut, MatRef, Par};

use super::{Items, Job, Task, judge};
use crate::cpu::lanes::vectorised;
use crate::cpu::{Matrix, Scalar, Stored, filled, reserve_for_products};
use crate::error::Result;
use crate::fault::Info;
use crate::linalg::substitution::cpu::{LEAF, STRIP, solve_again, solve_lower, solve_upper, solve_vector};
use crate::tensor::Operand;

const CACHE_LINE: usize = 64;

/// # Safety
/// The tensors are valid, and no other thread is using these items.
pub unsafe fn run<S: Stored>(items: &Items<S>, range: Range<usize>, par: Par) -> Result<()> {
    let mut solver = Solver::new(items, par)?;
    // SAFETY: passed on from the caller.
    range.for_each(|item| unsafe {
        if items.job.task == Task::Factor { solver.write_factor(item) } else { solver.solve(item, 0) }
    });
    Ok(())
}

/// A copy of a lower triangle.
struct Triangle<T> {
    n: usize,
    /// The lines start on cache lines, an odd number of those apart.
    memory: Vec<T>,
    start: usize,
    pitch: usize,
    /// Whether a line is a column, or else a row.
    by_columns: bool,
}

impl<T: Scalar> Triangle<T> {
    fn new(n: usize, by_columns: bool) -> Result<Self> {
        let per_line = CACHE_LINE / size_of::<T>();
        let pitch = (n.div_ceil(per_line) | 1) * per_line;
        let memory = filled(n * pitch + per_line, T::zero())?;
        let start = memory.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        Ok(Self { n, memory, start, pitch, by_columns })
    }

    fn view(&self) -> MatRef<'_, T> {
        let lines = MatRef::from_column_major_slice_with_stride(
            &self.memory[self.start..],
            self.n,
            self.n,
            self.pitch,
        );
        if self.by_columns { lines } else { lines.transpose() }
    }

    /// Only where it lies by columns.
    fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_with_stride_mut(
            &mut self.memory[self.start..],
            self.n,
            self.n,
            self.pitch,
        )
    }

    /// Calls visit(entry, i, j) on those below the diagonal, by columns or by rows.
    #[inline(always)]
    fn for_each(&mut self, by_columns: bool, mut visit: impl FnMut(&mut T, usize, usize)) {
        let (n, pitch, memory) = (self.n, self.pitch, &mut self.memory[self.start..]);
        for line in 0..n {
            match (by_columns, self.by_columns) {
                (true, _) => memory[line * pitch..][line + 1..n]
                    .iter_mut()
                    .zip(line + 1..n)
                    .for_each(|(x, i)| visit(x, i, line)),
                (false, false) => {
                    memory[line * pitch..][..line].iter_mut().enumerate().for_each(|(j, x)| visit(x, line, j))
                }
                (false, true) => (0..line).for_each(|j| visit(&mut memory[j * pitch + line], line, j)),
            }
        }
    }

    fn diagonal(&mut self, k: usize) -> &mut T {
        &mut self.memory[self.start + k * self.pitch + k]
    }
}

pub struct Solver<'a, S: Stored> {
    items: &'a Items<'a, S>,
    par: Par,
    l: Triangle<S::Computed>,
    verdict: Info,
    /// The matrix that `l` came from.
    held: Option<*mut S>,
    /// A strip of right-hand sides, row-major, and one column for a retry.
    x: Vec<S::Computed>,
    column: Vec<S::Computed>,
    scratch: Vec<std::mem::MaybeUninit<u8>>,
}

impl<'a, S: Stored<Computed = T>, T: Scalar> Solver<'a, S> {
    pub fn new(items: &'a Items<'a, S>, par: Par) -> Result<Self> {
        let Job { task, n, right_sides, .. } = *items.job;
        let scratch = cholesky_in_place_scratch::<T>(n, par, Default::default()).unaligned_bytes_required();
        let solver = Self {
            items,
            par,
            // faer factors quickly only by columns.
            l: Triangle::new(n, task.factors() || items.a.runs_down_columns())?,
            verdict: Info::OK,
            held: None,
            x: filled(n * right_sides.min(STRIP), T::zero())?,
            column: filled(n, T::zero())?,
            scratch: filled(scratch, std::mem::MaybeUninit::uninit())?,
        };
        // faer's factorization solves the halves of a wide panel on different threads.
        if n > LEAF {
            reserve_for_products(n.max(right_sides.min(STRIP)), par, task.factors())?
        };
        Ok(solver)
    }

    /// Reads the item's triangle, factors it if need be, and judges it.
    ///
    /// # Safety
    /// The tensors are valid, and no other thread is writing the matrix.
    unsafe fn read_or_factor(&mut self, item: usize) {
        let Self { items, l, .. } = self;
        let (a, n) = (items.matrix(&items.a, item), items.job.n);
        let mut is_finite = vectorised(
            #[inline(always)]
            || {
                let mut spoiled = 0u32;
                l.for_each(items.a.runs_down_columns(), |x, i, j| {
                    // SAFETY: passed on from the caller, and the matrix has this entry.
                    *x = unsafe { a.get(i, j) };
                    spoiled |= u32::from(!x.finite());
                });
                spoiled == 0
            },
        );
        for k in 0..n {
            // SAFETY: as above.
            *l.diagonal(k) = items.on_diagonal(unsafe { a.get(k, k) });
            is_finite &= l.diagonal(k).finite();
        }
        let breakdown = if items.job.task.factors() && is_finite {
            let stack = MemStack::new(&mut self.scratch);
            let outcome =
                cholesky_in_place(l.view_mut(), Default::default(), self.par, stack, Default::default());
            (0..n).for_each(|k| *l.diagonal(k) = items.on_diagonal(*l.diagonal(k)));
            outcome.err().map(|LltError::NonPositivePivot { index }| index)
        } else {
            (0..n).find(|&k| l.diagonal(k).is_zero())
        };
        self.verdict = judge(is_finite, breakdown.map_or(0, |k| k as u32 + 1));
    }

    /// # Safety
    /// The tensors are valid, and no other thread is using the item.
    unsafe fn write_factor(&mut self, item: usize) {
        let (items, n) = (self.items, self.items.job.n);
        let (out, by_columns) = (items.matrix(&items.out, item), items.out.runs_down_columns());
        // SAFETY: passed on from the caller, and `out` is n × n.
        unsafe {
            self.read_or_factor(item);
            self.l.for_each(by_columns, |x, i, j| out.set(i, j, *x));
            for k in 0..n {
                out.set(k, k, *self.l.diagonal(k));
                if by_columns {
                    (0..k).for_each(|i| out.set(i, k, T::zero()));
                } else {
                    (k + 1..n).for_each(|j| out.set(k, j, T::zero()));
                }
            }
            items.finish(item, self.verdict);
        }
    }

    /// Solves for the item's columns from `first` on, and gives the item its verdict.
    ///
    /// # Safety
    /// As for [`Self::write_factor`].
    pub unsafe fn solve(&mut self, item: usize, first: usize) {
        let (items, Job { n, right_sides, .. }) = (self.items, self.items.job);
        let source = items.matrix(&items.a, item).pointer(0, 0);
        let [b, out] = [&items.b, &items.out].map(|operand| items.matrix(operand, item));
        // SAFETY: passed on from the caller, and the strips lie inside b.
        unsafe {
            if *right_sides == 1 && self.solve_in_place(item) {
                return items.finish(item, Info::OK);
            }
            if self.held.replace(source) != Some(source) {
                self.read_or_factor(item);
            }
            let mut strips =
                (first..*right_sides).step_by(STRIP).map(|left| left..(left + STRIP).min(*right_sides));
            let is_held =
                *n == 0 || self.verdict.failed() || strips.all(|strip| self.solve_strip(b, out, strip));
            items.finish(item, if is_held { self.verdict } else { Info::OVERFLOW });
        }
    }

    /// A short cut for one right-hand side, which would not repay a copy of a given triangle. It writes only a
    /// solution that has no fault, and gives whether it did. NaN or Inf off the diagonal always reaches x.
    ///
    /// # Safety
    /// As for [`Self::solve`], and b has a column.
    unsafe fn solve_in_place(&mut self, item: usize) -> bool {
        let Self { items, ref mut x, column: ref mut diagonal, .. } = *self;
        let by_columns = items.a.runs_down_columns();
        if items.job.task.factors()
            || if by_columns { items.a.row_stride } else { items.a.column_stride } != 1
        {
            return false;
        }
        let [a, b, out] = [&items.a, &items.b, &items.out].map(|operand| items.matrix(operand, item));
        for (k, (x, diagonal)) in x.iter_mut().zip(&mut *diagonal).enumerate() {
            // SAFETY: passed on from the caller, and both have these entries.
            (*x, *diagonal) = unsafe { (items.oriented(b.get(k, 0)), items.on_diagonal(a.get(k, k))) };
        }
        let line = |k, entries: Range<usize>| {
            let start = if by_columns { a.pointer(entries.start, k) } else { a.pointer(k, entries.start) };
            // SAFETY: these entries are neighbours in the matrix, which nothing writes meanwhile.
            unsafe { std::slice::from_raw_parts(start.cast_const(), entries.len()) }
        };
        for (forward, is_wanted) in [(true, items.job.forward), (false, items.job.backward)] {
            if is_wanted {
                solve_vector(x, forward, by_columns, diagonal, line);
            }
        }
        let is_sound = x.iter().zip(&*diagonal).all(|(&x, d)| S::holds(x) & d.finite() & !d.is_zero());
        if is_sound {
            // SAFETY: as above, and `out` has the sizes of b.
            x.iter().enumerate().for_each(|(i, &x)| unsafe { out.set(i, 0, items.oriented(x)) });
        }
        is_sound
    }

    /// Gives whether the solutions of the finite columns are representable.
    ///
    /// # Safety
    /// As for [`Self::solve`], and b has these columns.
    unsafe fn solve_strip(&mut self, b: Matrix<S>, out: Matrix<S>, strip: Range<usize>) -> bool {
        let Self { items, par, ref l, ref mut column, .. } = *self;
        let (n, width) = (l.n, strip.len());
        let substitute = |x: &mut [T]| {
            let mut x = MatMut::from_row_major_slice_mut(x, n, x.len() / n);
            if items.job.forward {
                solve_lower(l.view(), Conj::No, false, x.as_mut(), par);
            }
            if items.job.backward {
                solve_upper(l.view().transpose(), Conj::Yes, false, x, par);
            }
        };
        // SAFETY: passed on from the caller.
        let side = |i, j| items.oriented(unsafe { b.get(i, strip.start + j) });
        let x = &mut self.x[..n * width];
        // SAFETY: passed on from the caller.
        unsafe {
            for_each_side(b, &items.b, x, &strip, |x, there| *x = items.oriented(there.read().widen()))
        };
        substitute(x);

        let is_spoiled = vectorised(
            #[inline(always)]
            || x.iter().fold(0, |any, &x| any | u32::from(!S::holds(x))) != 0,
        );
        for j in (0..width).filter(|&j| is_spoiled && (0..n).all(|i| side(i, j).finite())) {
            let is_held = |x: &[T]| (0..n).all(|i| S::holds(x[i * width + j]));
            if is_held(x) {
                continue;
            }
            solve_again(column, 0, |column, shift| {
                column.iter_mut().enumerate().for_each(|(i, x)| *x = side(i, j).times_power_of_two(-shift));
                substitute(column);
            });
            (0..n).for_each(|i| x[i * width + j] = column[i]);
            if !is_held(x) {
                return false;
            }
        }
        // SAFETY: as above, and `out` has the sizes of b.
        unsafe {
            for_each_side(out, &items.out, x, &strip, |x, there| there.write(S::narrow(items.oriented(*x))))
        };
        true
    }
}

/// Calls `visit` on each entry of the row-major `x`, with its place in a strip of `matrix`.
#[inline(always)]
fn for_each_side<S, T>(
    matrix: Matrix<S>,
    operand: &Operand,
    x: &mut [T],
    strip: &Range<usize>,
    visit: impl Fn(&mut T, *mut S),
) {
    let (stride, rows) = (operand.column_stride, x.chunks_exact_mut(strip.len()));
    vectorised(
        #[inline(always)]
        || {
            for (i, row) in rows.enumerate() {
                let (start, entries) = (matrix.pointer(i, strip.start), row.iter_mut().enumerate());
                // A constant stride lets the compiler move whole vectors.
                if stride == 1 {
                    entries.for_each(|(j, x)| visit(x, start.wrapping_add(j)));
                } else {
                    entries.for_each(|(j, x)| visit(x, start.wrapping_offset(j as isize * stride)));
                }
            }
        },
    );
}
