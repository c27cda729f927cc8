//! Solves with many right-hand sides for each matrix: a fused kernel factors into the workspace, and
//! [`substitution`] gives each right-hand side a thread.

use super::workspace::{FactorBuffers, Maker};
use super::{Job, Task, fused, into_workspace};
use crate::cuda::{Limits, Queue, tuned};
use crate::error::Result;
use crate::linalg::substitution::cuda::{WORKSPACE_CAP, pools, takes_strips};
use crate::linalg::substitution::{self, Pass, System};
use crate::linalg::workspace::Parts;

/// From this many right-hand sides, a thread for each repays the factors' way through the workspace.
const STRIPS_FROM: usize = 16;

pub fn serve(job: &Job, limits: Limits) -> bool {
    job.b.is_some()
        && (job.right_sides >= tuned("strips_from", STRIPS_FROM) || pools(&job.sharing(), job.right_sides))
        && takes_strips(job.float, job.rows, limits)
        && fused::plan(&into_workspace(job, &job.batch), limits).is_some()
}

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    let all = 0..job.count();
    if job.task == Task::SolveFactored {
        return substitution::cuda::enqueue(&system(job.clone()), all, queue);
    }
    // A matrix that items share is factored once, ahead of them all.
    let shared = job.shared_batch();
    let factoring = into_workspace(job, shared.as_ref().unwrap_or(&job.batch));
    let fused = fused::plan(&factoring, queue.limits()).expect("`serve` has found a plan");
    // The rest covers the pivots, the order, the exponents and the summary.
    let item_bytes = job.rows * (job.rows + 3) * factoring.float.size() + 64;
    let parts = Parts::new(factoring.count(), if shared.is_some() { 0 } else { item_bytes }, WORKSPACE_CAP);
    let factors = FactorBuffers::carve(queue, job, &factoring.batch, parts.length, Maker::Fused)?;
    for items in parts.iter() {
        fused.launch_part(&factors.in_place_of_out(&factoring, items.start), items.clone(), queue)?;
        let system = system(factors.in_place_of_a(job, items.start));
        substitution::cuda::enqueue(&system, if shared.is_some() { all.clone() } else { items }, queue)?;
    }
    Ok(())
}

/// P A = L U, so A x = b is L U x = P b, and its adjoint is U* L* (P x) = b.
fn system(factored: Job) -> System {
    let Job {
        float,
        input,
        batch,
        rows: n,
        right_sides,
        adjoint,
        a,
        out,
        info,
        pivots,
        summary,
        exponents,
        ..
    } = factored;
    let pass = |unit| Some(Pass { transposed: adjoint, conjugated: adjoint, unit });
    System {
        float,
        input,
        batch,
        n,
        right_sides,
        a,
        forward: pass(!adjoint),
        backward: pass(adjoint),
        b: factored.b.expect("a solve has right-hand sides"),
        out,
        info,
        pivots,
        swaps_last: adjoint,
        summary,
        exponents,
    }
}
