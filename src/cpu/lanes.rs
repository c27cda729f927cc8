//! Small matrices, [`LANES`] at a time: entry (i, j) of them all is one SIMD value. Every lane runs the
//! same operations, none of them fused, so a matrix's bits depend neither on its neighbours nor on the CPU.

use std::ops::Range;

use num_traits::Zero;

use super::{Matrix, Real, Scalar, Stored};
use crate::tensor::{Batch, Operand};

pub const LANES: usize = 8;

pub type Lanes<T> = [T; LANES];

/// Written out, so that the compiler sees one vector operation.
#[inline(always)]
pub fn lanes<T>(f: impl Fn(usize) -> T) -> Lanes<T> {
    [f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)]
}

/// Runs `body` compiled for this CPU's vector instructions. That reaches only what is inlined into it.
#[inline(always)]
pub fn vectorised<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

/// Evaluates the body [`vectorised`], with `$n` a constant where it is small, so that its loops unroll.
macro_rules! specialise {
    ($size:expr, $n:ident => $body:expr) => {
        specialise!($size, $n => $body; 2 3 4 5 6 7 8)
    };
    ($size:expr, $n:ident => $body:expr; $($small:literal)+) => {
        match $size {
            $($small => $crate::cpu::lanes::vectorised(#[inline(always)] || {
                let $n = $small;
                $body
            }),)+
            $n => $crate::cpu::lanes::vectorised(#[inline(always)] || $body),
        }
    };
}
pub(crate) use specialise;

/// Fills a row-major matrix of lanes. Lanes past the last of `items` repeat it.
///
/// # Safety
/// `operand` holds `rows` × `columns` matrices of `S` at `items`, which no other thread is writing.
#[inline(always)]
pub unsafe fn gather<S: Stored>(
    a: &mut [Lanes<S::Computed>],
    rows: usize,
    columns: usize,
    batch: &Batch,
    operand: &Operand,
    items: Range<usize>,
) {
    let matrices = lanes(|l| Matrix::<S>::of(batch, operand, (items.start + l).min(items.end - 1)));
    for i in 0..rows {
        for j in 0..columns {
            // SAFETY: passed on from the caller.
            a[i * columns + j] = lanes(|l| unsafe { matrices[l].get(i, j) });
        }
    }
}

/// The largest sum of `size` along a row; NaN beats everything.
#[inline(always)]
pub fn largest_row_sum<T: Copy, R: Real>(a: &[Lanes<T>], columns: usize, size: impl Fn(T) -> R) -> Lanes<R> {
    let mut largest = [R::zero(); LANES];
    for row in a.chunks_exact(columns.max(1)) {
        let mut sum = [R::zero(); LANES];
        for x in row {
            sum = lanes(|l| sum[l] + size(x[l]));
        }
        largest = lanes(|l| largest[l].max_or_nan(sum[l]));
    }
    largest
}

/// The first row from k down with the largest entry in column k.
#[inline(always)]
pub fn find_pivot<T: Scalar>(a: &[Lanes<T>], columns: usize, k: usize) -> Lanes<u32> {
    let (mut rows, mut largest) = ([k as u32; LANES], [T::Part::zero(); LANES]);
    for i in k..a.len() / columns {
        let size = lanes(|l| a[i * columns + k][l].size());
        rows = lanes(|l| if size[l] > largest[l] { i as u32 } else { rows[l] });
        largest = lanes(|l| if size[l] > largest[l] { size[l] } else { largest[l] });
    }
    rows
}

/// Exchanges row k with each lane's own row, which is k or below.
#[inline(always)]
pub fn swap_rows<T: Copy>(a: &mut [Lanes<T>], columns: usize, k: usize, rows: Lanes<u32>) {
    let (top, below) = a[k * columns..].split_at_mut(columns);
    for (i, row) in (k as u32 + 1..).zip(below.chunks_exact_mut(columns)) {
        // On short rows a mispredicted branch costs more than the blends.
        if columns > LANES && !rows.contains(&i) {
            continue;
        }
        for (x, y) in top.iter_mut().zip(row) {
            let (p, q) = (*x, *y);
            *x = lanes(|l| std::hint::select_unpredictable(rows[l] == i, q[l], p[l]));
            *y = lanes(|l| std::hint::select_unpredictable(rows[l] == i, p[l], q[l]));
        }
    }
}

/// row -= m pivot_row.
#[inline(always)]
pub fn subtract_multiple<T: Scalar>(row: &mut [Lanes<T>], m: Lanes<T>, pivot_row: &[Lanes<T>]) {
    for (x, p) in row.iter_mut().zip(pivot_row) {
        *x = lanes(|l| x[l] - m[l] * p[l]);
    }
}
