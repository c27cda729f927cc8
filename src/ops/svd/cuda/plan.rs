//! Which kernels decompose a batch, and with what geometry.

use super::frame::{Framed, PAIRS_WORDS, blocks, pairs};
use super::{Job, Problem};
use crate::cuda::{Kernel, Limits, PACK_BYTES, Source, WARP, members, source, tile_bytes, tuned};
use crate::tensor::Float;

static THREAD: Source = source!("thread.cu", "jacobi.cuh", "svd.cuh", "arithmetic.cuh");
static REDUCE: Source = source!("reduce.cu", "chunk.cuh", "svd.cuh", "arithmetic.cuh");
static EXPAND: Source = source!("expand.cu", "chunk.cuh", "svd.cuh", "arithmetic.cuh");

const REGISTERS_PER_MULTIPROCESSOR: usize = 65536;
/// The most registers of matrix data that one thread takes for a whole matrix, and the most rows.
const THREAD_WORDS: usize = 72;
const THREAD_ROWS: usize = 8;
/// A QR takes matrices of any height up to this many columns.
const TALL_COLUMNS: usize = 64;
/// As in `chunk.cuh`.
const STAGED_BYTES: usize = 16384;

pub enum Plan {
    /// X has no columns.
    Empty,
    Thread(Kernel),
    Framed(Framed),
    /// A tall QR, then Jacobi on Rᵀ, which takes fewer sweeps than on R.
    Tall(Vec<Level>, Framed),
    Vendor,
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
pub fn words(float: Float) -> usize {
    float.computed().size() / 4
}

pub fn resident(threads: usize, registers: usize) -> usize {
    (REGISTERS_PER_MULTIPROCESSOR / (threads * registers.next_multiple_of(8))).clamp(1, 16)
}

pub fn plan(problem: Problem, count: usize, limits: Limits) -> Plan {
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
        Plan::Framed(pairs)
    } else if n <= TALL_COLUMNS {
        let job = if job == Job::Full { Job::Thin } else { job };
        // Tall matrices come in smaller batches, which more warps on each finish sooner.
        let words = if n > 32 { PAIRS_WORDS / 2 } else { PAIRS_WORDS };
        let core = pairs(Problem { job, m: n, transposed: true, ..problem }, float.computed(), words, limits);
        core.map_or(Plan::Vendor, |core| Plan::Tall(levels(problem), core))
    } else {
        blocks(problem, count, limits).map_or(Plan::Vendor, Plan::Framed)
    }
}

pub fn jacobi(kernel: Kernel, problem: Problem, inner: Float) -> Kernel {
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
        let columns = 2 * groups * (slots * size + PACK_BYTES);
        let reflector = groups * slots * size;
        let staged = (STAGED_BYTES / reflector).clamp(1, lanes) * reflector;
        let piece = lanes * (slots.min(32 / size) * groups + (WARP / lanes).max(1)) * size;
        let sums = 2 * (threads / lanes.max(WARP) + 1) * lanes * size;
        let shared = members(&[columns.max(staged).max(piece), sums, WARP * size_of::<u64>()]);
        let kernel = |source| {
            let kernel =
                Kernel::new(source, threads, shared).with("N", n).with("LANES", lanes).with("SLOTS", slots);
            let registers = slots * words(float) + tuned("room", if size == 4 { 32 } else { 56 });
            let kernel = kernel.with("RESIDENT", resident(threads, registers));
            kernel.with_type("Stored", float.computed().cuda_name()).with_type("Outer", outer.cuda_name())
        };
        let (reduce, expand) = (kernel(&REDUCE), kernel(&EXPAND));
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
        for (float, count, last, tallest) in [
            (Float::F32, 1, 128, 130),
            (Float::F32, 3, 207, 130),
            (Float::F32, 5, 256, 130),
            (Float::C64, 5, 256, 130),
            (Float::F64, 1, 143, 384),
            (Float::F64, 4, 256, 384),
            (Float::C128, 2, 192, 192),
        ] {
            for job in [Job::Values, Job::Thin] {
                let problem = |m, n| Problem { job, float, m, n, transposed: false };
                let by_vendor = |m, n| matches!(plan(problem(m, n), count, limits), Plan::Vendor);
                assert_eq!((1..).find(|&n| by_vendor(n, n)), Some(last + 1), "{float:?} {count}");
                assert_eq!((65..).find(|&m| by_vendor(m, 65)), Some(tallest + 1), "{float:?} {count}");
            }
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
                match plan(problem, 1, limits) {
                    Plan::Thread(kernel) | Plan::Framed(Framed { kernel, .. }) => fits(&kernel),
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
