//! QR by Householder reflections. `reflector.cuh` finds one for every kernel, `block_cyclic.cuh` factors a matrix
//! in a group's registers, [`Caqr`] builds any size from that, and [`cpu`] is the CPU's side.
//!
//! [`TallQr`], below, is X = Q R for matrices of any height (TSQR), where a power of two is kept apart from R.
//! A level cuts X's rows into chunks and reduces each to its R. Those, stacked, are the next level's X, until
//! one chunk is left. Q is never formed: the levels' reflectors are applied to a small matrix, last first.

mod caqr;
pub mod cpu;
mod layout;
mod plan;

pub use self::caqr::{Caqr, Columns, Reflectors, Seed};
pub use self::layout::Layout;
use self::plan::{Level, levels};
use super::workspace::{Part, Place};
use crate::cuda::{Queue, mirror};
use crate::error::Result;
use crate::tensor::{Batch, Float};

pub const MOST_COLUMNS: usize = 64;

mirror! {
    struct Arguments {
        part: Part,
        /// This level's X or L, and the next one's.
        outer: Place as "Place<Outer>",
        inner: Place as "Place<T>",
        rows: usize as "i64",
        chunks: usize as "i64",
        /// Null if Q is not wanted.
        reflectors: usize as "T*",
        /// The power of two that each R has been divided by, NaN if its chunk is not finite: the previous
        /// level's (null on the first), and this one's.
        outer_scales: usize as "const Real*",
        inner_scales: usize as "Real*",
        /// The columns of this level's L and the next one's.
        outer_columns: usize as "i64",
        inner_columns: usize as "i64",
        conjugated: usize as "i64",
    }
}

/// What is wanted of Q. L is an n × n matrix of the caller's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    None,
    /// Q L.
    Thin,
    /// conj(Q) L.
    Conjugated,
    /// Q L, and then the columns that make Q square.
    Full,
}

/// The plan for m × n matrices, with m ≥ n and n up to [`MOST_COLUMNS`].
pub struct TallQr {
    float: Float,
    n: usize,
    product: Product,
    levels: Vec<Level>,
}

/// A [`TallQr`] with its workspace, whose matrices have the type that is computed in.
pub struct Launches<'a> {
    /// Each level's arguments on the way in and on the way out.
    steps: Vec<(&'a Level, Arguments, Arguments)>,
    /// Where [`Self::reduce`] leaves R, divided by a power of two.
    pub r: Place,
    /// The address of those powers, one for each item of the part. A matrix that is not finite gets NaN.
    pub scales: usize,
    /// Where [`Self::expand`] takes L from.
    pub l: Place,
}

impl TallQr {
    pub fn new(float: Float, m: usize, n: usize, product: Product) -> Self {
        Self { float, n, product, levels: levels(float, m, n) }
    }

    /// Of L, on a level with so many rows.
    fn columns(&self, rows: usize) -> usize {
        if self.product == Product::Full { rows } else { self.n }
    }

    fn reflector_entries(&self, level: &Level) -> usize {
        if self.product == Product::None { 0 } else { level.chunks * level.entries }
    }

    /// About the workspace that one matrix needs.
    pub fn entries(&self) -> usize {
        let stack = |rows: usize| rows.saturating_mul(self.n + self.columns(rows));
        let entries = |level| self.reflector_entries(level).saturating_add(stack(level.chunks * self.n));
        self.levels.iter().map(entries).fold(0, usize::saturating_add)
    }

    /// For parts of up to `count` items, whose matrices are in `x` and whose products go to `out`.
    pub fn carve(
        &self,
        queue: &mut Queue,
        batch: Batch,
        count: usize,
        x: Place,
        out: Place,
    ) -> Result<Launches<'_>> {
        let (n, size) = (self.n, self.float.computed().size());
        let mut launches = Launches { steps: Vec::new(), r: x, scales: 0, l: out };
        for level in &self.levels {
            let stacked = level.chunks * n;
            let inward = Arguments {
                part: Part::whole(batch),
                outer: launches.r,
                inner: Place::carve(queue, count, stacked, n, size)?,
                rows: level.rows,
                chunks: level.chunks,
                reflectors: match self.product {
                    Product::None => 0,
                    _ => queue.carve(count, self.reflector_entries(level) * size)?,
                },
                outer_scales: launches.scales,
                inner_scales: queue.carve(count, level.chunks * self.float.real().size())?,
                outer_columns: self.columns(level.rows),
                inner_columns: self.columns(stacked),
                conjugated: (self.product == Product::Conjugated).into(),
            };
            let inner = Place::carve(queue, count, stacked, self.columns(stacked), size)?;
            launches.steps.push((level, inward, Arguments { outer: launches.l, inner, ..inward }));
            (launches.r, launches.l, launches.scales) = (inward.inner, inner, inward.inner_scales);
        }
        Ok(launches)
    }
}

impl Launches<'_> {
    /// # Safety
    /// The part is no longer than was carved for, and `x` and `out` are the call's tensors or were carved for
    /// such a part, with the planned shapes and type.
    pub unsafe fn reduce(&self, queue: &mut Queue, part: Part) -> Result<()> {
        self.steps.iter().try_for_each(|&(level, inward, _)| {
            // SAFETY: the caller vouches for the outermost places, and the others were carved for this level.
            unsafe { queue.launch(&level.reduce, part.count * level.chunks, &Arguments { part, ..inward }) }
        })
    }

    /// # Safety
    /// As for [`Self::reduce`], and the product is not [`Product::None`].
    pub unsafe fn expand(&self, queue: &mut Queue, part: Part) -> Result<()> {
        self.steps.iter().rev().try_for_each(|&(level, _, outward)| {
            let blocks = part.count * level.chunks * outward.outer_columns.div_ceil(level.lanes);
            // SAFETY: as on the way in.
            unsafe { queue.launch(&level.expand, blocks, &Arguments { part, ..outward }) }
        })
    }
}
