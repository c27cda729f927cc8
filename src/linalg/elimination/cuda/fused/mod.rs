//! One kernel and no workspace, for matrices that fit a multiprocessor.

use std::ops::Range;

use crate::cuda::{
    Headers, Kernel, Limits, Queue, Reporter, Source, WARP, headers, members, mirror, source, tuned,
};
use crate::error::Result;
use crate::linalg::elimination::{Job, Operands, Task};
use crate::linalg::rows::Layout;
use crate::linalg::tile::tile_bytes;
use crate::tensor::View;

static HEADERS: Headers = headers!(super::HEADERS, ["columns.cuh", "fused.cuh", "given.cuh"]);
static THREAD: Source<FusedArguments> = source!("thread.cu", HEADERS);
static ROWS: Source<FusedArguments> = source!("rows.cu", HEADERS);
static FACTORED: Source<FusedArguments> = source!("factored.cu", HEADERS);
static STREAMED: Source<FusedArguments> = source!("streamed.cu", HEADERS);

/// A thread per matrix takes up to this many right-hand sides.
const THREAD_RIGHT_SIDES: usize = 8;
/// A group of lanes takes one right-hand side at a time, or this many.
const GROUP_RIGHT_SIDES: usize = 4;
/// Shorter columns are quicker to read through a tile.
const STREAMED_FROM: usize = 13;
/// A matrix's own threads work through its right-hand sides in turn. From this many, in a batch that leaves
/// the GPU mostly idle, spreading them over blocks is worth the workspace.
const MANY_RIGHT_SIDES: usize = 128;
const BUSY_THREADS_PER_MULTIPROCESSOR: usize = 256;

pub struct Plan {
    kernel: Kernel<FusedArguments>,
    matrices_per_block: usize,
    pub is_by_thread: bool,
}

mirror! {
    struct FusedArguments(operands: Operands) {
        reporter: Reporter,
        columns: usize as "i64",
        first: usize as "i64",
    }
}

impl Plan {
    pub fn launch(&self, job: &Job, queue: &mut Queue) -> Result<()> {
        self.launch_part(job, 0..job.count(), queue)
    }

    /// Only a job that is `for_solves` may start after the first item.
    pub fn launch_part(&self, job: &Job, items: Range<usize>, queue: &mut Queue) -> Result<()> {
        let (operands, reporter) = (job.operands(), queue.reporter);
        let mut arguments =
            FusedArguments { operands, reporter, columns: job.right_sides, first: items.start };
        arguments.operands.batch.count = items.end;
        // SAFETY: the arguments name only the job's views.
        unsafe { queue.launch(&self.kernel, items.len().div_ceil(self.matrices_per_block), &arguments) }
    }
}

pub fn plan(job: &Job, limits: Limits) -> Option<Plan> {
    if job.task == Task::Invert || job.rows == 0 || job.columns == 0 {
        return None;
    }
    let (layout, kernel) = Layout::serving(job.float, job.rows.max(job.columns))
        .filter_map(|layout| Some((layout, kernel(job, layout)?)))
        .find(|(_, kernel)| kernel.shared_bytes <= limits.shared_bytes)?;
    let (layout, kernel) = streamed(job, layout).unwrap_or((layout, kernel));
    let threads = job.count().saturating_mul(layout.lanes * layout.panels);
    if job.right_sides >= MANY_RIGHT_SIDES
        && threads < limits.multiprocessors * BUSY_THREADS_PER_MULTIPROCESSOR
    {
        return None;
    }
    let kernel = kernel
        .with_type("Input", job.input.cuda_name())
        .with_type("Stored", job.float.cuda_name())
        .with("TASK", job.task as usize)
        .with("M", job.rows)
        .with("N", job.columns)
        .with("ADJOINT", job.adjoint.into())
        .with("FOR_SOLVES", job.for_solves.into());
    Some(Plan { kernel, matrices_per_block: layout.matrices(), is_by_thread: layout.lanes == 1 })
}

/// The strides between an item's rows, and between its columns.
fn item_strides(matrices: &View) -> (isize, isize) {
    let rank = matrices.strides.len();
    (matrices.strides[rank - 2], matrices.strides[rank - 1])
}

/// The kernel that takes the place of a tile of given factors, where each step of a substitution reads
/// neighbouring entries. Both give the same bits.
fn streamed(job: &Job, tiled: Layout) -> Option<(Layout, Kernel<FusedArguments>)> {
    let (n, (down, across)) = (job.rows, item_strides(&job.a));
    let is_contiguous = if job.adjoint { across == 1 } else { down == 1 };
    let is_given = job.task == Task::SolveFactored && job.summary.is_none();
    let is_long = tiled.lanes > 1 && n >= tuned("streamed_from", STREAMED_FROM);
    if !(is_given && is_contiguous && job.right_sides == 1 && is_long) {
        return None;
    }
    let lanes = tuned("lanes", n.div_ceil(2).next_power_of_two().min(WARP));
    let read_ahead = tuned("read_ahead", 8);
    // Room for the columns that are read ahead, for x, and for the addresses.
    let words = (read_ahead + 2) * n.div_ceil(lanes) * job.float.computed().size() / 4;
    let layout =
        Layout::of_one_panel(n, lanes, tuned("threads", 128), tuned("registers", (words + 40).min(255)));
    let kernel = layout.kernel(&STREAMED, n, n * layout.matrices());
    Some((layout, kernel.with("READ_AHEAD", read_ahead).with("RIGHT_SIDES", 1)))
}

/// The sizes follow each kernel's `Storage`.
fn kernel(job: &Job, layout: Layout) -> Option<Kernel<FusedArguments>> {
    let Job { task, float, input, rows: m, columns: n, right_sides, .. } = *job;
    let matrices = layout.matrices();
    let solves = matches!(task, Task::Solve | Task::SolveFactored);
    let line = if layout.lanes == 1 { m * n } else { n };
    let inputs = tile_bytes(input.size(), matrices, m * n, line);
    let factors = if task == Task::Factor { tile_bytes(float.size(), matrices, m * n, line) } else { 0 };
    if layout.lanes == 1 {
        let k = if solves { right_sides } else { 1 };
        let sides = || if solves { tile_bytes(float.size(), matrices, m * k, m * k) } else { 0 };
        let kernel = || layout.kernel(&THREAD, n, inputs.max(factors) + sides()).with("RIGHT_SIDES", k);
        return (1..=THREAD_RIGHT_SIDES).contains(&k).then(kernel);
    }
    let kernel = if task == Task::SolveFactored {
        layout.kernel(&FACTORED, n, members(&[inputs, n * matrices]))
    } else {
        let columns =
            matrices * ((m * n).next_multiple_of(WARP) + layout.lanes % WARP) * float.computed().size();
        let tile = inputs.max(factors).max(if task == Task::Determinant { 0 } else { columns });
        let probes = task == Task::Solve || job.for_solves;
        let screens = if probes { matrices * m * float.computed().size() } else { 0 };
        let by_columns = task == Task::Factor
            && !probes
            && m <= n
            && [&job.a, &job.out].iter().all(|matrices| item_strides(matrices).0 == 1);
        let shared_bytes = members(&[tile, layout.storage_bytes(float, m, n), screens]);
        layout
            .kernel(&ROWS, n, shared_bytes)
            .with("BY_COLUMNS", tuned("by_columns", 1) * usize::from(by_columns))
    };
    // A solve's screen goes with the right-hand sides.
    let screen = usize::from(task == Task::Solve);
    let k = match (right_sides + screen).div_ceil(layout.panels) {
        share if share <= 1 + screen => share.max(1),
        _ => tuned("group_sides", GROUP_RIGHT_SIDES) + screen,
    };
    Some(kernel.with("RIGHT_SIDES", k))
}
