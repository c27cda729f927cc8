//! Any size, by way of the workspace: copy, factor, inspect, solve, finish.
//!
//! The matrices are copied in the type that is computed in, column-major, and factored there, by our blocked
//! kernels or by cuSOLVER. Everything that judges a matrix is ours either way, and reads the factors and the
//! results themselves, so the vendor's `info` is never needed and nothing can overwrite a verdict.

mod plan;
mod vendor;

use std::ops::Range;

use self::plan::{PANEL, Plan, Stage};
use super::{Job, Operands, Task, fused};
use crate::cuda::{Queue, Reporter};
use crate::error::Result;
use crate::tensor::{BATCHLA_DTYPE_UINT, Batch, DType, Memory, Operand, Shape, View};

// Mirror `Flag` in `staged.cuh`.
const CLEAN: i32 = 1;
const SCALE_ROWS: i32 = 2;
const GIVEN: i32 = 4;
const GATHER: i32 = 8;
const SUBSTITUTE: i32 = 16;
const SCATTER: i32 = 32;
const CONJUGATE: i32 = 64;

/// The size of `Summary` in `lu.cuh`.
const SUMMARY: DType = DType { code: BATCHLA_DTYPE_UINT, bits: 24 * 8 };

/// Mirrors `Arguments` in `staged.cuh`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Arguments {
    operands: Operands,
    outcome: Operand,
    work: Operand,
    final_pivots: Operand,
    final_order: Operand,
    reporter: Reporter,
    first: usize,
    pieces: usize,
    rows: usize,
    columns: usize,
    step: i32,
    flags: i32,
}

/// Room in the workspace for some consecutive items of a batch.
struct Buffer {
    view: View,
    item_bytes: usize,
}

impl Buffer {
    /// `item` gives the sizes and strides of one item's axes, which leave no gaps.
    fn carve(
        queue: &mut Queue,
        batch: &[usize],
        capacity: usize,
        dtype: DType,
        item: &[(usize, usize)],
    ) -> Result<Self> {
        let elements: usize = item.iter().map(|&(n, _)| n).product();
        let outer = (0..batch.len())
            .map(|axis| batch[axis + 1..].iter().fold(elements, |all, &n| all.saturating_mul(n)));
        let axes = batch.iter().copied().zip(outer).chain(item.iter().copied());
        let (shape, strides): (Vec<_>, Vec<_>) = axes.map(|(n, stride)| (n as i64, stride as i64)).unzip();
        let view = View::new("the workspace", 0, Memory::Pinned, dtype, &shape, Some(&strides))?;
        let item_bytes = elements * dtype.size();
        Ok(Self { view: View { address: queue.carve(capacity, item_bytes)?, ..view }, item_bytes })
    }

    /// A view of the whole batch, in which item `first` lies at the buffer's start.
    fn from(&self, first: usize) -> View {
        View { address: self.view.address.wrapping_sub(first * self.item_bytes), ..self.view.clone() }
    }

    fn clear(&self, queue: &mut Queue, count: usize) -> Result<()> {
        queue.fill(self.view.address, 0, count * self.item_bytes)
    }
}

/// The factors of some matrices, and the verdict on them. The caller's own factors need no `packed`.
struct Factors {
    packed: Option<(Buffer, Buffer)>,
    order: Buffer,
    summary: Buffer,
}

impl Factors {
    fn carve(
        queue: &mut Queue,
        job: &Job,
        batch: &[usize],
        capacity: usize,
        row_major: bool,
    ) -> Result<Self> {
        let (m, n) = (job.rows, job.columns);
        let mut carve = |dtype, item: &[(usize, usize)]| Buffer::carve(queue, batch, capacity, dtype, item);
        let layout = if row_major { [(m, n), (n, 1)] } else { [(m, 1), (n, m)] };
        let packed = match job.task {
            Task::SolveFactored => None,
            _ => Some((carve(job.float.computed().dtype(), &layout)?, carve(DType::I32, &[(m.min(n), 1)])?)),
        };
        Ok(Self { packed, order: carve(DType::I32, &[(m, 1)])?, summary: carve(SUMMARY, &[])? })
    }

    /// `job` with these factors in place of its matrices.
    fn in_place_of_a(&self, job: &Job, first: usize) -> Job {
        let mut job = Job {
            order: Some(self.order.from(first)),
            summary: Some(self.summary.from(first)),
            ..job.clone()
        };
        if let Some((lu, pivots)) = &self.packed {
            (job.a, job.pivots, job.input) = (lu.from(first), Some(pivots.from(first)), job.float.computed());
        }
        job
    }
}

/// Launches stages on a range of a job's items.
struct Stages<'a, 'q> {
    queue: &'a mut Queue<'q>,
    plan: &'a Plan,
    items: Range<usize>,
}

impl Stages<'_, '_> {
    /// `extra` is the outcome, the work matrix, and the final pivots and order.
    fn arguments(&self, job: &Job, extra: [Option<&View>; 4]) -> Arguments {
        let (own, ranks) = (job.views(), [0, 2, 1, 1]);
        let all: [_; 12] =
            std::array::from_fn(|i| own.get(i).copied().unwrap_or_else(|| (extra[i - 8], ranks[i - 8])));
        let (batch, [own @ .., outcome, work, final_pivots, final_order]) = Batch::new(&job.batch, all);
        Arguments {
            operands: Operands::new(batch, own),
            outcome,
            work,
            final_pivots,
            final_order,
            reporter: self.queue.reporter,
            first: self.items.start,
            pieces: 1,
            rows: job.rows,
            columns: job.columns,
            step: 0,
            flags: 0,
        }
    }

    fn launch(&mut self, stage: Stage, arguments: Arguments) -> Result<()> {
        let blocks = self.items.len().saturating_mul(stage.pieces);
        self.queue.launch(&stage.kernel, blocks, &Arguments { pieces: stage.pieces, ..arguments })
    }

    /// Copies `job.a` to `to`, or only measures it. The norm goes to the job's summary.
    fn copy(&mut self, job: &Job, to: Option<&View>, flags: i32) -> Result<()> {
        let float = to.map_or(Ok(job.input), View::float)?;
        let mut arguments = Arguments { flags, ..self.arguments(job, [None, to, None, None]) };
        arguments.operands.out = arguments.work;
        self.launch(plan::copy(job, float), arguments)
    }

    /// Fills `factors` from the job's matrices, or judges the factors that the job was given.
    fn factor(&mut self, job: &Job, factors: &Factors) -> Result<()> {
        let factored = factors.in_place_of_a(job, self.items.start);
        let source = Job { summary: factored.summary.clone(), ..job.clone() };
        factors.summary.clear(self.queue, self.items.len())?;
        let given = job.task == Task::SolveFactored;
        let flags = if job.task == Task::Determinant { CLEAN | SCALE_ROWS } else { CLEAN };
        self.copy(&source, (!given).then_some(&factored.a), flags)?;

        let mut arguments = self.arguments(&factored, [None, Some(&factored.a), None, None]);
        if let Some(vendor) = &self.plan.vendor {
            vendor.factor(self.queue, &arguments, self.items.clone())?;
        } else if !given {
            for step in (0..job.rows.min(job.columns)).step_by(PANEL) {
                arguments.step = step as i32;
                self.launch(plan::panel(job, step, self.queue.limits()), arguments)?;
                self.launch(plan::update(job), arguments)?;
            }
        }
        arguments.flags = if given { GIVEN } else { 0 };
        if job.task == Task::Determinant {
            arguments.operands.order.address = 0;
        } else {
            arguments.operands.out.address = 0;
        }
        self.launch(plan::inspect(&factored), arguments)
    }

    /// Writes the results of `job`, whose factors are those of `factored`, and gives each item its verdict.
    fn conclude(&mut self, job: &Job, factored: &Job, work: &Buffer, outcome: &Buffer) -> Result<()> {
        outcome.clear(self.queue, self.items.len())?;
        let (work, outcome) = (work.from(self.items.start), outcome.from(self.items.start));
        let extra = [Some(&outcome), Some(&work), job.pivots.as_ref(), job.order.as_ref()];
        let mut arguments = self.arguments(factored, extra);
        if job.task == Task::Factor {
            self.copy(&Job { summary: Some(outcome), ..factored.clone() }, Some(&job.out), 0)?;
        } else {
            arguments.columns = job.right_sides;
            self.solve(factored, arguments)?;
        }
        self.launch(plan::finish(job, arguments.columns), arguments)
    }

    fn solve(&mut self, factored: &Job, mut arguments: Arguments) -> Result<()> {
        let inverts = factored.task == Task::Invert;
        let vendor = self.plan.vendor.as_ref().filter(|vendor| vendor.solves);
        let stage = || plan::solve(factored, inverts || factored.adjoint, vendor.is_some());
        if inverts {
            arguments.operands.out = arguments.operands.out.transposed();
        }
        if let Some(vendor) = vendor {
            self.launch(stage(), Arguments { flags: GATHER, ..arguments })?;
            vendor.solve(self.queue, &arguments, self.items.clone(), inverts)?;
            return self.launch(stage(), Arguments { flags: SCATTER, ..arguments });
        }
        if inverts || factored.adjoint {
            arguments.operands.a = arguments.operands.a.transposed();
        }
        arguments.flags = GATHER | SUBSTITUTE | SCATTER | if factored.adjoint { CONJUGATE } else { 0 };
        self.launch(stage(), arguments)
    }
}

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    let shared = job.shared_batch();
    let plan = &Plan::new(job, shared.as_ref(), queue)?;
    let factors = match &shared {
        Some(batch) => factor_once(job, batch, plan, queue)?,
        None => Factors::carve(queue, job, &job.batch, plan.part, false)?,
    };
    if shared.is_some() {
        let factored = Job { task: Task::SolveFactored, ..factors.in_place_of_a(job, 0) };
        if let Some(fused) = fused::plan(&factored, queue.limits()) {
            return fused.launch(&factored, queue);
        }
    }
    let (n, k) = (job.rows, job.right_sides);
    let work = Buffer::carve(queue, &job.batch, plan.part, job.float.computed().dtype(), &[(n, 1), (k, n)])?;
    let outcome = Buffer::carve(queue, &job.batch, plan.part, SUMMARY, &[])?;
    for first in (0..job.count()).step_by(plan.part) {
        let mut stages = Stages { queue, plan, items: first..job.count().min(first + plan.part) };
        if shared.is_none() {
            stages.factor(job, &factors)?;
        }
        if job.task != Task::Determinant {
            let factored = factors.in_place_of_a(job, if shared.is_some() { 0 } else { first });
            stages.conclude(job, &factored, &work, &outcome)?;
        }
    }
    Ok(())
}

/// Factors each distinct matrix of a solve; `batch` is their shape.
fn factor_once(job: &Job, batch: &Shape, plan: &Plan, queue: &mut Queue) -> Result<Factors> {
    let distinct = Job { task: Task::Factor, batch: batch.clone(), right_sides: 0, ..job.clone() };
    let into_workspace = Job { float: job.float.computed(), ..distinct.clone() };
    let fused = fused::plan(&into_workspace, queue.limits());
    let factors = Factors::carve(queue, job, batch, distinct.count(), fused.is_some())?;
    if let Some(fused) = fused {
        let Job { a: out, pivots, order, summary, .. } = factors.in_place_of_a(job, 0);
        fused.launch(&Job { out, pivots, order, summary, ..into_workspace }, queue)?;
    } else {
        Stages { queue, plan, items: 0..distinct.count() }.factor(&distinct, &factors)?;
    }
    Ok(factors)
}
