//! Matrices that outgrow the registers, by way of [`condensed`].

use super::plan::typed;
use super::{EighArguments, HEADERS, WORKSPACE_CAP};
use crate::cuda::{Kernel, Limits, Queue, SCRATCH_BYTES, Source, WARP, source};
use crate::error::Result;
use crate::linalg::condensed::{self, Form, Given, Output, Shape, SignRule};
use crate::linalg::workspace::{Part, Parts, Place};
use crate::ops::eigh::{Job, Problem, Task};

static JUDGE: Source<EighArguments> = source!("judge.cu", HEADERS);

pub fn plan(Problem { task, float, n }: Problem, limits: Limits) -> Option<condensed::Plan> {
    let width = if task == Task::Values { 0 } else { n };
    let shape = Shape { form: Form::Tridiagonal, float: float.computed(), m: n, n, width };
    (n > 0).then(|| condensed::Plan::new(shape, limits))?
}

pub fn enqueue(
    job: &Job,
    plan: &condensed::Plan,
    mut arguments: EighArguments,
    queue: &mut Queue,
) -> Result<()> {
    let (Problem { task, float, n }, batch) = (job.problem, job.operands.batch);
    let parts = Parts::new(batch.count, plan.item_bytes(), WORKSPACE_CAP);
    let launches = plan.carve(queue, parts.length)?;
    (arguments.states, arguments.spectrum) = (launches.states, launches.values);
    arguments.weights = queue.carve(parts.length, n * float.computed().size())?;
    arguments.ranks = queue.carve(parts.length, n * size_of::<i32>())?;
    // An SVD has Vhᵀ = conj(V), and U = V times the eigenvalues' signs.
    let mut signs = SignRule::carve(queue, parts.length, launches.left, job.is_svd, launches.states)?;
    (signs.ranks, signs.weights) = (arguments.ranks, arguments.weights);
    let judge = typed(Kernel::new(&JUDGE, 4 * WARP, SCRATCH_BYTES), job.problem);
    let [a, vectors, left] = [arguments.a, arguments.vectors, arguments.left]
        .map(|operand| Output { place: Place::tensor(operand), float });
    let given = (if job.is_upper { Given::Upper } else { Given::Lower }, job.conjugates);

    // SAFETY: each place is a checked view or was carved above, for parts of this length.
    parts.iter().map(|items| Part::new(batch, items)).try_for_each(|part| unsafe {
        condensed::measure(queue, part, a, given, launches.matrix, launches.states)?;
        launches.decompose(queue, part.count)?;
        queue.launch(&judge, part.count, &EighArguments { first: part.first, ..arguments })?;
        match task {
            Task::Values => Ok(()),
            Task::Vectors => {
                signs.store(queue, part, Some(vectors), job.is_svd.then_some((launches.left, left)))
            }
            Task::Function => condensed::combine(
                queue,
                part,
                (launches.left, arguments.weights, None),
                false,
                vectors,
                launches.states,
            ),
        }
    })
}
