//! A = Q R at any size, by communication-avoiding QR (CAQR).
//!
//! Panels of columns are taken in turn. A level cuts a panel's rows into chunks and reduces each to its R, in
//! the chunk's top rows. The tops are the next level's rows, until one chunk is left. Each level's reflectors
//! are applied to the same rows of the columns that follow. Q is their product, last first.

mod plan;

use std::ops::Range;

use self::plan::{Geometry, Level, Slabs};
use crate::cuda::{Limits, Queue, mirror};
use crate::error::{Result, ensure};
use crate::linalg::workspace::{Part, Place};
use crate::tensor::Float;

/// In one launch. Kernels number them in 32 bits.
const MOST_SLABS: usize = 1 << 31;

mirror! {
    struct Arguments {
        part: Part,
        from: Place as "Place<From>",
        to: Place as "Place<To>",
        /// As in [`Level`].
        first_row: usize as "i64",
        steps: usize as "i64",
        spacing: usize as "i64",
        rows: usize as "i64",
        chunks: usize as "i64",
        first_column: usize as "i64",
        end_column: usize as "i64",
        /// Side by side between those.
        slabs: usize as "i64",
        /// Null if nothing is to be multiplied by them.
        reflectors: usize as "T*",
        /// The rest is for a product with Q, and as in [`Seed`].
        expands: usize as "i64",
        seed: Place as "Place<T>",
        seed_rows: usize as "i64",
        is_diagonal: usize as "i64",
        failed: usize as "const int*",
        has_level_above: usize as "i64",
        /// The first column that a later panel has written.
        later_column: usize as "i64",
    }
}

/// The plan for m × n matrices.
#[derive(Clone, Copy)]
pub struct Caqr {
    float: Float,
    m: usize,
    n: usize,
    geometry: Geometry,
    /// Whether anything but A is to be multiplied by Q or Qᴴ.
    needs_q: bool,
}

/// Matrices of m rows: a caller's tensor, and workspace of the type that is computed in.
#[derive(Clone, Copy)]
pub struct Columns {
    pub tensor: Place,
    pub workspace: Place,
    pub count: usize,
}

/// What Q is to multiply. Its first min(m, n) rows are given, and the others are zero.
#[derive(Clone, Copy)]
pub struct Seed {
    pub entries: Place,
    /// Whether `entries` has only the diagonal, as a column. Ones then continue it.
    pub is_diagonal: bool,
    /// Null, or an int for each item of the part. Where that is not zero, the product is NaN.
    pub failed: usize,
}

/// A [`Caqr`] with room for its reflectors.
pub struct Reflectors {
    plan: Caqr,
    /// Each level, and where its reflectors lie.
    levels: Vec<(Level, usize)>,
}

impl Caqr {
    /// For a batch of `count`.
    pub fn new(float: Float, (count, m, n): (usize, usize, usize), needs_q: bool, limits: Limits) -> Self {
        Self { float, m, n, geometry: Geometry::new(float, (count, m, n), limits), needs_q }
    }

    /// About the workspace that one matrix's reflectors need.
    pub fn entries(&self) -> usize {
        let rows = self.m.next_multiple_of(self.geometry.height);
        (rows + rows / 2).saturating_mul(self.m.min(self.n))
    }

    /// For parts of up to `count` items.
    pub fn carve(self, queue: &mut Queue, count: usize) -> Result<Reflectors> {
        let Self { float, m, n, geometry, needs_q } = self;
        let carve = |level: Level| {
            let bytes = level.chunks.saturating_mul(level.steps * geometry.height * float.computed().size());
            let is_needed = needs_q || level.first + level.steps < n;
            Ok((level, if is_needed { queue.carve(count, bytes)? } else { 0 }))
        };
        Ok(Reflectors { plan: self, levels: geometry.levels(m, n).map(carve).collect::<Result<_>>()? })
    }
}

impl Reflectors {
    /// Leaves R in the upper triangle of `a`'s workspace, with a diagonal of any phases.
    ///
    /// # Safety
    /// The part is no longer than was carved for. Each place is the call's tensor or was carved for such a
    /// part, and has the stated shape and type.
    pub unsafe fn factor(&self, queue: &mut Queue, part: Part, a: Columns) -> Result<()> {
        let Caqr { float, n, geometry, .. } = self.plan;
        let (computed, trailing) = (float.computed(), n - self.levels[0].0.steps);
        let kernels = |from| Ok((geometry.factor(from)?, geometry.apply(trailing, from, computed)?));
        let kernels: [Result<_>; 2] = [kernels(float), kernels(computed)];
        for (index, &(level, _)) in self.levels.iter().enumerate() {
            let (factor, apply) = kernels[index.min(1)].as_ref().map_err(Clone::clone)?;
            let (arguments, end) = (self.inward(index, part, a), level.first + level.steps);
            // SAFETY: passed on from the caller.
            unsafe {
                launch(queue, factor, arguments, level.first..end)?;
                launch(queue, apply, arguments, end..n)?;
            }
        }
        Ok(())
    }

    /// Leaves Qᴴ B in `b`'s workspace.
    ///
    /// # Safety
    /// As for [`Self::factor`], which has run, and the plan `needs_q`.
    pub unsafe fn reduce(&self, queue: &mut Queue, part: Part, b: Columns) -> Result<()> {
        let Caqr { float, geometry, .. } = self.plan;
        let kernel = |from| geometry.apply(b.count, from, float.computed());
        let kernels = [kernel(float)?, kernel(float.computed())?];
        (0..self.levels.len()).try_for_each(|index| {
            // SAFETY: passed on from the caller.
            unsafe { launch(queue, &kernels[index.min(1)], self.inward(index, part, b), 0..b.count) }
        })
    }

    /// Leaves Q times the seed in `y`'s tensor, which has the type `stored` and may be its workspace.
    ///
    /// # Safety
    /// As for [`Self::reduce`].
    pub unsafe fn expand(
        &self,
        queue: &mut Queue,
        part: Part,
        seed: Seed,
        y: Columns,
        stored: Float,
    ) -> Result<()> {
        let Caqr { float, m, n, geometry, .. } = self.plan;
        let kernel = |to| geometry.apply(y.count, float.computed(), to);
        let kernels = [kernel(stored)?, kernel(float.computed())?];
        for (index, &(level, _)) in self.levels.iter().enumerate().rev() {
            // A diagonal's earlier columns are zero in a panel's rows.
            let first_column = |first| if seed.is_diagonal { first } else { 0 };
            let next_panel = level.first + level.steps;
            let arguments = Arguments {
                from: y.workspace,
                to: if index == 0 { y.tensor } else { y.workspace },
                expands: 1,
                seed: seed.entries,
                seed_rows: m.min(n),
                is_diagonal: seed.is_diagonal.into(),
                failed: if index == 0 { seed.failed } else { 0 },
                has_level_above: (level.chunks > 1 && level.steps > 0).into(),
                later_column: if next_panel < m.min(n) { first_column(next_panel) } else { y.count },
                ..self.inward(index, part, y)
            };
            // SAFETY: passed on from the caller.
            unsafe { launch(queue, &kernels[index.min(1)], arguments, first_column(level.first)..y.count)? };
        }
        Ok(())
    }

    /// For a level of the factorization. The first reads the tensor.
    fn inward(&self, index: usize, part: Part, columns: Columns) -> Arguments {
        let (Level { first, steps, spacing, rows, chunks }, reflectors) = self.levels[index];
        Arguments {
            part,
            from: if index == 0 { columns.tensor } else { columns.workspace },
            to: columns.workspace,
            first_row: first,
            steps,
            spacing,
            rows,
            chunks,
            first_column: 0,
            end_column: 0,
            slabs: 0,
            reflectors,
            expands: 0,
            seed: Place::default(),
            seed_rows: 0,
            is_diagonal: 0,
            failed: 0,
            has_level_above: 0,
            later_column: 0,
        }
    }
}

/// # Safety
/// The places in the arguments have these columns and the level's rows, for each item of the part.
unsafe fn launch(
    queue: &mut Queue,
    kernel: &Slabs,
    arguments: Arguments,
    columns: Range<usize>,
) -> Result<()> {
    let slabs = columns.len().div_ceil(kernel.columns);
    let count = (arguments.part.count * arguments.chunks).saturating_mul(slabs);
    ensure!(
        count <= MOST_SLABS,
        Unsupported,
        "a matrix needs {count} groups of threads; the limit is {MOST_SLABS}"
    );
    let arguments = Arguments { first_column: columns.start, end_column: columns.end, slabs, ..arguments };
    // SAFETY: passed on from the caller, and the reflectors were carved for this level.
    unsafe { queue.launch(&kernel.kernel, count.div_ceil(kernel.in_block), &arguments) }
}
