//! The staged path's launches, on one part of a batch.

use std::ops::Range;

use super::blocked;
use super::flags::*;
use super::plan::{self, Plan, Stage};
use super::workspace::{FactorBuffers, Maker, Solutions};
use crate::cuda::{Queue, Reporter, WARP, mirror};
use crate::error::Result;
use crate::linalg::elimination::job::OPERANDS;
use crate::linalg::elimination::{Job, Operands, PROBES, Task};
use crate::linalg::workspace::Buffer;
use crate::tensor::{Batch, Float, Operand, View};

mirror! {
    pub struct StagedArguments(pub operands: Operands) {
        /// Of the results, where `summary` is of the matrix.
        outcome: Operand as "Operand<Summary>",
        pub work: Operand as "Operand<T>",
        probes: Operand as "Operand<T>",
        final_pivots: Operand as "Operand<int>",
        final_order: Operand as "Operand<int>",
        places: Operand as "Operand<int>",
        reporter: Reporter,
        /// The launch's first item, and its blocks for each item.
        first: usize as "i64",
        pieces: usize as "i64",
        /// Of the matrix that the kernel works through.
        pub rows: usize as "i64",
        pub columns: usize as "i64",
        flags: i32,
    }
}

/// The tensors of [`StagedArguments`] that are not a job's own.
#[derive(Clone, Copy, Default)]
struct Extra<'a> {
    outcome: Option<&'a View>,
    work: Option<&'a View>,
    probes: Option<&'a View>,
    final_pivots: Option<&'a View>,
    final_order: Option<&'a View>,
    places: Option<&'a View>,
}

/// [`UNMOVED`], where it holds.
fn unmoved(job: &Job, factors: &FactorBuffers) -> i32 {
    factors.for_blocked(job, 0).map_or(0, |_| UNMOVED)
}

/// Launches stages on a range of a job's items.
pub struct Stages<'a, 'q> {
    pub queue: &'a mut Queue<'q>,
    pub plan: &'a Plan,
    pub items: Range<usize>,
}

impl Stages<'_, '_> {
    fn arguments(&self, job: &Job, extra: Extra) -> StagedArguments {
        let Extra { outcome, work, probes, final_pivots, final_order, places } = extra;
        let (own, extra) = (
            job.views(),
            [(outcome, 0), (work, 2), (probes, 2), (final_pivots, 1), (final_order, 1), (places, 1)],
        );
        let all: [_; OPERANDS + 6] =
            std::array::from_fn(|i| own.get(i).copied().unwrap_or_else(|| extra[i - OPERANDS]));
        let (batch, [own @ .., outcome, work, probes, final_pivots, final_order, places]) =
            Batch::new(&job.batch, all);
        StagedArguments {
            operands: Operands::new(batch, own),
            outcome,
            work,
            probes,
            final_pivots,
            final_order,
            places,
            reporter: self.queue.reporter,
            first: self.items.start,
            pieces: 1,
            rows: job.rows,
            columns: job.columns,
            flags: 0,
        }
    }

    fn launch(&mut self, stage: Stage, arguments: StagedArguments) -> Result<()> {
        let blocks = self.items.len().saturating_mul(stage.pieces);
        // SAFETY: the arguments name the job's views and buffers carved for these items.
        unsafe {
            self.queue.launch(&stage.kernel, blocks, &StagedArguments { pieces: stage.pieces, ..arguments })
        }
    }

    /// Copies `job.a` to `to`, or only measures it. The norm goes to the job's summary.
    fn copy(&mut self, job: &Job, to: Option<&View>, flags: i32) -> Result<()> {
        let float = to.map_or(Ok(job.input), View::float)?;
        let mut arguments =
            StagedArguments { flags, ..self.arguments(job, Extra { work: to, ..Extra::default() }) };
        arguments.operands.out = arguments.work;
        self.launch(plan::copy(job, float), arguments)
    }

    /// How a matrix near an end of the range is scaled, as `equilibrate.cu` takes it.
    fn scaling(&self, job: &Job) -> i32 {
        match job.task {
            // It is computed in float32, whose range holds all its products.
            _ if job.float == Float::F16 && job.task != Task::Determinant => 0,
            Task::Determinant => SCALE_ROWS | SCALE_COLUMNS | EVEN_ROWS,
            Task::Invert => SCALE_ROWS | SCALE_COLUMNS,
            Task::Solve => SCALE_ROWS,
            // cuSOLVER may take a pivot's reciprocal. Scaled columns leave the pivots and L as they were.
            Task::Factor if self.plan.vendor.is_some() => SCALE_COLUMNS,
            Task::Factor | Task::SolveFactored => 0,
        }
    }

    /// Fills `factors` from the job's matrices, or judges the factors that the job was given.
    pub fn factor(&mut self, job: &Job, factors: &FactorBuffers) -> Result<()> {
        let factored = factors.in_place_of_a(job, self.items.start);
        let source = Job { summary: factored.summary.clone(), ..job.clone() };
        factors.summary.clear(self.queue, self.items.len())?;
        let given = job.task == Task::SolveFactored;
        let padded = if factors.maker == Maker::Blocked { PADDED } else { 0 };
        // A matrix that is never scaled need not be copied ahead of its first update.
        let (batch, [operand]) = Batch::new(&job.batch, [(Some(&job.a), 2)]);
        let is_direct = job.task == Task::Factor
            && factors.maker == Maker::Blocked
            && job.input == job.input.computed()
            && operand.column_stride == 1;
        let source =
            Job { columns: if is_direct { job.columns.min(blocked::COPIED) } else { job.columns }, ..source };
        self.copy(&source, (!given).then_some(&factored.a), CLEAN | padded)?;

        let probes = factors.probes.as_ref().map(|probes| probes.from(self.items.start));
        let places = factors.places.as_ref().map(|places| places.from(self.items.start));
        let extra = Extra {
            work: Some(&factored.a),
            probes: probes.as_ref(),
            places: places.as_ref(),
            ..Extra::default()
        };
        let mut arguments = self.arguments(&factored, extra);
        let scaling = self.scaling(job);
        if scaling != 0 {
            self.launch(plan::equilibrate(job), StagedArguments { flags: scaling, ..arguments })?;
        }
        if probes.is_some() {
            self.launch(plan::probe(job), arguments)?;
        }
        if let Some(vendor) = &self.plan.vendor {
            vendor.factor(self.queue, &arguments, self.items.clone())?;
        } else if let Some(matrices) = factors.for_blocked(job, self.items.len()) {
            let (first, summaries) = (self.items.start, factors.summary.from(0).address);
            let input = blocked::Input { is_read: is_direct, batch, operand, first, summaries };
            // SAFETY: the buffers were carved for these items and kernels, and the input is the job's.
            unsafe { blocked::factor(&matrices, input, self.queue)? };
        }
        if job.task == Task::Factor && scaling != 0 {
            self.launch(plan::equilibrate(job), StagedArguments { flags: RESTORE, ..arguments })?;
        }
        arguments.flags = unmoved(job, factors)
            | match job.task {
                Task::SolveFactored => GIVEN,
                Task::Factor => ROUNDED,
                _ => 0,
            };
        if job.task != Task::Determinant {
            arguments.operands.out = Operand::default();
        } else if factors.maker == Maker::Vendor {
            arguments.operands.order = Operand::default();
        }
        self.launch(plan::inspect(&factored), arguments)
    }

    /// Writes the results of `job`, whose factors are those of `factored`, and gives each item its verdict.
    pub fn conclude(
        &mut self,
        job: &Job,
        factored: &Job,
        factors: &FactorBuffers,
        solutions: &Solutions,
        probes: Option<&Buffer>,
    ) -> Result<()> {
        solutions.outcome.clear(self.queue, self.items.len())?;
        let [work, outcome] =
            [&solutions.work, &solutions.outcome].map(|buffer| buffer.from(self.items.start));
        let probes = probes.map(|probes| probes.from(self.items.start));
        let places = factors.places.as_ref().map(|places| places.from(self.items.start));
        let unmoved = unmoved(job, factors);
        let extra = Extra {
            outcome: Some(&outcome),
            work: Some(&work),
            probes: probes.as_ref(),
            final_pivots: job.pivots.as_ref(),
            final_order: job.order.as_ref(),
            places: places.as_ref(),
        };
        let mut arguments = self.arguments(factored, extra);
        if job.task == Task::Factor {
            self.copy(&Job { summary: Some(outcome.clone()), ..factored.clone() }, Some(&job.out), unmoved)?;
        } else if job.task == Task::Invert {
            // Every row is confirmed before any is written over `a`.
            let unfactored = self.arguments(&Job { a: job.a.clone(), ..factored.clone() }, extra);
            let mut inverting = self.arguments(&Job { b: Some(job.a.clone()), ..factored.clone() }, extra);
            self.solve(factored, inverting, job.rows, JUDGE | SCATTER | unmoved)?;
            self.confirm(job, unfactored)?;
            inverting.operands.a = inverting.operands.a.transposed();
            inverting.flags = SCATTER | IN_PLACE | unmoved;
            self.launch_solve(factored, inverting, job.rows)?;
        } else {
            arguments.columns = job.right_sides;
            let columns = job.right_sides + probes.as_ref().map_or(0, |_| PROBES);
            self.solve(factored, arguments, columns, JUDGE | SCATTER | unmoved)?;
        }
        self.launch(plan::finish(job, arguments.columns), arguments)
    }

    /// Solves for the probes alone, so that the items which share these factors need not.
    pub fn probe(&mut self, factored: &Job, factors: &FactorBuffers, probes: &Buffer) -> Result<()> {
        let work = Solutions::carve(self.queue, factored, self.items.len(), Some(probes))?.work.from(0);
        let extra = Extra { work: Some(&work), probes: Some(&probes.from(0)), ..Extra::default() };
        self.solve(
            factored,
            StagedArguments { columns: 0, ..self.arguments(factored, extra) },
            PROBES,
            JUDGE | unmoved(factored, factors),
        )
    }

    /// Gathers so many columns and substitutes, then takes the steps in `then`.
    fn solve(
        &mut self,
        factored: &Job,
        mut arguments: StagedArguments,
        columns: usize,
        then: i32,
    ) -> Result<()> {
        let inverts = factored.task == Task::Invert;
        let vendor = self.plan.vendor.as_ref().filter(|vendor| vendor.solves);
        if inverts || factored.adjoint {
            arguments.operands.a = arguments.operands.a.transposed();
        }
        let Some(vendor) = vendor else {
            arguments.flags = GATHER | SUBSTITUTE | then | if factored.adjoint { CONJUGATE } else { 0 };
            return self.launch_solve(factored, arguments, columns);
        };
        self.launch_solve(factored, StagedArguments { flags: GATHER, ..arguments }, columns)?;
        vendor.solve(self.queue, &arguments, self.items.clone(), columns, inverts)?;
        self.launch_solve(factored, StagedArguments { flags: then, ..arguments }, columns)
    }

    fn launch_solve(&mut self, factored: &Job, arguments: StagedArguments, columns: usize) -> Result<()> {
        let (a, limits) = (&arguments.operands.a, self.queue.limits());
        self.launch(plan::solve(factored, columns, self.plan.parts, a, arguments.flags, limits), arguments)
    }

    fn confirm(&mut self, job: &Job, mut arguments: StagedArguments) -> Result<()> {
        let Stage { kernel, pieces } = plan::confirm(job);
        (arguments.pieces, arguments.operands.batch.count) = (pieces, self.items.end);
        // SAFETY: the arguments name the job's views and buffers carved for these items, which end
        // the batch.
        unsafe { self.queue.launch(&kernel, self.items.len().div_ceil(WARP) * pieces, &arguments) }
    }
}
