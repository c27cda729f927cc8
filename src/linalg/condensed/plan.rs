//! The geometry of the kernels that work in the workspace alone.

use super::{Form, HEADERS, ReductionArguments, Shape, SpectrumArguments, TransformArguments};
use crate::cuda::{Kernel, Limits, PACK_BYTES, SCRATCH_BYTES, Source, WARP, members, source, tuned};
use crate::linalg::registers::{resident, words};
use crate::tensor::Float;

static TRIDIAGONALISE: Source<ReductionArguments> = source!("tridiagonalise.cu", HEADERS);
static BIDIAGONALISE: Source<ReductionArguments> = source!("bidiagonalise.cu", HEADERS);
static BISECT: Source<SpectrumArguments> = source!("bisect.cu", HEADERS);
static ITERATE: Source<SpectrumArguments> = source!("iterate.cu", HEADERS);
static TRANSFORM: Source<TransformArguments> = source!("transform.cu", HEADERS);

/// The most registers that a lane gives to one column, when a whole warp shares it.
const MOST_WORDS: usize = 64;
const FEWEST_LANES: usize = 4;
/// The size of `Sample` in `sturm.cuh`, and its `RUN`.
pub const SAMPLE_BYTES: usize = 12;
const RUN: usize = 8;

/// The entries from one column to the next.
pub fn pitch(float: Float, rows: usize) -> usize {
    rows.next_multiple_of(PACK_BYTES / float.computed().size())
}

/// How a column lies in a group of lanes.
#[derive(Clone, Copy)]
struct Column {
    lanes: usize,
    slots: usize,
}

impl Column {
    /// With as few lanes as keep each to about so many registers.
    fn new(float: Float, rows: usize, lane_words: usize) -> Option<Self> {
        let all = rows.checked_mul(words(float)).filter(|&all| all <= WARP * MOST_WORDS)?;
        let lanes = all.div_ceil(lane_words).next_power_of_two().clamp(FEWEST_LANES, WARP);
        let own = all.div_ceil(lanes).next_multiple_of(if all <= 16 * lanes { 4 } else { 8 });
        Some(Self { lanes, slots: own / words(float) })
    }

    fn rows(self) -> usize {
        self.lanes * self.slots
    }
}

/// A kernel built on `trailing.cuh`.
pub struct Reduction {
    pub kernel: Kernel<ReductionArguments>,
    /// The columns that a block has in its registers at once.
    pub groups: usize,
    /// The blocks that fit a multiprocessor.
    pub resident: usize,
}

impl Reduction {
    /// For a launch of one step, or for one that takes so many columns into shared memory.
    fn new(shape: Shape, rows: usize, columns: Option<usize>, limits: Limits) -> Option<Self> {
        let Shape { form, float, .. } = shape;
        let column = Column::new(
            float,
            rows,
            tuned(if columns.is_some() { "resident_words" } else { "step_words" }, 16),
        )?;
        let registers = match column.slots * words(float) {
            ..=8 => 80,
            9..=16 => 128,
            _ => 255,
        };
        let threads = match columns {
            // A block that has a multiprocessor to itself must fill it alone.
            Some(columns) => tuned(
                "resident_threads",
                (rows * columns * words(float) / 96).next_power_of_two().clamp(WARP, 512),
            ),
            None => tuned("step_threads", 256),
        }
        .min(65536 / registers / WARP * WARP);
        let groups = threads / column.lanes;
        let (source, lists) = match form {
            Form::Tridiagonal => (&TRIDIAGONALISE, 5),
            Form::Bidiagonal => (&BIDIAGONALISE, 5 + groups),
        };
        // Two groups of four lanes read together, and so must start in different halves of the banks.
        let half = 4 * PACK_BYTES / float.size();
        let resident_pitch = match columns {
            None => 0,
            Some(_) if column.lanes == 4 => (rows.div_ceil(half) | 1) * half,
            Some(_) => rows.next_multiple_of(8),
        };
        let entries = lists * column.rows() + resident_pitch * columns.unwrap_or(0).next_multiple_of(8);
        let shared_bytes = entries * float.size();
        let resident = resident(threads, registers).min(limits.shared_bytes / shared_bytes);
        let kernel = Kernel::new(source, threads, shared_bytes)
            .dependent()
            .with_type("Stored", float.cuda_name())
            .with_policy("ColumnLayout", [("LANES", column.lanes), ("SLOTS", column.slots)])
            .with("RESIDENT_PITCH", resident_pitch)
            .with("RESIDENT", resident);
        (resident > 0).then_some(Self { kernel, groups, resident })
    }

    pub fn stepping(shape: Shape, limits: Limits) -> Option<Self> {
        Self::new(shape, pitch(shape.float, shape.m), None, limits)
    }

    /// The first step from which the trailing matrix fits shared memory, and the kernel that goes on from there.
    pub fn last(shape: Shape, limits: Limits) -> Option<(usize, Self)> {
        let Shape { float, m, n, .. } = shape;
        let room = tuned("resident_bytes", limits.shared_bytes) / float.size();
        let steps = (0..n).step_by(8).filter(|step| (m - step).saturating_mul(n - step) <= room);
        steps
            .filter_map(|step| {
                Some((step, Self::new(shape, pitch(float, m) - step, Some(n - step), limits)?))
            })
            .next()
    }
}

/// The order of the tridiagonal matrix that bisection takes, with its padding.
pub fn order(Shape { form, n, .. }: Shape) -> usize {
    (form.sides() * n).next_multiple_of(RUN)
}

fn for_spectrum(
    kernel: Kernel<SpectrumArguments>,
    shape: Shape,
    capacity: usize,
) -> Kernel<SpectrumArguments> {
    let kernel = kernel.with_type("Stored", shape.float.real().cuda_name()).with("CAPACITY", capacity);
    kernel
        .with("IS_BIDIAGONAL", (shape.form == Form::Bidiagonal).into())
        .with("HAS_VECTORS", (shape.width > 0).into())
}

/// Orders share these kernels by powers of two.
pub fn bisect(shape: Shape) -> Kernel<SpectrumArguments> {
    let (capacity, threads) =
        (order(shape).next_power_of_two(), tuned("bisect_threads", shape.n.next_multiple_of(WARP).min(128)));
    let doubles = capacity + if shape.form == Form::Bidiagonal { 2 } else { capacity };
    let sizes = [
        doubles * size_of::<f64>(),
        capacity * shape.float.real().size(),
        threads * SAMPLE_BYTES,
        SCRATCH_BYTES,
    ];
    for_spectrum(Kernel::new(&BISECT, threads, members(&sizes)), shape, capacity)
}

pub fn iterate(shape: Shape) -> Kernel<SpectrumArguments> {
    let capacity = shape.n.next_power_of_two().max(WARP);
    let shared_bytes = capacity * (2 * shape.form.sides() + 2) * shape.float.real().size() + PACK_BYTES;
    for_spectrum(Kernel::new(&ITERATE, capacity.min(512), shared_bytes), shape, capacity)
}

/// For `width` vectors of so many rows, with the vectors of a block.
pub fn transform(shape: Shape, rows: usize, width: usize) -> Option<(Kernel<TransformArguments>, usize)> {
    let float = shape.float;
    let column = Column::new(float, rows, tuned("transform_words", 32))?;
    let column_words = column.slots * words(float);
    let held = tuned("held", if column_words > 32 { 1 } else { 2 });
    let threads =
        (column.lanes * width.div_ceil(held)).next_multiple_of(WARP).min(tuned("transform_threads", 256));
    let line_bytes = column.rows() * float.size() + PACK_BYTES;
    let batch = 1 << (tuned("batch_bytes", 34 << 10) / line_bytes).clamp(1, 16).ilog2();
    let registers = ((held + 1) * column_words + 32).min(255);
    let policy =
        [("ROW_LANES", column.lanes), ("COLUMN_LANES", threads / column.lanes), ("SLOTS", column.slots)];
    let kernel = Kernel::new(&TRANSFORM, threads, batch * line_bytes + SCRATCH_BYTES)
        .with_type("Stored", float.cuda_name())
        .with_policy("CyclicLayout", policy)
        .with("IS_BIDIAGONAL", (shape.form == Form::Bidiagonal).into())
        .with("HELD", held)
        .with("BATCH", batch)
        .with("RESIDENT", resident(threads, registers));
    Some((kernel, held * threads / column.lanes))
}
