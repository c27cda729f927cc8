//! One kernel does a whole call while a matrix fits the registers.

mod plan;
mod staged;

use self::plan::Plan;
use super::{
    BATCHLA_FUNCTION_EXP, BATCHLA_FUNCTION_LOG, BATCHLA_FUNCTION_PINV, BATCHLA_FUNCTION_POWER, Job, Operands,
    Task,
};
use crate::cuda::{Headers, Queue, Reporter, headers, mirror};
use crate::error::Result;
use crate::linalg;
use crate::linalg::workspace::Parts;
use crate::tensor::{Batch, Operand};

static HEADERS: Headers = headers!(
    linalg::HEADERS,
    ["column.cuh", "eigh.cuh", "lines.cuh"],
    [
        Task::MIRROR,
        mirror!(enum Function = [
            BATCHLA_FUNCTION_POWER,
            BATCHLA_FUNCTION_LOG,
            BATCHLA_FUNCTION_EXP,
            BATCHLA_FUNCTION_PINV,
        ]),
    ]
);

/// A batch is taken in parts rather than with more workspace than about this.
const WORKSPACE_CAP: usize = 1 << 29;

mirror! {
    struct EighArguments {
        batch: Batch,
        a: Operand as "Operand<Stored>",
        values: Operand as "Operand<Value>",
        vectors: Operand as "Operand<Stored>",
        left: Operand as "Operand<Stored>",
        info: Operand as "Operand<int>",
        reporter: Reporter,
        p: f64,
        rtol: f64,
        /// The launch's first item.
        first: usize as "i64",
        /// For `judge.cu`: the workspace of its items.
        states: usize as "State*",
        spectrum: usize as "const Real*",
        weights: usize as "T*",
        ranks: usize as "int*",
        /// For the block kernel, as in the plan.
        pitch: usize as "i64",
        item_bytes: usize as "i64",
        workspace: usize as "char*",
        n: i32,
        function: i32,
        is_upper: i32,
        conjugates: i32,
        is_svd: i32,
    }
}

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    let Operands { batch, a, values, vectors, left, info } = job.operands;
    if batch.count == 0 {
        return Ok(());
    }
    let arguments = EighArguments {
        batch,
        a,
        values,
        vectors,
        left,
        info,
        reporter: queue.reporter,
        p: job.function.p,
        rtol: job.function.rtol,
        first: 0,
        states: 0,
        spectrum: 0,
        weights: 0,
        ranks: 0,
        pitch: 0,
        item_bytes: 0,
        workspace: 0,
        n: job.problem.n as i32,
        function: job.function.code,
        is_upper: job.is_upper.into(),
        conjugates: job.conjugates.into(),
        is_svd: job.is_svd.into(),
    };
    let fused = plan::fused(job.problem, batch.count, queue.limits());
    if fused.is_none()
        && let Some(plan) = staged::plan(job.problem, queue.limits())
    {
        return staged::enqueue(job, &plan, arguments, queue);
    }
    let Plan { kernel, matrices_per_block, pitch, item_bytes } =
        fused.unwrap_or_else(|| plan::block(job.problem));
    let parts = Parts::new(batch.count, item_bytes, WORKSPACE_CAP);
    let workspace = queue.carve(parts.length, item_bytes)?;
    parts.iter().try_for_each(|items| {
        let arguments = EighArguments { first: items.start, pitch, item_bytes, workspace, ..arguments };
        // SAFETY: the arguments name the checked views, and the workspace that was carved for a part.
        unsafe { queue.launch(&kernel, items.len().div_ceil(matrices_per_block), &arguments) }
    })
}
