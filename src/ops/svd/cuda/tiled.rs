//! The geometry of the pairs kernel.

use super::plan::jacobi;
use super::{HEADERS, JacobiArguments, Problem, Task};
use crate::cuda::{Kernel, Limits, PACK_BYTES, Source, WARP, members, source, tuned};
use crate::linalg::registers::{resident, words};
use crate::tensor::Float;

static PAIRS: Source<JacobiArguments> = source!("pairs.cu", HEADERS);

/// The registers of matrix data that a thread of the pairs kernel aims to stay under.
pub const PAIRS_WORDS: usize = 136;
/// With more pairs than it needs, it may take this many more.
const DENSER_WORDS: usize = 80;
/// The most columns for the pairs kernel, if an entry takes one register; otherwise half as many.
const PAIRS_COLUMNS: usize = 128;
const MOST_WARPS: usize = 8;

pub struct Tiled {
    pub kernel: Kernel<JacobiArguments>,
    /// In a block.
    pub matrices: usize,
    /// Workspace bytes for each matrix whose tiles do not fit shared memory.
    pub tile_bytes: usize,
}

pub fn pairs(problem: Problem, inner: Float, budget: usize, limits: Limits) -> Option<Tiled> {
    let Problem { float, m, n, .. } = problem;
    let with = |per_lane, budget| pairs_with(problem, inner, tuned("pairs", per_lane), budget, limits);
    let fewest = n.div_ceil(2 * WARP);
    // At these orders, more pairs for each lane fill a warp so much better that it repays their registers.
    let best = match (words(float), n) {
        _ if m > n => fewest,
        (1, 21..=24 | 35..=40) | (2, 11 | 19..=24 | 33..=40) => 2,
        (1, 33..=34 | 41..=48 | 65..=96) => 3,
        _ => fewest,
    };
    let more = if problem.task == Task::Values { 0 } else { DENSER_WORDS };
    let denser = (best > fewest).then(|| with(best, budget + more)).flatten();
    denser.filter(|pairs| pairs.tile_bytes == 0).or_else(|| with(fewest, budget))
}

fn pairs_with(
    problem: Problem,
    inner: Float,
    per_lane: usize,
    budget: usize,
    limits: Limits,
) -> Option<Tiled> {
    let Problem { task, float, n, .. } = problem;
    let (m, lanes) = (height(problem), n.div_ceil(2 * per_lane));
    let data = |warps: usize| {
        let length = m.div_ceil(warps) + if task == Task::Values { 0 } else { n.div_ceil(warps) };
        2 * per_lane * length * words(float)
    };
    if n > PAIRS_COLUMNS / words(float).min(2) || lanes > WARP {
        return None;
    }
    let fitting = [1, 2, 4].into_iter().find(|&warps| data(warps) <= budget);
    let warps = tuned("warps", fitting.unwrap_or(MOST_WARPS));
    let spare = tuned("spare", 16 + 8 * per_lane + 4 * float.real().size());
    // A scheduler shares its registers among whole warps, so the only limits past 128 are 168 and 255.
    let registers = match data(warps) {
        data @ ..=104 => data + spare,
        ..=PAIRS_WORDS => 168,
        _ => 255,
    };
    let geometry = Geometry { lanes, per_lane, warps, registers };
    Some(geometry.plan(problem, inner, limits.shared_bytes))
}

/// X's rows in the kernel. Heights share kernels, so that a changing one does not recompile.
fn height(Problem { m, n, .. }: Problem) -> usize {
    if m > 16 && m != n { m.next_multiple_of(if m > 64 { 32 } else { 8 }) } else { m }
}

struct Geometry {
    lanes: usize,
    per_lane: usize,
    warps: usize,
    registers: usize,
}

impl Geometry {
    /// The tiles go to shared memory if a block then needs no more than `room`.
    fn plan(self, problem: Problem, inner: Float, room: usize) -> Tiled {
        let Problem { task, float, n, transposed, .. } = problem;
        let (m, threads, matrices) = (height(problem), self.warps * WARP, WARP / self.lanes);

        // The sizes of `Tiles` and `Scratch` in tile_group.cuh, and of `Storage` in epilogue.cuh.
        let (size, real) = (float.computed().size(), float.real().size());
        let width = if task == Task::Full { m } else { n };
        let tiles = (m * (width | 1) + if task == Task::Values { 1 } else { n } * (n | 1)) * size;
        let spare = if task == Task::Rotation { n * (n | 1) * size } else { 0 };
        let scratch = (width * size + (2 * n + m) * real + 16).next_multiple_of(size);
        let partial = if self.warps > 1 { threads * self.per_lane * 2 * real } else { PACK_BYTES };
        let rest = members(&[2 * partial, 3 * matrices * size_of::<usize>(), matrices * scratch]);
        let all = rest + (matrices * tiles).next_multiple_of(PACK_BYTES);
        let in_shared = all <= room;

        let kernel = Kernel::new(&PAIRS, threads, if in_shared { all } else { rest + PACK_BYTES })
            .with_policy("ColumnLayout", [("LANES", self.lanes), ("PAIRS", self.per_lane)])
            .with("PADDED", (m > 16 && m != n).into())
            .with("IN_SHARED", in_shared.into())
            .with("RESIDENT", resident(threads, self.registers));
        // Only the sign rule looks at the orientation here.
        let kernel =
            jacobi(kernel, Problem { m, transposed: transposed && task.gives_factors(), ..problem }, inner);
        Tiled { kernel, matrices, tile_bytes: if in_shared { 0 } else { tiles + spare } }
    }
}
