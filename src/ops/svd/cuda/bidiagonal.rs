//! The route with no sweeps, by way of [`condensed`]. A tall X is Q R first, and then R takes its place.

use super::{HEADERS, Job, Problem, Task, WORKSPACE_CAP};
use crate::cuda::{Kernel, Limits, Queue, Reporter, SCRATCH_BYTES, Source, WARP, mirror, source, tuned};
use crate::error::Result;
use crate::linalg::condensed::{self, Columns, Form, Given, Launches, NewtonSchulz, Output, Shape, SignRule};
use crate::linalg::householder::{self, Caqr, Reflectors, Seed};
use crate::linalg::workspace::{Part, Parts, Place};
use crate::tensor::Operand;

static JUDGE: Source<Arguments> = source!("judge.cu", HEADERS);

/// Beyond this many rows for each column, a QR first costs less than it saves.
const DIRECT_ROWS: usize = 2;
/// From so many columns, matrix products find a polar factor sooner than the SVD does.
const NEWTON_SCHULZ_FROM: usize = 129;

mirror! {
    struct Arguments {
        part: Part,
        values: Place as "Place<Value>",
        info: Operand as "Operand<int>",
        reporter: Reporter,
        rtol: f64,
        rtols: Operand as "Operand<Real>",
        states: usize as "State*",
        spectrum: usize as "const Real*",
        weights: usize as "T*",
        task: i32,
        n: i32,
    }
}

pub struct Bidiagonal {
    core: condensed::Plan,
    qr: Option<Caqr>,
}

impl Bidiagonal {
    pub fn new(problem: Problem, count: usize, limits: Limits) -> Option<Self> {
        let (Problem { task, m, n, .. }, float) = (problem, problem.float.computed());
        let core = |m, width| {
            let width = if task == Task::Values { 0 } else { width };
            condensed::Plan::new(Shape { form: Form::Bidiagonal, float, m, n, width }, limits)
        };
        match (m <= tuned("direct_ratio", DIRECT_ROWS) * n).then(|| core(m, problem.width())).flatten() {
            Some(core) => Some(Self { core, qr: None }),
            None => Some(Self {
                core: core(n, n)?,
                qr: Some(Caqr::new(float, (count, m, n), task != Task::Values, limits)),
            }),
        }
    }
}

/// A tall matrix's QR, with its workspace. L is formed where X was.
struct Tall {
    reflectors: Reflectors,
    x: Columns,
    left: Columns,
}

impl Tall {
    fn columns(of: Columns, count: usize) -> householder::Columns {
        householder::Columns { tensor: of.place(), workspace: of.place(), count }
    }

    /// Leaves Q times the core's left vectors in `left`, and for a full factor then the rest of Q. `ones` has n of
    /// those for each item.
    ///
    /// # Safety
    /// All was carved for such a part.
    unsafe fn expand(
        &self,
        queue: &mut Queue,
        part: Part,
        problem: Problem,
        core: &Launches,
        ones: usize,
    ) -> Result<()> {
        let Problem { task, float, m, n, .. } = problem;
        let whole = (task == Task::Full).then(|| (Place::workspace(ones, 1, n), true, m));
        whole.into_iter().chain([(core.left.place(), false, n)]).try_for_each(
            |(entries, is_diagonal, count)| {
                let seed = Seed { entries, is_diagonal, failed: 0 };
                // SAFETY: passed on from the caller.
                unsafe {
                    self.reflectors.expand(
                        queue,
                        part,
                        seed,
                        Self::columns(self.left, count),
                        float.computed(),
                    )
                }
            },
        )
    }
}

pub fn enqueue(job: &Job, Bidiagonal { core, qr }: &Bidiagonal, queue: &mut Queue) -> Result<()> {
    let Job { problem, operands, rtol, .. } = *job;
    let (Problem { task, float, m, n, transposed }, computed) = (problem, problem.float.computed());
    let tall_entries = qr.map_or(0, |qr| qr.entries().saturating_add(m.saturating_mul(problem.width())));
    let iterates = task == Task::Polar && n >= tuned("newton_schulz_from", NEWTON_SCHULZ_FROM);
    let spare_entries = if iterates { n * if qr.is_some() { n } else { m } } else { 0 };
    let item_bytes = tall_entries
        .saturating_add(spare_entries)
        .saturating_mul(computed.size())
        .saturating_add(core.item_bytes());
    let parts = Parts::new(operands.batch.count, item_bytes, WORKSPACE_CAP);
    let core = core.carve(queue, parts.length)?;
    let iteration = iterates.then(|| NewtonSchulz::carve(queue, parts.length, &core)).transpose()?;
    let carve_tall = |qr: Caqr| -> Result<Tall> {
        let left = Columns::carve(queue, parts.length, computed, m, problem.width())?;
        if task == Task::Full {
            // SAFETY: it has just been carved.
            unsafe { left.pad(queue, parts.length)? };
        }
        Ok(Tall { reflectors: qr.carve(queue, parts.length)?, x: left.first(n), left })
    };
    let tall = qr.map(carve_tall).transpose()?;
    let (left, states) = (tall.as_ref().map_or(core.left, |tall| tall.left), core.states);
    let weights = queue.carve(parts.length, n * computed.size())?;
    let arguments = Arguments {
        part: Part::whole(operands.batch),
        values: Place::tensor(operands.values),
        info: operands.info,
        reporter: queue.reporter,
        rtol,
        rtols: operands.rtols,
        states,
        spectrum: core.values,
        weights,
        task: task as i32,
        n: n as i32,
    };
    let judge = Kernel::new(&JUDGE, 2 * WARP, SCRATCH_BYTES).with_type("Stored", float.cuda_name());
    let output = |operand| Output { place: Place::tensor(operand), float };
    // The sign rule applies to the rows of Vh.
    let mut sides = [
        (core.right, (!job.lacks_right).then(|| output(operands.right))),
        (left, (!job.lacks_left).then(|| output(operands.left))),
    ];
    if transposed {
        sides.reverse();
    }
    let [(leading, to_leading), (following, to_following)] = sides;
    let signs = SignRule::carve(queue, parts.length, leading, false, states)?;

    // SAFETY: each place is a checked view or was carved above, for parts of this length.
    parts.iter().map(|items| Part::new(operands.batch, items)).try_for_each(|part| unsafe {
        let x = tall.as_ref().map_or(core.matrix, |tall| tall.x);
        condensed::measure(queue, part, output(operands.x), (Given::Whole, false), x, states)?;
        if let Some(tall) = &tall {
            tall.reflectors.factor(queue, part, Tall::columns(x, n))?;
            condensed::load(queue, part, x, core.matrix)?;
        }
        iteration.iter().try_for_each(|iteration| iteration.iterate(queue, part, &core))?;
        core.decompose(queue, part.count)?;
        queue.launch(&judge, part.count, &Arguments { part, ..arguments })?;
        if task == Task::Values {
            return Ok(());
        }
        tall.iter().try_for_each(|tall| tall.expand(queue, part, problem, &core, weights))?;
        if task.gives_factors() {
            return signs.store(queue, part, to_leading, to_following.map(|to| (following, to)));
        }
        condensed::combine(
            queue,
            part,
            (left, weights, Some(core.right)),
            task == Task::Pinv,
            output(operands.left),
            states,
        )
    })
}
