//! Matrices that fit a multiprocessor take one `fused` kernel. The others are `staged` through the workspace,
//! and so are solves with many right-hand sides.

mod fused;
mod staged;

pub use staged::VENDOR_FROM;

use super::{Job, Task};
use crate::cuda::{Headers, Limits, Queue, headers};
use crate::error::Result;
use crate::linalg;
use crate::tensor::Float;

static HEADERS: Headers =
    headers!(linalg::HEADERS, ["determinant.cuh", "lu.cuh", "probe.cuh"], [Task::MIRROR]);

/// Past this order, a fused factorization in float32 has a multiprocessor to itself.
const CROWDED_PAST: usize = 160;

/// Whether a batch that fits the fused kernel would take it too many turns.
fn is_quicker_blocked(job: &Job, limits: Limits) -> bool {
    (job.task, job.float) == (Task::Factor, Float::F32)
        && job.rows.min(job.columns) > CROWDED_PAST
        && job.a.strides.last() == Some(&1)
        && job.count() > 2 * limits.multiprocessors
}

/// Whether a solve with given factors, for as many right-hand sides as rows, takes a missing `b` for the identity.
pub fn makes_the_identity(job: &Job, limits: Limits) -> bool {
    fused::plan(job, limits).is_some_and(|plan| plan.is_by_thread)
}

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    match fused::plan(job, queue.limits()) {
        _ if job.count() == 0 => Ok(()),
        _ if staged::strips::serve(job, queue.limits()) => staged::strips::enqueue(job, queue),
        Some(plan) if job.shared_batch().is_none() && !is_quicker_blocked(job, queue.limits()) => {
            plan.launch(job, queue)
        }
        _ => staged::enqueue(job, queue),
    }
}
