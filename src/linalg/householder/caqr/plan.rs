//! The panels and levels of a CAQR, and its kernels.

use super::super::Layout;
use super::Arguments;
use crate::cuda::{Headers, Kernel, Limits, PACK_BYTES, Source, headers, source, tuned};
use crate::error::{Error, Result};
use crate::linalg;
use crate::tensor::Float;

static HEADERS: Headers = headers!(linalg::HEADERS, ["slab.cuh"]);
static FACTOR: Source<Arguments> = source!("factor.cu", HEADERS);
static APPLY: Source<Arguments> = source!("apply.cu", HEADERS);

/// The fewest reflectors that `apply.cu` fetches at a time, if there are so many and they fit.
const LEAST_STAGE: usize = 8;
/// The columns of a slab, where wider ones would leave multiprocessors idle.
const NARROW_SLAB: usize = 16;
/// The shared memory that a chunk of twice the usual height needs.
const ROOMY: usize = 160 << 10;

/// The chunks of one panel that one launch takes.
#[derive(Clone, Copy)]
pub struct Level {
    /// The panel's first row and column, and its reflectors.
    pub first: usize,
    pub steps: usize,
    /// The level's rows are runs of [`Geometry::top`] rows of the matrix, which begin this far apart.
    pub spacing: usize,
    pub rows: usize,
    pub chunks: usize,
}

/// A kernel, the slabs in its block, and their columns.
pub struct Slabs {
    pub kernel: Kernel<Arguments>,
    pub in_block: usize,
    pub columns: usize,
}

#[derive(Clone, Copy)]
pub struct Geometry {
    float: Float,
    limits: Limits,
    /// The rows of a chunk, which are a power of two, and the columns of a panel.
    pub height: usize,
    pub width: usize,
    /// The most columns that one group applies a chunk's reflectors to.
    slab: usize,
}

/// Widths share kernels.
fn rounded(columns: usize) -> usize {
    if columns <= 8 { columns.next_power_of_two() } else { columns.next_multiple_of(8) }
}

impl Geometry {
    /// For `count` matrices of m × n.
    pub fn new(float: Float, (count, m, n): (usize, usize, usize), limits: Limits) -> Self {
        let size = float.computed().size();
        let room = if limits.shared_bytes >= 96 << 10 { 64 << 10 } else { 32 << 10 };
        let tallest = tuned("height", if m.min(n) * size <= 32 { 2048 / size.max(4) } else { 256 });
        let height = m.min(tallest).next_power_of_two().max(PACK_BYTES / size);
        let width = rounded(m.min(n).min(tuned("width", (room / (256 * size)).min(tallest / 4))));
        let is_few = count.saturating_mul(m.div_ceil(height)) <= limits.multiprocessors / 2;
        let slab = tuned("slab", if is_few { width.min(NARROW_SLAB) } else { width });
        let usual = Self { float, limits, height, width, slab };

        // Each level is a chain of steps, so taller chunks pay where they spare one of three or more.
        let taller = Self { height: 2 * height, ..usual };
        let depth = |geometry: Self| geometry.levels(m, n.min(width)).count();
        let may_grow = size == 4 && height == 256 && limits.shared_bytes >= ROOMY;
        if may_grow && (2..depth(usual)).contains(&depth(taller)) { taller } else { usual }
    }

    /// The rows that a chunk passes to the next level.
    pub fn top(&self) -> usize {
        self.width.next_power_of_two()
    }

    /// In the order of the factorization. A matrix with no columns has one level, with no steps.
    pub fn levels(self, m: usize, n: usize) -> impl DoubleEndedIterator<Item = Level> + Clone {
        let (Self { height, width, .. }, top) = (self, self.top());
        (0..m.min(n).max(1)).step_by(width).flat_map(move |first| {
            let level = |rows: usize, spacing: usize| Level {
                first,
                steps: (m.min(n) - first).min(width),
                spacing,
                rows,
                chunks: rows.div_ceil(height),
            };
            let next = |&Level { steps, spacing, rows, chunks, .. }: &Level| {
                let tops = || (chunks - 1) * top + (rows - (chunks - 1) * height).min(top);
                (chunks > 1 && steps > 0).then(|| level(tops(), spacing * (height / top)))
            };
            std::iter::successors(Some(level(m - first, top)), next).collect::<Vec<_>>()
        })
    }

    pub fn factor(&self, from: Float) -> Result<Slabs> {
        let shared_bytes = |layout: &Layout| layout.columns_bytes(self.width) + layout.exchange_bytes();
        self.slabs(&FACTOR, self.width, [from, self.float.computed()], shared_bytes)
    }

    /// For a matrix of so many columns.
    pub fn apply(&self, columns: usize, from: Float, to: Float) -> Result<Slabs> {
        let columns = rounded(columns.min(self.slab));
        let staged = |stage: usize| {
            let slabs = self.slabs(&APPLY, columns, [from, to], |layout| layout.columns_bytes(stage))?;
            Ok(Slabs { kernel: slabs.kernel.with("STAGE", stage), ..slabs })
        };
        staged(columns.max(LEAST_STAGE.min(self.width))).or_else(|_: Error| staged(columns))
    }

    fn slabs(
        &self,
        source: &'static Source<Arguments>,
        columns: usize,
        [from, to]: [Float; 2],
        shared_bytes: impl Fn(&Layout) -> usize,
    ) -> Result<Slabs> {
        let layout = Layout::new(self.float, (self.height, columns), self.limits, shared_bytes)
            .ok_or_else(|| Error::Unsupported("this GPU has too little shared memory for a QR".into()))?;
        let kernel = layout.kernel(source).dependent().with("COLUMNS", columns).with("TOP", self.top());
        let kernel = kernel.with_type("From", from.cuda_name()).with_type("To", to.cuda_name());
        Ok(Slabs { kernel, in_block: layout.matrices(), columns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_has_kernels_and_each_panel_ends_in_one_chunk() {
        let sizes = || (1..=9).chain([16, 17, 32, 33, 64, 65, 128, 129, 257, 513]);
        for (float, shared_bytes) in Float::ALL.into_iter().flat_map(|f| [(f, 64 << 10), (f, 227 << 10)]) {
            for (m, n) in sizes().chain([4096, 1 << 33]).flat_map(|m| sizes().map(move |n| (m, n))) {
                let limits = Limits { multiprocessors: 40, shared_bytes, fp64_ratio: 32 };
                let geometry = Geometry::new(float, (1 + n % 2 * 99, m, n), limits);
                assert!(geometry.factor(float).is_ok(), "{float:?} {m} {n}");
                assert!(
                    [1, 3, n].iter().all(|&k| geometry.apply(k, float, float).is_ok()),
                    "{float:?} {m} {n}"
                );
                let last_levels = geometry.levels(m, n).filter(|level| level.chunks == 1);
                assert_eq!(last_levels.map(|level| level.steps).sum::<usize>(), m.min(n));
            }
        }
    }
}
