//! Which kernels decompose a batch, and with what geometry.

use super::super::{Job, Problem};
use crate::cuda::{Kernel, Limits, PACK_BYTES, Source, WARP, source, tile_bytes, tuned};
use crate::tensor::Float;

static THREAD: Source = source!("thread.cu", "jacobi.cuh", "svd.cuh", "arithmetic.cuh");
static PAIRS: Source = source!("pairs.cu", "team.cuh", "jacobi.cuh", "svd.cuh", "arithmetic.cuh");
static REDUCE: Source = source!("reduce.cu", "chunk.cuh", "svd.cuh", "arithmetic.cuh");
static EXPAND: Source = source!("expand.cu", "chunk.cuh", "svd.cuh", "arithmetic.cuh");

const REGISTERS_PER_MULTIPROCESSOR: usize = 65536;
/// The most registers of matrix data that one thread takes for a whole matrix, and the most rows.
const THREAD_WORDS: usize = 72;
const THREAD_ROWS: usize = 8;
/// The registers of matrix data that a thread of the pairs kernel aims to stay under.
const PAIRS_WORDS: usize = 136;
/// With the most warps it may take this many, and spill some.
const PAIRS_MOST_WORDS: usize = 256;
const PAIRS_MOST_WARPS: usize = 8;
/// A QR takes matrices of any height up to this many columns.
const TALL_COLUMNS: usize = 64;

pub enum Plan {
    /// X has no columns.
    Empty,
    Thread(Kernel),
    Pairs(Pairs),
    /// A tall QR, then Jacobi on Rᵀ, which takes fewer sweeps than on R.
    Tall(Vec<Level>, Pairs),
    Vendor,
}

pub struct Pairs {
    pub kernel: Kernel,
    /// In a block.
    pub matrices: usize,
    /// Workspace bytes for each matrix whose tiles do not fit shared memory.
    pub tile_bytes: usize,
}

pub struct Level {
    pub reduce: Kernel,
    pub expand: Kernel,
    pub rows: usize,
    pub chunks: usize,
    /// The columns that a block takes, and the entries.
    pub lanes: usize,
    pub entries: usize,
}

/// The 32-bit registers that one entry takes.
fn words(float: Float) -> usize {
    float.computed().size() / 4
}

fn resident(threads: usize, registers: usize) -> usize {
    (REGISTERS_PER_MULTIPROCESSOR / (threads * registers.next_multiple_of(8))).clamp(1, 16)
}

pub fn plan(problem: Problem, limits: Limits) -> Plan {
    let Problem { job, float, m, n, .. } = problem;
    // Beyond these heights a QR first costs less than it saves.
    let direct_rows = if job == Job::Full || n > 8 { 32.max(2 * n) } else { 128 };
    // Long, thin matrices spend their time on loads and stores, which more warps overlap.
    let budget = if n <= 8 && m > 32 { PAIRS_WORDS / 2 } else { PAIRS_WORDS };
    if n == 0 {
        Plan::Empty
    } else if m <= THREAD_ROWS
        && (m * problem.width() + n * n) * words(float) <= tuned("thread_words", THREAD_WORDS)
    {
        Plan::Thread(thread(problem))
    } else if let Some(pairs) =
        (m <= tuned("direct_rows", direct_rows)).then(|| pairs(problem, float, budget, limits)).flatten()
    {
        Plan::Pairs(pairs)
    } else if n <= TALL_COLUMNS {
        let job = if job == Job::Full { Job::Thin } else { job };
        // Tall matrices come in smaller batches, which more warps on each finish sooner.
        let words = if n > 32 { PAIRS_WORDS / 2 } else { PAIRS_WORDS };
        let core = pairs(Problem { job, m: n, transposed: true, ..problem }, float.computed(), words, limits);
        core.map_or(Plan::Vendor, |core| Plan::Tall(levels(problem), core))
    } else {
        Plan::Vendor
    }
}

fn jacobi(kernel: Kernel, problem: Problem, inner: Float) -> Kernel {
    let Problem { job, float, m, n, transposed } = problem;
    let kernel = kernel.with_type("Stored", float.cuda_name()).with_type("Inner", inner.cuda_name());
    kernel.with("M", m).with("N", n).with("JOB", job as usize).with("TRANSPOSED", transposed.into())
}

fn thread(problem: Problem) -> Kernel {
    let Problem { job, float, m, n, .. } = problem;
    let threads = tuned("threads", if (m * problem.width() + n * n) * words(float) <= 32 { 128 } else { 64 });
    let tile = |size, entries| tile_bytes(size, threads, entries, entries);
    let mut shared = tile(float.size(), m * n).max(tile(float.size(), m * problem.width()));
    if job == Job::Values || job.gives_factors() {
        shared += tile(float.size().min(float.real().size()), n) + tile(float.size(), n * n);
    }
    let kernel =
        Kernel::new(&THREAD, threads, shared).with("RESIDENT", resident(threads, tuned("registers", 255)));
    jacobi(kernel, problem, float)
}

fn pairs(problem: Problem, inner: Float, budget: usize, limits: Limits) -> Option<Pairs> {
    let Problem { float, m, n, .. } = problem;
    let with = |per_lane| pairs_with(problem, inner, tuned("pairs", per_lane), budget, limits);
    let fewest = n.div_ceil(2 * WARP);
    // At these orders, more pairs for each lane fill a warp so much better that it repays their registers.
    let best = match n {
        _ if words(float) > 1 || m > n => fewest,
        21..=24 => 2,
        33..=36 | 69..=96 => 3,
        _ => fewest,
    };
    let denser = (best > fewest).then(|| with(best)).flatten();
    denser.filter(|pairs| pairs.tile_bytes == 0).or_else(|| with(fewest))
}

fn pairs_with(
    problem: Problem,
    inner: Float,
    per_lane: usize,
    budget: usize,
    limits: Limits,
) -> Option<Pairs> {
    let Problem { job, float, m: rows, n, transposed } = problem;
    // Heights share kernels, so that a changing one does not recompile.
    let padded = rows > 16 && rows != n;
    let m = if padded { rows.next_multiple_of(if rows > 64 { 32 } else { 8 }) } else { rows };
    let lanes = n.div_ceil(2 * per_lane);
    let data = |warps: usize| {
        let length = m.div_ceil(warps) + if job == Job::Values { 0 } else { n.div_ceil(warps) };
        2 * per_lane * length * words(float)
    };
    if per_lane > 3 || lanes > WARP || data(PAIRS_MOST_WARPS) > PAIRS_MOST_WORDS {
        return None;
    }
    let fitting = [1, 2, 4].into_iter().find(|&warps| data(warps) <= budget);
    let warps = tuned("warps", fitting.unwrap_or(PAIRS_MOST_WARPS));
    let (threads, matrices) = (warps * WARP, WARP / lanes);

    // The sizes of `Tiles` and `Notes` in team.cuh, and of `Storage` in pairs.cu.
    let (size, real) = (float.computed().size(), float.real().size());
    let width = if job == Job::Full { m } else { n };
    let tiles = (m * (width | 1) + if job == Job::Values { 1 } else { n } * (n | 1)) * size;
    let notes = (width * size + (2 * n + m) * real + 16).next_multiple_of(size);
    let partial = if warps > 1 { threads * per_lane * 2 * real } else { PACK_BYTES };
    let members = [2 * partial, 3 * matrices * size_of::<usize>(), matrices * notes];
    let rest: usize = members.iter().map(|bytes| bytes.next_multiple_of(PACK_BYTES)).sum();
    let all = rest + (matrices * tiles).next_multiple_of(PACK_BYTES);
    let in_shared = all <= limits.shared_bytes;

    let kernel = Kernel::new(&PAIRS, threads, if in_shared { all } else { rest + PACK_BYTES })
        .with("G", lanes)
        .with("P", per_lane)
        .with("PADDED", padded.into())
        .with("IN_SHARED", in_shared.into())
        .with(
            "RESIDENT",
            resident(threads, (data(warps) + tuned("spare", 16 + 8 * per_lane + 16 * real / 4)).min(255)),
        );
    // Only the sign rule looks at the orientation here.
    let kernel =
        jacobi(kernel, Problem { m, transposed: transposed && job.gives_factors(), ..problem }, inner);
    Some(Pairs { kernel, matrices, tile_bytes: if in_shared { 0 } else { tiles } })
}

/// Each level leaves at most half of a full chunk's rows, and the last has one chunk.
fn levels(Problem { float, m, n, .. }: Problem) -> Vec<Level> {
    let (lanes, size) = (n.next_power_of_two(), float.computed().size());
    let (slots, most_threads) = match (size, lanes) {
        (4, 64) => (64, 256),
        (4, 32) | (8, 64) => (32, 256),
        (4, _) => (32, 128),
        (16, 64) => (16, 512),
        (16, ..32) => (8, 256.min(128 * lanes)),
        _ => (16, 256.min(128 * lanes)),
    };
    let (slots, most_threads) = (tuned("slots", slots), tuned("threads", most_threads));
    let (mut levels, mut rows, mut outer) = (Vec::new(), m, float);
    loop {
        let threads = (rows.div_ceil(slots).next_power_of_two() * lanes).clamp(WARP.max(lanes), most_threads);
        let groups = threads / lanes;
        let chunks = rows.div_ceil(groups * slots);
        // The size of `Storage` in chunk.cuh.
        let step = groups * (slots * size + PACK_BYTES) + (threads / lanes.max(WARP) + 1) * lanes * size;
        let piece = lanes * (slots.min(32 / size) * groups + (WARP / lanes).max(1)) * size;
        let steps = 2 * step.next_multiple_of(PACK_BYTES);
        let shared = steps.max(piece.next_multiple_of(PACK_BYTES)) + WARP * size_of::<u64>();
        let kernel = |source, copies: usize| {
            let kernel =
                Kernel::new(source, threads, shared).with("N", n).with("LANES", lanes).with("SLOTS", slots);
            let registers = (copies * slots * words(float) + 32).min(255);
            let kernel = kernel.with("RESIDENT", resident(threads, tuned("registers", registers)));
            kernel.with_type("Stored", float.computed().cuda_name()).with_type("Outer", outer.cuda_name())
        };
        let (reduce, expand) = (kernel(&REDUCE, 2), kernel(&EXPAND, 3));
        levels.push(Level { reduce, expand, rows, chunks, lanes, entries: threads * slots });
        if chunks == 1 {
            return levels;
        }
        (rows, outer) = (chunks * n, float.computed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The manual states these, and the tests of the cuSOLVER paths choose their shapes by them.
    #[test]
    fn cusolver_takes_over_past_these_orders() {
        let limits = Limits { multiprocessors: 132, shared_bytes: 227 << 10 };
        for (float, job, last) in [
            (Float::F32, Job::Thin, 168),
            (Float::F32, Job::Values, 192),
            (Float::F64, Job::Thin, 128),
            (Float::F64, Job::Values, 168),
            (Float::C128, Job::Thin, 64),
            (Float::C128, Job::Values, 128),
        ] {
            let by_vendor =
                |n| matches!(plan(Problem { job, float, m: n, n, transposed: false }, limits), Plan::Vendor);
            assert_eq!((1..).find(|&n| by_vendor(n)), Some(last + 1), "{float:?} {job:?}");
        }
    }

    #[test]
    fn up_to_64_columns_our_own_kernels_take_every_height_and_fit_a_small_gpu() {
        let limits = Limits { multiprocessors: 40, shared_bytes: 64 << 10 };
        let fits =
            |kernel: &Kernel| assert!(kernel.shared_bytes <= limits.shared_bytes && kernel.threads <= 1024);
        let jobs = [Job::Values, Job::Thin, Job::Full, Job::Pinv];
        for (float, job) in Float::ALL.into_iter().flat_map(|float| jobs.map(|job| (float, job))) {
            for (m, n) in (1..=64).flat_map(|n| (n..260).chain([4097, 70_000, 1 << 33]).map(move |m| (m, n)))
            {
                let problem = Problem { job, float, m, n, transposed: false };
                match plan(problem, limits) {
                    Plan::Thread(kernel) | Plan::Pairs(Pairs { kernel, .. }) => fits(&kernel),
                    Plan::Tall(levels, core) => {
                        fits(&core.kernel);
                        for level in &levels {
                            fits(&level.reduce);
                            assert!(level.rows / level.chunks >= n, "{problem:?}");
                            assert!(
                                level.rows.div_ceil(level.chunks) * level.lanes <= level.entries,
                                "{problem:?}"
                            );
                        }
                    }
                    Plan::Empty | Plan::Vendor => panic!("{problem:?} has no kernel"),
                }
            }
        }
    }
}
