//! The SVD's launches.

mod bidiagonal;
mod large;
mod plan;
mod signs;
mod solver;
mod tall;
mod tiled;
pub mod vjp;

use self::plan::{Plan, plan};
use self::tiled::Tiled;
use super::{Job, Problem, Task};
use crate::cuda::{Headers, Kernel, Queue, Reporter, Source, headers, mirror, source};
use crate::error::Result;
use crate::linalg;
use crate::linalg::workspace::{Part, Parts, Place};
use crate::tensor::{Batch, Operand};

static HEADERS: Headers =
    headers!(linalg::HEADERS, ["epilogue.cuh", "jacobi.cuh", "svd.cuh", "tile_group.cuh"], [Task::MIRROR]);
static EMPTY: Source<EmptyArguments> = source!("empty.cu", HEADERS);

/// A batch is taken in parts rather than with more workspace than about this.
const WORKSPACE_CAP: usize = 1 << 30;
/// For the kernels that only move entries.
const THREADS: usize = 256;

mirror! {
    struct EmptyArguments {
        batch: Batch,
        left: Operand as "Operand<Stored>",
        info: Operand as "Operand<int>",
        width: usize as "i64",
    }
}

mirror! {
    struct JacobiArguments {
        part: Part,
        x: Place as "Place<Inner>",
        left: Place as "Place<Left>",
        values: Place as "Place<Value>",
        right: Place as "Place<Right>",
        info: Operand as "Operand<int>",
        reporter: Reporter,
        rtol: f64,
        rtols: Operand as "Operand<Real>",
        /// For the pairs kernel: X's rows, the powers of two that it has been divided by, and its
        /// tiles.
        rows: usize as "i64",
        scales: usize as "const Real*",
        tiles: usize as "char*",
    }
}

impl JacobiArguments {
    /// For the whole batch, on the caller's tensors.
    fn new(job: &Job, reporter: Reporter) -> Self {
        let Job { operands, problem, rtol, .. } = *job;
        let [x, left, values, right] =
            [operands.x, operands.left, operands.values, operands.right].map(Place::tensor);
        let part = Part::whole(operands.batch);
        Self {
            part,
            x,
            left,
            values,
            right,
            info: operands.info,
            reporter,
            rtol,
            rtols: operands.rtols,
            rows: problem.m,
            scales: 0,
            tiles: 0,
        }
    }
}

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    if job.operands.batch.count == 0 {
        return Ok(());
    }
    match plan(job.problem, job.operands.batch.count, queue.limits()) {
        Plan::Empty => empty(job, queue),
        Plan::Thread(kernel) => thread(job, &kernel, queue),
        Plan::Tiled(plan) => tiled(job, &plan, queue),
        Plan::Tall(core) => tall::enqueue(job, &core, queue),
        Plan::Bidiagonal(plan) => bidiagonal::enqueue(job, &plan, queue),
        Plan::Vendor => large::enqueue(job, queue),
    }
}

fn empty(Job { problem, operands, .. }: &Job, queue: &mut Queue) -> Result<()> {
    let kernel = Kernel::new(&EMPTY, THREADS, 0).with_type("Stored", problem.float.cuda_name());
    let blocks = (operands.batch.count * problem.width().max(1)).div_ceil(THREADS);
    let arguments = EmptyArguments {
        batch: operands.batch,
        left: operands.left,
        info: operands.info,
        width: problem.width(),
    };
    // SAFETY: the arguments name only the checked views.
    unsafe { queue.launch(&kernel, blocks, &arguments) }
}

fn thread(job: &Job, kernel: &Kernel<JacobiArguments>, queue: &mut Queue) -> Result<()> {
    let Problem { task, transposed, .. } = job.problem;
    let mut arguments = JacobiArguments::new(job, queue.reporter);
    // The tiles take each tensor the caller's way round, which is how it is likely to be dense.
    let JacobiArguments { x, left, right, .. } = &mut arguments;
    for (place, flipped) in
        [(x, transposed), (left, transposed != (task == Task::Pinv)), (right, !transposed)]
    {
        if flipped {
            *place = place.transposed();
        }
    }
    // SAFETY: the arguments name only the checked views.
    unsafe { queue.launch(kernel, arguments.part.count.div_ceil(kernel.threads), &arguments) }
}

/// A non-finite matrix leaves some of its tiles unwritten, and then reads them for results that it discards.
fn carve_tiles(plan: &Tiled, count: usize, queue: &mut Queue) -> Result<usize> {
    let tiles = queue.carve(count, plan.tile_bytes)?;
    // SAFETY: these bytes have just been carved.
    unsafe { queue.fill(tiles, 0, count * plan.tile_bytes) }.map(|()| tiles)
}

fn tiled(job: &Job, plan: &Tiled, queue: &mut Queue) -> Result<()> {
    let parts = Parts::new(job.operands.batch.count, plan.tile_bytes, WORKSPACE_CAP);
    let tiles = carve_tiles(plan, parts.length, queue)?;
    parts.iter().try_for_each(|items| {
        let part = Part::new(job.operands.batch, items);
        let arguments = JacobiArguments { part, tiles, ..JacobiArguments::new(job, queue.reporter) };
        // SAFETY: the arguments name the checked views and the part's tiles.
        unsafe { queue.launch(&plan.kernel, part.count.div_ceil(plan.matrices), &arguments) }
    })
}
