//! The geometry of kernels built on the tile product in `product.cuh`.

use super::registers::resident;
use crate::cuda::{Kernel, Limits, PACK_BYTES, Source, WARP, tuned};
use crate::tensor::Float;

/// A line of a padded matrix has a multiple of this many entries.
const PADDED_TO: usize = 8;
/// The shared memory that holds two blocks' tall strips in double precision.
const ROOMY: usize = 220 << 10;
/// The terms that one instruction adds.
const LEAST_DEPTH: usize = 8;

/// The distance between the lines of a padded `Window`.
pub fn pitch(length: usize) -> usize {
    length.next_multiple_of(PADDED_TO)
}

/// The policy `ProductLayout`, and the block that it is for.
#[derive(Clone, Copy)]
pub struct Tiling {
    float: Float,
    pub rows: usize,
    pub columns: usize,
    warps: usize,
    warp_rows: usize,
    depth: usize,
    stages: usize,
    /// The most that a thread may use.
    registers: usize,
}

impl Tiling {
    /// From a row of a tuning table, whose columns are the fields. `role` starts the names of its settings.
    fn new(role: &str, float: Float, mut row: [usize; 7]) -> Self {
        if cfg!(feature = "tuning") {
            let names = ["rows", "columns", "warps", "warp_rows", "depth", "stages", "registers"];
            row = std::array::from_fn(|i| tuned(&format!("{role}_{}", names[i]), row[i]));
        }
        let [rows, columns, warps, warp_rows, depth, stages, registers] = row;
        Self { float: float.computed(), rows, columns, warps, warp_rows, depth, stages, registers }
    }

    /// For a result that is large both ways.
    pub fn square(float: Float) -> Self {
        let row = match float.computed() {
            Float::C128 => [32, 32, 4, 16, 8, 3, 128],
            Float::C64 => [64, 32, 4, 16, 16, 2, 168],
            Float::F64 => [64, 64, 4, 32, 16, 2, 168],
            _ => [64, 64, 4, 32, 32, 2, 128],
        };
        Self::new("square", float, row)
    }

    /// For a result of too few such tiles to fill the GPU.
    pub fn small(float: Float) -> Self {
        Self::new("small", float, [32, 32, 4, 16, float.by_computed_size([32, 16, 8]), 4, 128])
    }

    /// For the columns of a panel.
    pub fn tall(float: Float) -> Self {
        let row = match float.computed() {
            Float::C128 | Float::C64 => return Self::square(float),
            Float::F64 => [64, 32, 4, 16, 16, 2, 128],
            _ => [64, 32, 4, 16, 32, 2, 80],
        };
        Self::new("tall", float, row)
    }

    /// For the rows of a panel.
    pub fn flat(float: Float) -> Self {
        let row = match float.computed() {
            Float::C128 => [32, 32, 4, 16, 8, 2, 168],
            Float::C64 => [32, 64, 4, 32, 16, 2, 168],
            Float::F64 => [32, 64, 4, 32, 16, 2, 128],
            _ => [32, 64, 4, 32, 32, 2, 96],
        };
        Self::new("flat", float, row)
    }

    /// For a panel of a Cholesky factor, transposed.
    pub fn cholesky(float: Float, limits: Limits) -> Self {
        let row = match float.computed() {
            Float::C128 => [32, 32, 4, 16, 8, 3, 168],
            Float::F64 if limits.shared_bytes >= ROOMY => [64, 64, 8, 32, 16, 2, 128],
            Float::F64 | Float::C64 => [32, 64, 4, 32, 16, 2, 168],
            _ => [64, 64, 4, 32, 32, 2, 168],
        };
        Self::new("cholesky", float, row)
    }

    /// For substitution on so many columns of each of some matrices. Narrow strips give more blocks.
    pub fn strip(float: Float, columns: usize, matrices: usize, limits: Limits) -> Self {
        let wide = match float.computed() {
            Float::C128 => [32, 32, 4, 16, 16, 2, 168],
            Float::F64 if limits.shared_bytes >= ROOMY => [64, 64, 4, 32, 32, 2, 168],
            Float::F64 | Float::C64 => [32, 64, 4, 32, 16, 3, 168],
            _ => [64, 64, 4, 32, 32, 2, 168],
        };
        let wide = Self::new("wide", float, wide);
        let depth = float.by_computed_size([32, 32, 16]);
        let narrow = Self::new("narrow", float, [wide.rows, 16, 4, 16, depth, 3, 168]);
        let fills = matrices.saturating_mul(columns.div_ceil(wide.columns)) > limits.multiprocessors;
        if tuned("wide", (columns > narrow.columns && fills).into()) == 1 { wide } else { narrow }
    }

    /// Of a `Result`, by rows or by columns.
    pub fn result_bytes(&self) -> usize {
        self.rows * self.columns * self.float.size() + (2 * self.rows).max(self.columns) * PACK_BYTES
    }

    /// Of a `Diagonal` in `diagonal.cuh`.
    pub fn diagonal_bytes(&self) -> usize {
        self.rows * ((self.rows + 2) * self.float.size() + PACK_BYTES)
    }

    /// Of `Storage`, however the factors lie.
    fn stages_bytes(&self) -> usize {
        let (size, depth) = (self.float.size(), self.depth);
        let patch = |side: usize| side * depth * size + (4 * size * side).max(32 * depth);
        self.stages * (patch(self.rows) + patch(self.columns))
    }

    /// A kernel with `RESIDENT` and `ProductLayout` set, which keeps `own_bytes` beside the stages.
    pub fn kernel<A>(self, source: &'static Source<A>, own_bytes: usize, limits: Limits) -> Kernel<A> {
        self.sharing_stages(source, own_bytes, 0, limits)
    }

    /// One that also keeps `later_bytes` in the stages' place.
    fn sharing_stages<A>(
        mut self,
        source: &'static Source<A>,
        own_bytes: usize,
        later_bytes: usize,
        limits: Limits,
    ) -> Kernel<A> {
        while own_bytes + self.stages_bytes() > limits.shared_bytes
            && (self.stages, self.depth) > (2, LEAST_DEPTH)
        {
            if self.stages > 2 {
                self.stages -= 1;
            } else {
                self.depth /= 2;
            }
        }
        let (threads, bytes) = (self.warps * WARP, own_bytes + self.stages_bytes().max(later_bytes));
        let blocks = resident(threads, self.registers).min((limits.shared_bytes / bytes).max(1));
        Kernel::new(source, threads, bytes).with("RESIDENT", blocks).with_policy(
            "ProductLayout",
            [
                ("ROWS", self.rows),
                ("COLUMNS", self.columns),
                ("WARP_ROWS", self.warp_rows),
                ("DEPTH", self.depth),
                ("STAGES", self.stages),
                ("IN_DOUBLE", limits.has_fast_fp64().into()),
            ],
        )
    }

    /// A kernel built on `sweep.cuh`.
    pub fn sweeping<A>(self, source: &'static Source<A>, limits: Limits) -> Kernel<A> {
        let own_bytes = self.diagonal_bytes() + self.columns * self.float.real().size();
        self.sharing_stages(source, own_bytes, self.result_bytes(), limits)
    }
}
