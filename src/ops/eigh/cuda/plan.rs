//! Which kernel decomposes a batch, and with what geometry.

use super::{EighArguments, HEADERS};
use crate::cuda::{Kernel, Limits, PACK_BYTES, SCRATCH_BYTES, Source, WARP, members, source, tuned};
use crate::linalg::condensed::SAMPLE_BYTES;
use crate::linalg::condensed::bisects;
use crate::linalg::registers::{limit, resident, words};
use crate::linalg::tile::tile_bytes;
use crate::ops::eigh::Problem;
use crate::tensor::Float;

static THREAD: Source<EighArguments> = source!("thread.cu", HEADERS);
static GROUP: Source<EighArguments> = source!("group.cu", HEADERS);
static BLOCK: Source<EighArguments> = source!("block.cu", HEADERS);

/// A thread takes a matrix up to this order, for types computed in 4, 8 and 16 bytes.
const THREAD_UP_TO: [usize; 3] = [8, 8, 5];
/// The same in a batch with a warp for each scheduler. In a shorter one, a thread's long chain of rotations
/// takes more time than a group does.
const IN_A_LONG_BATCH: [usize; 3] = [12, 8, 5];
const LONG_BATCH_PER_MULTIPROCESSOR: usize = 4 * WARP;
/// The most registers that a thread of a group gives to its column.
const COLUMN_WORDS: usize = 128;
/// As in `lines.cuh`.
const STRIP: usize = 8;

pub struct Plan {
    pub kernel: Kernel<EighArguments>,
    pub matrices_per_block: usize,
    /// For the block kernel: the entries from one line to the next, and the workspace of one item.
    pub pitch: usize,
    pub item_bytes: usize,
}

impl Plan {
    fn fused(kernel: Kernel<EighArguments>, matrices_per_block: usize) -> Self {
        Self { kernel, matrices_per_block, pitch: 0, item_bytes: 0 }
    }
}

/// `None` for a matrix that outgrows the registers.
pub fn fused(problem: Problem, count: usize, limits: Limits) -> Option<Plan> {
    let fits = |plan: &Plan| plan.kernel.shared_bytes <= limits.shared_bytes;
    let plan = thread(problem, count, limits).filter(fits).or_else(|| group(problem, limits).filter(fits))?;
    Some(Plan { kernel: typed(plan.kernel, problem), ..plan })
}

pub fn typed(kernel: Kernel<EighArguments>, problem: Problem) -> Kernel<EighArguments> {
    kernel.with_type("Stored", problem.float.cuda_name()).with("TASK", problem.task as usize)
}

fn thread(Problem { float, n, .. }: Problem, count: usize, limits: Limits) -> Option<Plan> {
    let is_long = count >= LONG_BATCH_PER_MULTIPROCESSOR * limits.multiprocessors;
    let orders = if is_long { IN_A_LONG_BATCH } else { THREAD_UP_TO };
    if !(1..=tuned("thread_up_to", float.by_computed_size(orders))).contains(&n) {
        return None;
    }
    let threads = tuned("threads", if n * n * words(float) <= 16 { 128 } else { 64 });
    let tile = |size, entries| tile_bytes(size, threads, entries, entries);
    let kernel = Kernel::new(&THREAD, threads, tile(float.size(), n * n) + tile(float.part().size(), n));
    // The vectors, the triangle, and room for a round's rotations.
    let registers = limit(n * (3 * n + 1) / 2 * words(float) + 36);
    let kernel = kernel.with("N", n).with("RESIDENT", resident(threads, tuned("registers", registers)));
    Some(Plan::fused(kernel, threads))
}

/// Bytes for each row, in the lists that both kernels keep: two of entries, a rotation, two reals and a rank.
fn list_bytes(float: Float) -> usize {
    2 * float.computed().size() + 4 * float.real().size() + size_of::<i32>()
}

/// An odd number of packs, so that the lines start in different banks.
fn pitch(width: usize, float: Float) -> usize {
    width + PACK_BYTES / float.computed().size()
}

fn group(problem: Problem, limits: Limits) -> Option<Plan> {
    let Problem { float, n, .. } = problem;
    if !(1..=tuned("column_words", COLUMN_WORDS) / words(float)).contains(&n) {
        return None;
    }
    let width = n.next_multiple_of(if n > 64 { 2 * STRIP } else { STRIP });
    // A long column has few warps beside it, so more of its loads must be in flight at once.
    let chunk = tuned("chunk", (1 << width.trailing_zeros()).min(width / 4).next_power_of_two().max(STRIP));
    let (lanes, warps) = (width.next_power_of_two().min(WARP), width.div_ceil(WARP));
    let threads = if warps > 1 { warps * WARP } else { tuned("threads", 2 * WARP) };
    let matrices = threads / (lanes * warps);

    let (size, real) = (float.computed().size(), float.real().size());
    let bisection = 3 * size_of::<f64>() + real;
    let per_row = pitch(width, float) * size + size + list_bytes(float) + bisection;
    let scratch =
        members(&[width * per_row + lanes * warps * SAMPLE_BYTES, 3 * size, PACK_BYTES, 2 * warps * real]);
    let registers = limit(width * words(float) + float.by_computed_size([(3 * width).min(60), 60, 100]));
    let kernel = Kernel::new(&GROUP, threads, matrices * scratch + SCRATCH_BYTES)
        .with("WIDTH", width)
        .with("CHUNK", chunk)
        .with("LANES", lanes)
        .with("WARPS", warps)
        .with("BISECTS", tuned("bisects", bisects(float, limits).into()))
        .with("RESIDENT", resident(threads, tuned("registers", registers)));
    Some(Plan::fused(kernel, matrices))
}

pub fn block(problem: Problem) -> Plan {
    let Problem { float, n, .. } = problem;
    let pitch = pitch(n.next_multiple_of(STRIP), float);
    let item_bytes = (n * pitch)
        .saturating_mul(float.computed().size())
        .saturating_add(members(&[pitch * list_bytes(float)]));
    let kernel = typed(Kernel::new(&BLOCK, 512, SCRATCH_BYTES + PACK_BYTES), problem);
    Plan { kernel, matrices_per_block: 1, pitch, item_bytes }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::eigh::Task;

    const H100: Limits = Limits { multiprocessors: 132, shared_bytes: 227 << 10, fp64_ratio: 2 };

    /// The manual states these.
    #[test]
    fn each_kernel_takes_these_orders() {
        for (float, lasts) in [
            (Float::F32, [8, 12, 128, 2048]),
            (Float::F64, [8, 8, 64, 1024]),
            (Float::C64, [8, 8, 64, 1024]),
            (Float::C128, [5, 5, 32, 512]),
        ] {
            let last = |holds: &dyn Fn(Problem) -> bool| {
                (1..).take_while(|&n| holds(Problem { task: Task::Vectors, float, n })).last().unwrap()
            };
            let found = [
                last(&|problem| thread(problem, 16_895, H100).is_some()),
                last(&|problem| thread(problem, 16_896, H100).is_some()),
                last(&|problem| fused(problem, 1, H100).is_some()),
                last(&|problem| super::super::staged::plan(problem, H100).is_some()),
            ];
            assert_eq!(found, lasts, "{float:?}");
        }
    }

    #[test]
    fn single_precision_stays_out_of_slow_fp64() {
        assert!(bisects(Float::F32, H100) && !bisects(Float::F32, Limits { fp64_ratio: 32, ..H100 }));
    }
}
