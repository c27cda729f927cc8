//! The staged path's choices: who factors, how many items go at once, and each kernel's geometry.

use super::stages::StagedArguments;
use super::vendor::Cusolver;
use super::workspace::Maker;
use super::{blocked, flags};
use crate::cuda::{Headers, Kernel, Limits, Queue, SCRATCH_BYTES, Source, WARP, headers, source, tuned};
use crate::error::Result;
use crate::linalg::elimination::{Job, PROBES, Task};
use crate::linalg::product::{Tiling, pitch};
use crate::linalg::workspace::Parts;
use crate::tensor::{Float, Operand, Shape};

static HEADERS: Headers = headers!(super::super::HEADERS, ["staged.cuh"], [flags::MIRROR]);
static COPY: Source<StagedArguments> = source!("copy.cu", HEADERS);
static EQUILIBRATE: Source<StagedArguments> = source!("equilibrate.cu", HEADERS);
static PROBE: Source<StagedArguments> = source!("probe.cu", HEADERS);
static INSPECT: Source<StagedArguments> = source!("inspect.cu", HEADERS);
static SOLVE: Source<StagedArguments> = source!("solve.cu", HEADERS);
static CONFIRM: Source<StagedArguments> = source!("confirm.cu", HEADERS);
static FINISH: Source<StagedArguments> = source!("finish.cu", HEADERS);

const THREADS: usize = 256;
/// A part has to be long enough to fill the GPU with panels.
const WORKSPACE_CAP: usize = 1 << 30;
/// cuSOLVER works on one matrix at a time, so it wins only on a few whose panels outgrow our registers: from
/// this order, up to a matrix for each `ORDER_PER_VENDOR_MATRIX`.
pub const VENDOR_FROM: usize = 1536;
const ORDER_PER_VENDOR_MATRIX: usize = 1024;
/// The rows that a warp takes in `probe.cu`, and a block in `confirm.cu`.
const ROWS: usize = 4;

pub struct Plan {
    pub parts: Parts,
    pub vendor: Option<Cusolver>,
}

impl Plan {
    /// `shared` is the batch of distinct matrices, if they are factored ahead of the parts.
    pub fn new(job: &Job, shared: Option<&Shape>, queue: &mut Queue) -> Result<Self> {
        let Job { task, rows, columns, right_sides, .. } = *job;
        let own_columns = if shared.is_some() || task == Task::SolveFactored { 0 } else { columns };
        // The rest covers the probes and their solutions, the pivots, the order, its inverse and the exponents.
        // The summaries take 64 bytes.
        let entries = rows * (pitch(own_columns) + PROBES + 3)
            + pitch(rows) * (right_sides + PROBES)
            + rows.max(columns);
        let item_bytes = entries.saturating_mul(job.float.computed().size());
        let parts = Parts::new(job.count(), item_bytes.saturating_add(64), WORKSPACE_CAP);

        let (order, matrices) =
            (rows.min(columns), shared.map_or(job.count(), |batch| batch.iter().product()));
        let is_large = order >= VENDOR_FROM && blocked::panel_width(job.float, rows).is_none();
        let few_and_large = is_large && matrices <= order / ORDER_PER_VENDOR_MATRIX;
        let by_vendor =
            task != Task::SolveFactored && Cusolver::takes(job) && tuned("vendor", few_and_large.into()) == 1;
        let vendor = by_vendor.then(|| Cusolver::new(job, shared.is_none(), queue)).transpose()?;
        Ok(Self { parts, vendor })
    }

    /// Unless a fused kernel factors the job's matrices.
    pub fn maker(&self, job: &Job) -> Maker {
        match self.vendor {
            _ if job.task == Task::SolveFactored => Maker::Caller,
            Some(_) => Maker::Vendor,
            None => Maker::Blocked,
        }
    }
}

/// A kernel, and its blocks for each item.
pub struct Stage {
    pub kernel: Kernel<StagedArguments>,
    pub pieces: usize,
}

impl Stage {
    fn new(kernel: Kernel<StagedArguments>, input: Float, stored: Float, pieces: usize) -> Self {
        Self {
            kernel: kernel.with_type("Input", input.cuda_name()).with_type("Stored", stored.cuda_name()),
            pieces,
        }
    }
}

pub fn copy(job: &Job, to: Float) -> Stage {
    let shared_bytes = WARP * (2 * WARP + 1) * to.computed().size();
    Stage::new(Kernel::new(&COPY, THREADS, shared_bytes), job.input, to, job.rows.div_ceil(WARP))
}

pub fn equilibrate(job: &Job) -> Stage {
    let float = job.float.computed();
    Stage::new(Kernel::new(&EQUILIBRATE, 2 * THREADS, SCRATCH_BYTES), float, float, 1)
}

pub fn probe(job: &Job) -> Stage {
    let (float, kernel) = (job.float.computed(), Kernel::new(&PROBE, THREADS, 0).with("ROWS", ROWS));
    Stage::new(kernel, float, float, job.rows.div_ceil(ROWS * THREADS / WARP))
}

pub fn inspect(factored: &Job) -> Stage {
    let pieces = if factored.task == Task::Determinant { 1 } else { factored.rows.div_ceil(THREADS).max(1) };
    Stage::new(Kernel::new(&INSPECT, THREADS, 0), factored.input, factored.float, pieces)
}

/// For this many columns of each of a part's items. `a` is the factors as the kernel takes them.
pub fn solve(factored: &Job, columns: usize, parts: Parts, a: &Operand, flags: i32, limits: Limits) -> Stage {
    let tiling = Tiling::strip(factored.float, columns, parts.length, limits);
    let (by_columns, is_unmoved) = (a.runs_down_columns(), flags & flags::UNMOVED != 0);
    let strips = if factored.rows == 0 { 0 } else { columns.div_ceil(tiling.columns) };
    let inverts = factored.task == Task::Invert;
    let kernel = tiling.sweeping(&SOLVE, limits).with("BY_COLUMNS", by_columns.into());
    let kernel = kernel.with("IS_UNMOVED", is_unmoved.into());
    let kernel = kernel.with("INVERTS", inverts.into()).with("ADJOINT", (inverts || factored.adjoint).into());
    Stage::new(kernel, factored.input, factored.float, strips)
}

/// Its pieces are for each [`WARP`] items.
pub fn confirm(job: &Job) -> Stage {
    let kernel =
        Kernel::new(&CONFIRM, THREADS, 2 * ROWS * THREADS / WARP * size_of::<f64>()).with("ROWS", ROWS);
    Stage::new(kernel, job.float, job.float, job.rows.div_ceil(ROWS))
}

/// Most of its blocks end at once; there are just enough of them to fill a failed result quickly.
pub fn finish(job: &Job, columns: usize) -> Stage {
    let task = if job.task == Task::SolveFactored { Task::Solve } else { job.task };
    let kernel = Kernel::new(&FINISH, THREADS, 0).with("TASK", task as usize);
    Stage::new(kernel, job.float, job.float, (job.rows * columns).div_ceil(64 * THREADS).max(1))
}
