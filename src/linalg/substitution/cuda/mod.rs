//! Solves a [`System`] with any number of right-hand sides: `strips.cu` where a triangle fits shared memory, and
//! `blocked.cu` beyond. Kernels that have a few right-hand sides beside a matrix use `substitute.cuh` themselves.

use std::ops::Range;

use super::{Pass, Sharing, System};
use crate::cuda::{
    Headers, Kernel, Limits, PACK_BYTES, Queue, Reporter, Source, WARP, headers, members, mirror, source,
    tuned,
};
use crate::error::Result;
use crate::linalg::registers::resident;
use crate::linalg::workspace::{Buffer, Parts};
use crate::linalg::{self, product};
use crate::tensor::{BATCHLA_DTYPE_UINT, Batch, DType, Float, Operand, View};

/// A [`Pass`] as a set of flags, which is empty where there is none.
const PASS_PRESENT: i32 = 1;
const PASS_TRANSPOSED: i32 = 2;
const PASS_CONJUGATED: i32 = 4;
const PASS_UNIT: i32 = 8;

static HEADERS: Headers = headers!(
    linalg::HEADERS,
    ["sides.cuh"],
    [mirror!(enum Pass = [PASS_TRANSPOSED, PASS_CONJUGATED, PASS_UNIT])]
);
static STRIPS: Source<SystemArguments> = source!("strips.cu", HEADERS);
static BLOCKED: Source<SystemArguments> = source!("blocked.cu", HEADERS);
static FINISH: Source<SystemArguments> = source!("finish.cu", HEADERS);

/// The size of `Summary` in `solves.cuh`.
pub const SUMMARY: DType = DType { code: BATCHLA_DTYPE_UINT, bits: 24 * 8 };
/// A batch is taken in parts that need no more workspace than this, unless one item does.
pub const WORKSPACE_CAP: usize = 512 << 20;
/// As in `triangle.cuh`.
const BAND: usize = 8;
/// A larger triangle would leave a multiprocessor with too few threads.
const TRIANGLE_BYTES: usize = 75 << 10;
/// The items that share a matrix pool their right-hand sides, if that gives each matrix this many, and the call
/// enough to repay two more launches.
const POOLED_FROM: (usize, usize) = (WARP, 1024);
/// The entries of a failed result that one warp fills.
const FILLED_BY_A_WARP: usize = 1 << 12;

mirror! {
    struct SystemArguments {
        batch: Batch,
        a: Operand as "Operand<Input>",
        b: Operand as "Operand<Stored>",
        out: Operand as "Operand<Stored>",
        info: Operand as "Operand<int>",
        pivots: Operand as "Operand<int>",
        summary: Operand as "Operand<Summary>",
        exponents: Operand as "Operand<Exponents>",
        severity: Operand as "Operand<u32>",
        reporter: Reporter,
        work: usize as "T*",
        /// The launch's matrices. Each belongs to `sharers` consecutive items, and has `pieces` strips.
        first: usize as "i64",
        end: usize as "i64",
        sharers: usize as "i64",
        pieces: usize as "i64",
        /// The strips that earlier launches have taken.
        first_block: usize as "i64",
        n: usize as "i64",
        right_sides: usize as "i64",
        forward: i32,
        backward: i32,
        swaps_last: i32,
    }
}

/// The size of `Triangles` in `triangle.cuh`, or `None` for an order that is too large for them.
pub fn triangle_bytes(float: Float, n: usize, matrices: usize) -> Option<usize> {
    let rows = n.min(1 << 10).next_multiple_of(BAND);
    let one = rows * (rows + BAND) / 2 * float.computed().size() + rows * PACK_BYTES;
    (1..=tuned("triangle_bytes", TRIANGLE_BYTES))
        .contains(&one)
        .then_some(matrices * (one + matrices / 2 * PACK_BYTES))
}

/// Whether a batch is quicker here than with each item's own copy of a matrix that it shares.
pub fn pools(sharing: &Sharing, right_sides: usize) -> bool {
    let columns = sharing.sharers().saturating_mul(right_sides);
    sharing.sharers() > 1
        && columns >= tuned("pooled_from", POOLED_FROM.0)
        && columns.saturating_mul(sharing.matrices()) >= POOLED_FROM.1
}

/// Whether a system of this order may have pivots and exponents, and is quick.
pub fn takes_strips(float: Float, n: usize, limits: Limits) -> bool {
    Strips::new(float, n, 1, limits).is_some()
}

/// The geometry of `strips.cu`.
#[derive(Clone, Copy)]
struct Strips {
    /// Of one matrix.
    threads: usize,
    /// Of one thread.
    columns: usize,
    shared_bytes: usize,
}

impl Strips {
    fn new(float: Float, n: usize, columns: usize, limits: Limits) -> Option<Self> {
        let size = float.computed().size();
        let sized = |threads: usize, columns: usize| {
            let (matrices, warps) = (WARP.div_ceil(threads), threads.div_ceil(WARP));
            let triangles = triangle_bytes(float, n, matrices)?;
            let (x, rows) = (warps * n * (WARP + 1) * columns * size, matrices * n);
            let shared_bytes = members(&[triangles, x, rows * 2 * size, rows, rows, matrices * 4]);
            // A row's number takes one byte.
            (n <= 256).then_some(Self { threads, columns, shared_bytes })
        };
        // A second column halves the reads of the triangle. Short ones need more, to keep memory busy.
        let own = if n <= BAND && columns >= 512 { 4 } else { 2 };
        let own = tuned("strip_columns", own).min(PACK_BYTES / size);
        let threads = columns.div_ceil(own).clamp(4, tuned("strip_threads", 128)).next_power_of_two();
        // Fewer warps, or fewer matrices in one warp, until enough blocks fit a multiprocessor.
        let budget = tuned("strip_bytes", if threads < WARP { 24 << 10 } else { 52 << 10 });
        let budget = budget.max(3 * triangle_bytes(float, n, 1)? * usize::from(threads > WARP));
        let toward_a_warp = std::iter::successors(Some(threads), |&threads| {
            (threads != WARP).then_some(if threads < WARP { 2 * threads } else { threads / 2 })
        });
        let fits = |strips: &Self| {
            strips.shared_bytes <= limits.shared_bytes
                && (strips.shared_bytes <= budget || strips.threads == WARP)
        };
        let candidates =
            toward_a_warp.map(|threads| (threads, own.min(columns.div_ceil(threads).next_power_of_two())));
        candidates.chain([(WARP, 1)]).filter_map(|(threads, own)| sized(threads, own)).find(fits)
    }

    fn kernel(self, float: Float, n: usize, limits: Limits) -> Kernel<SystemArguments> {
        let block = self.threads.max(WARP);
        let registers = if n <= BAND / 2 { 64 } else { float.by_computed_size([96, 168, 168]) };
        let fitting = limits.shared_bytes / self.shared_bytes;
        Kernel::new(&STRIPS, block, self.shared_bytes)
            .with("N", n)
            .with("THREADS", self.threads)
            .with("COLUMNS", self.columns)
            .with("RESIDENT", resident(block, tuned("strip_registers", registers)).min(fitting.max(1)))
    }
}

fn flags(pass: Option<Pass>) -> i32 {
    pass.map_or(0, |Pass { transposed, conjugated, unit }| {
        let flag = |is_set: bool, flag: i32| i32::from(is_set) * flag;
        PASS_PRESENT
            | flag(transposed, PASS_TRANSPOSED)
            | flag(conjugated, PASS_CONJUGATED)
            | flag(unit, PASS_UNIT)
    })
}

/// The items are counted as if the batch axes were nested as `axes` lists them.
fn arguments(system: &System, severity: &View, axes: &[usize], reporter: Reporter) -> SystemArguments {
    let tensors = [
        (Some(&system.a), 2),
        (Some(&system.b), 2),
        (Some(&system.out), 2),
        (system.info.as_ref(), 1),
        (system.pivots.as_ref(), 1),
        (system.summary.as_ref(), 0),
        (system.exponents.as_ref(), 1),
        (Some(severity), 0),
    ];
    let (batch, [a, b, out, info, pivots, summary, exponents, severity], _) =
        Batch::reordered(&system.batch, axes, tensors);
    SystemArguments {
        batch,
        a,
        b,
        out,
        info,
        pivots,
        summary,
        exponents,
        severity,
        reporter,
        work: 0,
        first: 0,
        end: 0,
        sharers: 1,
        pieces: 1,
        first_block: 0,
        n: system.n,
        right_sides: system.right_sides,
        forward: flags(system.forward),
        backward: flags(system.backward),
        swaps_last: system.swaps_last.into(),
    }
}

/// Solves for some items, which are not none. Only a whole batch has its right-hand sides pooled.
pub fn enqueue(system: &System, items: Range<usize>, queue: &mut Queue) -> Result<()> {
    let System { float, input, n, right_sides, .. } = *system;
    let typed = |kernel: Kernel<_>, input: Float| {
        kernel.with_type("Input", input.cuda_name()).with_type("Stored", float.cuda_name())
    };
    let apart = Sharing::none(&system.batch);
    let is_whole = items.len() == apart.matrices();
    let sharing = if is_whole { system.sharing() } else { apart.clone() };
    let (sharers, limits) = (sharing.sharers(), queue.limits());
    let (matrices, columns) = (items.len() / sharers, sharers * right_sides.max(1));
    queue.scoped(|queue| {
        let buffer = Buffer::carve(queue, &system.batch, items.len(), DType::I32, &[])?;
        buffer.clear(queue, items.len())?;
        let (severity, first) = (buffer.from(items.start), items.start);
        let mut pooled = arguments(system, &severity, &sharing.axes(), queue.reporter);
        (pooled.first, pooled.end, pooled.sharers) = (first, first + matrices, sharers);

        if let Some(strips) = Strips::new(float, n, columns, limits) {
            pooled.pieces = columns.div_ceil(strips.threads * strips.columns);
            let blocks = matrices.div_ceil(WARP.div_ceil(strips.threads)).saturating_mul(pooled.pieces);
            // SAFETY: the arguments name the system's views, and a buffer that was carved for these items.
            unsafe { queue.launch(&typed(strips.kernel(float, n, limits), input), blocks, &pooled)? };
        } else if n > 0 {
            let (tiling, first_pass) = (
                product::Tiling::strip(float, columns, matrices, limits),
                system.forward.or(system.backward),
            );
            let by_columns = pooled.a.runs_down_columns() != first_pass.is_some_and(|pass| pass.transposed);
            let (kernel, width) =
                (tiling.sweeping(&BLOCKED, limits).with("BY_COLUMNS", by_columns.into()), tiling.columns);
            let is_unit = first_pass.is_some_and(|pass| pass.unit);
            let kernel = typed(kernel.with("UNIT", is_unit.into()), input);
            pooled.pieces = columns.div_ceil(width);
            let strip_bytes = product::pitch(n).saturating_mul(width * float.computed().size());
            let parts = Parts::new(matrices * pooled.pieces, strip_bytes, WORKSPACE_CAP);
            pooled.work = queue.carve(parts.length, strip_bytes)?;
            for blocks in parts.iter() {
                pooled.first_block = blocks.start;
                // SAFETY: as above, and each block has a strip of `work`.
                unsafe { queue.launch(&kernel, blocks.len(), &pooled)? };
            }
        }

        let mut each = arguments(system, &severity, &apart.axes(), queue.reporter);
        (each.first, each.end) = (items.start, items.end);
        each.pieces = (n * right_sides).div_ceil(FILLED_BY_A_WARP).max(1);
        let (warps, threads) = (items.len().div_ceil(WARP) * each.pieces, 8 * WARP);
        // SAFETY: as above.
        unsafe {
            queue.launch(
                &typed(Kernel::new(&FINISH, threads, 0), float),
                warps.div_ceil(threads / WARP),
                &each,
            )
        }
    })
}
