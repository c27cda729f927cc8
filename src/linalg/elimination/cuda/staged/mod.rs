//! Any size, by way of the workspace: copy, equilibrate, factor, inspect, solve, finish.
//!
//! The matrices are copied in the type that is computed in, and factored there, by our blocked
//! kernels or by cuSOLVER. Everything that judges a matrix is ours either way, and reads the factors and the
//! results themselves, so the vendor's `info` is never needed and nothing can overwrite a verdict.

mod blocked;
mod flags;
mod plan;
mod stages;
pub mod strips;
mod vendor;
mod workspace;

pub use plan::VENDOR_FROM;

use self::plan::Plan;
use self::stages::Stages;
use self::workspace::{FactorBuffers, Maker, Solutions};
use super::{Job, Task, fused};
use crate::cuda::Queue;
use crate::error::Result;
use crate::tensor::Shape;

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    let shared = job.shared_batch();
    let plan = &Plan::new(job, shared.as_ref(), queue)?;
    let factors = match &shared {
        Some(batch) => factor_once(job, batch, plan, queue)?,
        None => FactorBuffers::carve(queue, job, &job.batch, plan.parts.length, plan.maker(job))?,
    };
    if shared.is_some() && factors.maker != Maker::Blocked {
        let factored = Job { task: Task::SolveFactored, ..factors.in_place_of_a(job, 0) };
        if let Some(fused) = fused::plan(&factored, queue.limits()) {
            return fused.launch(&factored, queue);
        }
    }
    let probes = factors.probes.as_ref().filter(|_| shared.is_none());
    let solutions = Solutions::carve(queue, job, plan.parts.length, probes)?;
    for items in plan.parts.iter() {
        let first = items.start;
        let mut stages = Stages { queue, plan, items };
        if shared.is_none() {
            stages.factor(job, &factors)?;
        }
        if job.task != Task::Determinant {
            let factored = factors.in_place_of_a(job, if shared.is_some() { 0 } else { first });
            stages.conclude(job, &factored, &factors, &solutions, probes)?;
        }
    }
    Ok(())
}

/// The job for a fused kernel that factors a solve's matrices, of which `batch` is the shape.
fn into_workspace(job: &Job, batch: &Shape) -> Job {
    let (task, float, batch) = (Task::Factor, job.float.computed(), batch.clone());
    Job { task, float, batch, right_sides: 0, for_solves: true, ..job.clone() }
}

/// Factors and probes each distinct matrix of a solve; `batch` is their shape.
fn factor_once(job: &Job, batch: &Shape, plan: &Plan, queue: &mut Queue) -> Result<FactorBuffers> {
    let distinct = Job { batch: batch.clone(), right_sides: 0, ..job.clone() };
    let fused = fused::plan(&into_workspace(job, batch), queue.limits());
    let maker = if fused.is_some() { Maker::Fused } else { plan.maker(job) };
    let factors = FactorBuffers::carve(queue, job, batch, distinct.count(), maker)?;
    let factored = factors.in_place_of_a(&distinct, 0);
    if let Some(fused) = fused {
        fused.launch(&factors.in_place_of_out(&into_workspace(job, batch), 0), queue)?;
    } else if let Some(probes) = &factors.probes {
        queue.scoped(|queue| {
            let mut stages = Stages { queue, plan, items: 0..distinct.count() };
            stages.factor(&distinct, &factors)?;
            stages.probe(&factored, &factors, probes)
        })?;
    }
    Ok(factors)
}
