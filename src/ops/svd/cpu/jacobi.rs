//! One-sided Jacobi on [`LANES`] small matrices at once. `cuda/jacobi.cuh` states the mathematics.

use super::factors::Factors;
use super::number::Number;
use crate::cpu::lanes::{LANES, Lanes, lanes, vectorised};
use crate::cpu::{Real, filled, specialise};
use crate::error::Result;

const MAX_SWEEPS: usize = 100;
/// Columns whose squared norm is under this are not rotated; [`Factors::complete`] orthogonalises them.
const NEGLIGIBLE: f64 = f64::EPS * f64::EPS / 65536.0;

pub struct Jacobi<W> {
    m: usize,
    n: usize,
    /// A column holds X's m entries and then, if vectors are wanted, the n of the rotations' product.
    length: usize,
    columns: Vec<Lanes<W>>,
    squares: Vec<f64>,
}

impl<W: Number> Jacobi<W> {
    pub fn new(m: usize, n: usize, vectors: bool) -> Result<Self> {
        let length = if vectors { m + n } else { m };
        Ok(Self { m, n, length, columns: filled(length * n, [W::zero(); LANES])?, squares: filled(n, 0.0)? })
    }

    /// Takes a column-major matrix whose entries are at most about 1.
    pub fn set(&mut self, lane: usize, x: &[W]) {
        for j in 0..self.n {
            let (top, bottom) = self.columns[j * self.length..][..self.length].split_at_mut(self.m);
            top.iter_mut().zip(&x[j * self.m..]).for_each(|(to, &x)| to[lane] = x);
            bottom.iter_mut().enumerate().for_each(|(i, to)| to[lane] = W::real(u8::from(i == j).into()));
        }
    }

    /// Gives the lanes that did not converge.
    pub fn run(&mut self) -> Lanes<bool> {
        let Self { m, n, length, .. } = *self;
        if m == n && length == 2 * n {
            return specialise!(W, n, n => sweep(&mut self.columns, n, n, 2 * n); 2 3 4);
        }
        vectorised(
            #[inline(always)]
            || sweep(&mut self.columns, m, n, length),
        )
    }

    /// Sorts and normalises one lane's columns.
    pub fn get(&mut self, lane: usize, factors: &mut Factors<W>) {
        let Self { m, n, length, .. } = *self;
        let column = |j: usize| self.columns[j * length..][..length].split_at(m);
        for (j, square) in self.squares.iter_mut().enumerate() {
            *square = column(j).0.iter().map(|x| x[lane].square()).sum();
        }
        for (j, &square) in self.squares.iter().enumerate() {
            let precedes =
                |(k, &other): (usize, &f64)| usize::from((other > square) | (other == square) & (k < j));
            let rank: usize = self.squares.iter().enumerate().map(precedes).sum();
            factors.values[rank] = square.sqrt();
            if length > m {
                let inverse = if square > f64::MIN_POSITIVE { 1.0 / factors.values[rank] } else { 0.0 };
                // Adding zero erases the signs that idle sweeps give to zeros.
                let (left, right) = (&mut factors.left[rank * m..], &mut factors.right[rank * n..]);
                left.iter_mut().zip(column(j).0).for_each(|(to, x)| *to = x[lane].times(inverse) + W::zero());
                right.iter_mut().zip(column(j).1).for_each(|(to, x)| *to = x[lane].conjugate() + W::zero());
            }
        }
        if length > m {
            factors.complete(self.squares.iter().filter(|&&square| square > NEGLIGIBLE).count());
        }
    }
}

/// Sweeps until every lane has converged. Gives the lanes that did not.
#[inline(always)]
fn sweep<W: Number>(columns: &mut [Lanes<W>], m: usize, n: usize, length: usize) -> Lanes<bool> {
    let mut moving = [true; LANES];
    for _ in 0..MAX_SWEEPS {
        let mut moved = [false; LANES];
        for p in 0..n {
            let (x, rest) = columns[p * length..n * length].split_at_mut(length);
            for y in rest.chunks_exact_mut(length) {
                let turned = rotate(x, y, m, moving);
                moved = lanes(|l| moved[l] | turned[l]);
            }
        }
        moving = moved;
        if moving == [false; LANES] {
            break;
        }
    }
    moving
}

/// Makes the first m entries of x and y orthogonal. Gives the lanes where that calls for another sweep.
#[inline(always)]
fn rotate<W: Number>(x: &mut [Lanes<W>], y: &mut [Lanes<W>], m: usize, moving: Lanes<bool>) -> Lanes<bool> {
    let (mut xx, mut yy, mut xy) = ([0.0; LANES], [0.0; LANES], [W::zero(); LANES]);
    for (x, y) in x[..m].iter().zip(&y[..m]) {
        xx = lanes(|l| xx[l] + x[l].square());
        yy = lanes(|l| yy[l] + y[l].square());
        xy = lanes(|l| xy[l] + x[l].conjugate() * y[l]);
    }
    let tolerance = 2.0 * (m + 16) as f64 * f64::EPS * f64::EPS;
    let (overlap, both) = (lanes(|l| xy[l].square()), lanes(|l| xx[l] * yy[l]));
    let turn = lanes(|l| {
        moving[l] & (overlap[l] > tolerance * both[l]) & (xx[l] > NEGLIGIBLE) & (yy[l] > NEGLIGIBLE)
    });
    if turn == [false; LANES] {
        return turn;
    }
    // The tangent is 2 xy / sum.
    let gap = lanes(|l| yy[l] - xx[l]);
    let sum = lanes(|l| gap[l].abs() + (gap[l] * gap[l] + 4.0 * overlap[l]).sqrt());
    let inverse = lanes(|l| 1.0 / (sum[l] * sum[l] + 4.0 * overlap[l]).sqrt());
    let c = lanes(|l| if turn[l] { sum[l] * inverse[l] } else { 1.0 });
    let factor = lanes(|l| if turn[l] { (2.0 * inverse[l]).copysign(gap[l]) } else { 0.0 });
    let s = lanes(|l| xy[l].times(factor[l]));
    for (x, y) in x.iter_mut().zip(y) {
        let (p, q) = (*x, *y);
        *x = lanes(|l| p[l].times(c[l]) - s[l].conjugate() * q[l]);
        *y = lanes(|l| q[l].times(c[l]) + s[l] * p[l]);
    }
    lanes(|l| turn[l] & ((overlap[l] > f64::EPS * both[l]) | (s[l].square() > f64::EPS)))
}
