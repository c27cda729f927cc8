//! One kernel and no workspace, for matrices that fit shared memory and have few right-hand sides.

use super::{CholeskyArguments, HEADERS, Job, Task, typed};
use crate::cuda::{Kernel, Limits, Queue, Source, WARP, source, tuned};
use crate::error::Result;
use crate::linalg::registers::resident;
use crate::linalg::substitution::cuda::triangle_bytes;
use crate::linalg::tile::tile_bytes;
use crate::tensor::View;

static THREAD: Source<CholeskyArguments> = source!("thread.cu", HEADERS);
static GROUP: Source<CholeskyArguments> = source!("group.cu", HEADERS);

/// A thread takes a matrix up to this order, for types computed in 4, 8 and 16 bytes.
const THREAD_UP_TO: [usize; 3] = [10, 8, 5];
/// A thread and a group take up to this many right-hand sides, in turn.
const THREAD_RIGHT_SIDES: usize = 8;
const GROUP_RIGHT_SIDES: usize = 4;
/// More rows in a lane mean fewer reads of shared memory for each product, and fewer warps on a multiprocessor.
const SLOTS: usize = 4;
/// A block has fewer matrices rather than more shared memory than this.
const BLOCK_BYTES: usize = 24 << 10;

pub struct Plan {
    kernel: Kernel<CholeskyArguments>,
    matrices_per_block: usize,
    /// Whether the kernel takes `a`, and `b` and `out`, transposed.
    transposes: [bool; 2],
}

impl Plan {
    pub fn launch(&self, mut arguments: CholeskyArguments, queue: &mut Queue) -> Result<()> {
        if self.transposes[0] {
            arguments.a = arguments.a.transposed();
        }
        if self.transposes[1] {
            (arguments.b, arguments.out) = (arguments.b.transposed(), arguments.out.transposed());
        }
        let blocks = (arguments.batch.count - arguments.first).div_ceil(self.matrices_per_block);
        // SAFETY: the arguments name the job's views, and buffers that were carved for these items.
        unsafe { queue.launch(&self.kernel, blocks, &arguments) }
    }
}

pub fn plan(job: &Job, limits: Limits) -> Option<Plan> {
    let plan =
        thread(job).or_else(|| group(job)).filter(|plan| plan.kernel.shared_bytes <= limits.shared_bytes)?;
    let kernel = typed(plan.kernel, job).with("TASK", job.task as usize).with("N", job.n);
    Some(Plan { kernel: kernel.with("FORWARD", job.forward.into()), ..plan })
}

fn lies_by_columns(view: &View) -> bool {
    matches!(view.strides[..], [.., row, column] if row != 0 && row.unsigned_abs() < column.unsigned_abs())
}

fn thread(job: &Job) -> Option<Plan> {
    let Job { task, float, input, n, right_sides, .. } = *job;
    let columns = if task == Task::Factor { n } else { right_sides };
    let has_few_sides = task == Task::Factor || (1..=THREAD_RIGHT_SIDES).contains(&right_sides);
    if !has_few_sides || !(1..=tuned("thread_up_to", float.by_computed_size(THREAD_UP_TO))).contains(&n) {
        return None;
    }
    let bytes = |threads| {
        let inputs = tile_bytes(input.size(), threads, n * n, n * n);
        let outputs = tile_bytes(float.size(), threads, n * columns, n * columns);
        if task == Task::Factor { inputs.max(outputs) } else { inputs + outputs }
    };
    let threads = [128, 64].into_iter().find(|&threads| bytes(threads) <= BLOCK_BYTES).unwrap_or(WARP);
    let threads = tuned("threads", threads);
    let transposes = [lies_by_columns(&job.a), lies_by_columns(&job.out)];
    // The triangle, a column and the divisors, and room for addresses.
    let registers = (n * (n + 7) / 2 * float.computed().size() / 4 + 40).min(255);
    let kernel = Kernel::new(&THREAD, threads, bytes(threads))
        .with("RESIDENT", resident(threads, tuned("registers", registers)))
        .with("OUT_COLUMNS", columns)
        .with("A_BY_COLUMNS", transposes[0].into())
        .with("OUT_BY_COLUMNS", transposes[1].into());
    Some(Plan { kernel, matrices_per_block: threads, transposes })
}

fn group(job: &Job) -> Option<Plan> {
    let Job { float, n, right_sides, .. } = *job;
    if right_sides > tuned("group_right_sides", GROUP_RIGHT_SIDES) {
        return None;
    }
    let bytes = |lanes: usize| triangle_bytes(float, n, WARP / lanes);
    // Eight whole factors of a warp leave more slowly than four.
    let slots = |lanes| if lanes == 4 && job.task == Task::Factor { SLOTS - 1 } else { SLOTS };
    let suits =
        |&lanes: &usize| n <= slots(lanes) * lanes && bytes(lanes).is_some_and(|bytes| bytes <= BLOCK_BYTES);
    let lanes = tuned("lanes", [4, 8, 16].into_iter().find(suits).unwrap_or(WARP));
    let kernel = Kernel::new(&GROUP, WARP, bytes(lanes)?)
        .with("RESIDENT", resident(WARP, tuned("registers", float.by_computed_size([128, 168, 255]))))
        .with("LANES", lanes);
    Some(Plan { kernel, matrices_per_block: WARP / lanes, transposes: [false; 2] })
}
