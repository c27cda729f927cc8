//! Which kernels take a job. A matrix that fits shared memory, with a few right-hand sides, takes one fused kernel.
//! Otherwise the factors go to the workspace, and the solves to [`substitution`].

mod fused;

use std::ops::Range;

use super::{Job, Task};
use crate::cuda::{Headers, Kernel, Queue, Reporter, Source, WARP, headers, mirror, source, tuned};
use crate::error::Result;
use crate::linalg;
use crate::linalg::product::{self, Tiling};
use crate::linalg::substitution::cuda::{SUMMARY, WORKSPACE_CAP};
use crate::linalg::substitution::{self, Pass, System};
use crate::linalg::workspace::{Buffer, Parts};
use crate::tensor::{Batch, Operand, View};

static HEADERS: Headers = headers!(linalg::HEADERS, ["factor.cuh", "fused.cuh"], [Task::MIRROR]);
static PANEL: Source<CholeskyArguments> = source!("panel.cu", HEADERS);
static FINISH: Source<CholeskyArguments> = source!("finish.cu", HEADERS);

mirror! {
    struct CholeskyArguments {
        /// It ends with the launch's last item.
        batch: Batch,
        a: Operand as "Operand<Input>",
        b: Operand as "Operand<Stored>",
        out: Operand as "Operand<Stored>",
        info: Operand as "Operand<int>",
        work: Operand as "Operand<T>",
        summary: Operand as "Operand<Summary>",
        reporter: Reporter,
        /// The launch's first item, and its blocks for each item.
        first: usize as "i64",
        pieces: usize as "i64",
        n: usize as "i64",
        right_sides: usize as "i64",
        /// A panel's first column.
        step: i32,
        is_below: i32,
        is_early: i32,
        conjugates: i32,
        is_unit: i32,
    }
}

/// Factors in the workspace, and the verdicts on them.
struct Factors {
    l: View,
    summary: View,
}

impl CholeskyArguments {
    fn new(job: &Job, factors: Option<&Factors>, items: &Range<usize>, queue: &Queue) -> Self {
        let ([a, b, out, info], work) = (job.views(), factors.map(|factors| &factors.l));
        let tensors = [a, b, out, info, (work, 2), (factors.map(|factors| &factors.summary), 0)];
        let (mut batch, [a, b, out, info, work, summary]) = Batch::new(&job.batch, tensors);
        batch.count = items.end;
        Self {
            batch,
            a,
            b,
            out,
            info,
            work,
            summary,
            reporter: queue.reporter,
            first: items.start,
            pieces: 1,
            n: job.n,
            right_sides: job.right_sides,
            step: 0,
            is_below: 0,
            is_early: 0,
            conjugates: job.conjugates.into(),
            is_unit: job.is_unit.into(),
        }
    }
}

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    let (all, sharing) = (0..job.count(), job.sharing());
    if all.is_empty() {
        return Ok(());
    }
    let pools = substitution::cuda::pools(&sharing, job.right_sides);
    if let Some(plan) = fused::plan(job, queue.limits()).filter(|_| !pools) {
        return plan.launch(CholeskyArguments::new(job, None, &all, queue), queue);
    }
    if !job.task.factors() {
        return substitution::cuda::enqueue(&system(job, None), all, queue);
    }

    // A matrix that the items of a solve share is factored once, ahead of them all.
    let is_shared = job.task == Task::Solve && sharing.sharers() > 1;
    let batch = if is_shared { sharing.distinct() } else { job.batch.clone() };
    let (n, computed) = (job.n, job.float.computed());
    let is_fused = fused::plan(&job.factoring(&batch, job.a.clone()), queue.limits()).is_some();
    let pitch = if is_fused { n } else { product::pitch(n) };
    let item_bytes = (n * pitch).saturating_mul(computed.size()).saturating_add(SUMMARY.size());
    let parts = Parts::new(batch.iter().product(), if is_shared { 0 } else { item_bytes }, WORKSPACE_CAP);
    let l = Buffer::carve(queue, &batch, parts.length, computed.dtype(), &[(n, pitch), (pitch, 1)])?;
    let summary = Buffer::carve(queue, &batch, parts.length, SUMMARY, &[])?;
    for items in parts.iter() {
        let factors = Factors { l: l.from(items.start), summary: summary.from(items.start) };
        let into_workspace = job.factoring(&batch, factors.l.clone());
        let arguments = CholeskyArguments::new(&into_workspace, Some(&factors), &items, queue);
        if let Some(plan) = fused::plan(&into_workspace, queue.limits()) {
            plan.launch(arguments, queue)?;
        } else {
            summary.clear(queue, items.len())?;
            factor_by_panels(job, arguments, queue)?;
        }
        if job.task == Task::Factor {
            let arguments = CholeskyArguments::new(job, Some(&factors), &items, queue);
            let kernel = typed(Kernel::new(&FINISH, 8 * WARP, 0), job);
            launch(&kernel, n.div_ceil(WARP).max(1), arguments, queue)?;
        } else {
            let items = if is_shared { all.clone() } else { items };
            substitution::cuda::enqueue(&system(job, Some(factors)), items, queue)?;
        }
    }
    Ok(())
}

fn typed(kernel: Kernel<CholeskyArguments>, job: &Job) -> Kernel<CholeskyArguments> {
    kernel.with_type("Input", job.input.cuda_name()).with_type("Stored", job.float.cuda_name())
}

/// With so many blocks for each item.
fn launch(
    kernel: &Kernel<CholeskyArguments>,
    pieces: usize,
    arguments: CholeskyArguments,
    queue: &mut Queue,
) -> Result<()> {
    let blocks = (arguments.batch.count - arguments.first).saturating_mul(pieces);
    // SAFETY: the arguments name the job's views, and buffers that were carved for these items.
    unsafe { queue.launch(kernel, blocks, &CholeskyArguments { pieces, ..arguments }) }
}

fn factor_by_panels(job: &Job, arguments: CholeskyArguments, queue: &mut Queue) -> Result<()> {
    let (limits, count) = (queue.limits(), arguments.batch.count - arguments.first);
    let tiling = Tiling::cholesky(job.float, limits);
    let kernel = typed(tiling.kernel(&PANEL, tiling.result_bytes() + tiling.diagonal_bytes(), limits), job)
        .dependent();
    for step in (0..job.n).step_by(tiling.rows) {
        let below = (job.n - step).saturating_sub(tiling.rows).div_ceil(tiling.columns);
        // With multiprocessors to spare, the tiles below take their products beside the one on the diagonal.
        let is_early = step > 0 && count * (1 + below) <= tuned("early_blocks", 3) * limits.multiprocessors;
        let arguments = CholeskyArguments { step: step as i32, is_early: is_early.into(), ..arguments };
        launch(&kernel, if is_early { 1 + below } else { 1 }, arguments, queue)?;
        launch(&kernel, below, CholeskyArguments { is_below: 1, ..arguments }, queue)?;
    }
    Ok(())
}

/// A solve's substitutions, with these factors or else with `a`.
fn system(job: &Job, factors: Option<Factors>) -> System {
    let pass = |is_adjoint| Pass {
        transposed: is_adjoint,
        conjugated: job.conjugates != is_adjoint,
        unit: job.is_unit,
    };
    let (a, input, summary) = match factors {
        Some(Factors { l, summary }) => (l, job.float.computed(), Some(summary)),
        None => (job.a.clone(), job.input, None),
    };
    System {
        float: job.float,
        input,
        batch: job.batch.clone(),
        n: job.n,
        right_sides: job.right_sides,
        a,
        forward: job.forward.then(|| pass(false)),
        backward: job.backward.then(|| pass(true)),
        b: job.b.clone().expect("a solve has right-hand sides"),
        out: job.out.clone(),
        info: job.info.clone(),
        pivots: None,
        swaps_last: false,
        summary,
        exponents: None,
    }
}
