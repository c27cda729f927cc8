//! Matrices that fit a multiprocessor take one `fused` kernel. The others are `staged` through the workspace,
//! and so are solves with many right-hand sides.

mod fused;
mod staged;

pub use staged::VENDOR_FROM;

use super::{Job, Task};
use crate::cuda::{Headers, Queue, headers};
use crate::error::Result;
use crate::linalg;

static HEADERS: Headers =
    headers!(linalg::HEADERS, ["determinant.cuh", "lu.cuh", "probe.cuh"], [Task::MIRROR]);

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    match fused::plan(job, queue.limits()) {
        _ if job.count() == 0 => Ok(()),
        _ if staged::strips::serve(job, queue.limits()) => staged::strips::enqueue(job, queue),
        Some(plan) if job.shared_batch().is_none() && crate::cuda::tuned("fused", 1) == 1 => {
            plan.launch(job, queue)
        }
        _ => staged::enqueue(job, queue),
    }
}
