//! Which kernel multiplies matrices of some shape, and its launch. The order of a sum never depends on the
//! length of the batch.

use super::Matmul;
use crate::cuda::{Headers, Kernel, Limits, Queue, Source, WARP, headers, mirror, source, tuned};
use crate::error::Result;
use crate::linalg;
use crate::linalg::product::Tiling;
use crate::linalg::tile::tile_bytes;
use crate::tensor::{Batch, Operand};

/// An operand's form is a set of these. It lies by columns.
const FORM_TRANSPOSED: i32 = 1;
/// All items have the same matrix.
const FORM_SHARED: i32 = 2;
const FORM_ABSENT: i32 = 4;

static HEADERS: Headers = headers!(
    linalg::HEADERS,
    ["matmul.cuh"],
    [mirror!(enum Form = [FORM_TRANSPOSED, FORM_SHARED, FORM_ABSENT])]
);
static WHOLE: Source<Arguments> = source!("whole.cu", HEADERS);
static THIN: Source<Arguments> = source!("thin.cu", HEADERS);
static TILED: Source<Arguments> = source!("tiled.cu", HEADERS);

/// Matrices with no side longer than this go to shared memory whole.
const WHOLE_UP_TO: usize = 64;
/// So do those that would be tiled, up to this side and these bytes, which leave room for a second block.
const UNTILED_UP_TO: (usize, usize) = (128, 100 << 10);
/// A result with a side no longer than this, or no more entries than this, would leave most of a tile empty.
const THIN_UP_TO: (usize, usize) = (8, 512);
/// Fewer terms than this do not repay staging tiles.
const TILED_FROM_TERMS: usize = 8;

mirror! {
    struct Arguments {
        batch: Batch,
        a: Operand as "Operand<Stored>",
        b: Operand as "Operand<Stored>",
        add: Operand as "Operand<Stored>",
        out: Operand as "Operand<Stored>",
        m: i64,
        k: i64,
        n: i64,
        alpha: f64,
        alpha_imag: f64,
        conjugate_a: i32,
        conjugate_b: i32,
    }
}

/// A kernel and its blocks.
type Launch = (Kernel<Arguments>, usize);

pub fn enqueue(job: &Matmul, queue: &mut Queue) -> Result<()> {
    let Matmul { batch, a, b, out, m, k, n, .. } = *job;
    let mut arguments = Arguments {
        batch,
        a,
        b,
        add: job.add.unwrap_or_default(),
        out,
        m: m as i64,
        k: k as i64,
        n: n as i64,
        alpha: job.alpha.re,
        alpha_imag: job.alpha.im,
        conjugate_a: job.conjugate_a.into(),
        conjugate_b: job.conjugate_b.into(),
    };
    let (limits, longest) = (queue.limits(), m.max(k).max(n));
    let is_thin =
        m.min(n) <= tuned("thin_up_to", THIN_UP_TO.0) || m * n <= THIN_UP_TO.1 || k < TILED_FROM_TERMS;
    let launch = if k > 0 && longest <= tuned("whole_up_to", WHOLE_UP_TO) {
        whole(job, &mut arguments, limits.shared_bytes)
    } else if !is_thin && longest <= tuned("untiled_up_to", UNTILED_UP_TO.0) {
        whole(job, &mut arguments, limits.shared_bytes.min(UNTILED_UP_TO.1))
    } else {
        None
    };
    let (kernel, blocks) =
        launch.unwrap_or_else(|| if is_thin { thin(job, limits) } else { tiled(job, limits) });
    // SAFETY: the arguments name only the checked views.
    unsafe { queue.launch(&kernel.with_type("Stored", job.float.cuda_name()), blocks, &arguments) }
}

/// How `whole.cu` holds one operand: its `Copy`.
#[derive(Clone, Copy)]
struct Held {
    form: i32,
    lines: usize,
    length: usize,
}

impl Held {
    fn new(operand: &Operand, rows: usize, columns: usize) -> Self {
        let is_shared = operand.batch_strides.iter().all(|&stride| stride == 0);
        let form = if is_shared { FORM_SHARED } else { 0 };
        if rows > 1 && columns > 1 && operand.runs_down_columns() {
            Self { form: form | FORM_TRANSPOSED, lines: columns, length: rows }
        } else {
            Self { form, lines: rows, length: columns }
        }
    }

    /// At most, for a block of `matrices` items, with `group` threads on each.
    fn bytes(self, size: usize, matrices: usize, group: usize) -> usize {
        let elements = self.lines * self.length;
        let pads_lines = group > 1 && self.length * size >= 128 && (self.length * size).is_multiple_of(64);
        let matrices = if self.form & (FORM_SHARED | FORM_ABSENT) == 0 { matrices } else { 1 };
        tile_bytes(size, matrices, elements, if pads_lines { self.length } else { elements })
    }
}

/// The rows and columns of a result that one thread has in registers.
fn share(job: &Matmul) -> (usize, usize) {
    let Matmul { float, m, k, n, .. } = *job;
    let (rows, columns) = match m * n {
        _ if n <= 2 => ((128 / (k * float.size())).clamp(1, 4), 2),
        ..=2048 => float.by_computed_size([(4, 4), (4, 4), (4, 2)]),
        _ if n.is_multiple_of(4) => float.by_computed_size([(8, 4), (8, 4), (4, 4)]),
        _ => float.by_computed_size([(8, 8), (8, 4), (4, 4)]),
    };
    let even = |size: usize, most: usize| size.div_ceil(size.div_ceil(most));
    let (rows, columns) = (even(m, tuned("rows", rows)), even(n, tuned("columns", columns)));
    // Whole packs are worth a few idle entries.
    let packed = |size: usize, count: usize| {
        if size.is_multiple_of(4) && count > 2 { count.next_multiple_of(4) } else { count }
    };
    (packed(m, rows), packed(n, columns))
}

/// `None` where the matrices are too large. Otherwise it gives transposed operands to `arguments` as they lie.
fn whole(job: &Matmul, arguments: &mut Arguments, most_bytes: usize) -> Option<Launch> {
    let Matmul { float, m, k, n, .. } = *job;
    let absent = Held { form: FORM_ABSENT, lines: 1, length: 1 };
    let inputs = [
        Held::new(&job.a, m, k),
        Held::new(&job.b, k, n),
        job.add.map_or(absent, |add| Held::new(&add, m, n)),
    ];
    let (rows, columns) = share(job);
    let group = m.div_ceil(rows) * n.div_ceil(columns);
    let bytes = |matrices| {
        let bytes = |held: Held| held.bytes(float.size(), matrices, group);
        inputs.map(bytes).iter().sum::<usize>().max(bytes(Held { form: 0, lines: m, length: n }))
    };
    // A power of two keeps each block's first matrix aligned.
    let mut matrices = 1 << (tuned("threads", 128) / group).max(1).ilog2();
    while matrices > 1 && bytes(matrices) > tuned("block_bytes", 24 << 10) {
        matrices /= 2;
    }
    if bytes(matrices) > most_bytes {
        return None;
    }
    for (operand, held) in [&mut arguments.a, &mut arguments.b, &mut arguments.add].into_iter().zip(inputs) {
        if held.form & FORM_TRANSPOSED != 0 {
            *operand = operand.transposed();
        }
    }
    let threads = (matrices * group).next_multiple_of(WARP);
    // Room for the sums, the factors of a step, and the addresses.
    let registers = (rows * columns + 4 * (rows + columns)) * float.computed().size() / 4 + 16;
    let resident =
        ((64 << 10) / (threads * registers.next_multiple_of(8))).clamp(1, (1024 / threads).clamp(1, 16));
    let [a, b, add] = inputs.map(|held| held.form as usize);
    let constants = [
        ("M", m),
        ("K", k),
        ("N", n),
        ("MATRICES", matrices),
        ("ROWS", rows),
        ("COLUMNS", columns),
        ("RESIDENT", tuned("resident", resident.min(((228 << 10) / bytes(matrices)).max(1)))),
        ("A_FORM", a),
        ("B_FORM", b),
        ("ADD_FORM", add),
    ];
    let kernel = Kernel::new(&WHOLE, threads, bytes(matrices));
    let kernel = constants.into_iter().fold(kernel, |kernel, (name, value)| kernel.with(name, value));
    Some((kernel, job.batch.count.div_ceil(matrices)))
}

fn thin(job: &Matmul, limits: Limits) -> Launch {
    const THREADS: usize = 256;
    let Matmul { float, m, k, n, .. } = *job;
    // Lanes that share a sum read along it, which suits only some layouts of the larger factor.
    let lies_across = if m >= n { job.a.runs_down_columns() } else { !job.b.runs_down_columns() };
    let lanes = match k {
        ..32 => 1,
        _ if lies_across && m.max(n) > WHOLE_UP_TO => 4,
        32..256 => 8,
        256..4096 => WARP,
        _ => THREADS,
    };
    let lanes = tuned("lanes", lanes);
    let groups = |(rows, columns)| job.batch.count * m.div_ceil(rows) * n.div_ceil(columns);
    let mut share = (m.min(4), n.min(float.by_computed_size([4, 4, 2])));
    // A few long sums get a block each, which leaves their order as it is.
    if lanes == THREADS && groups(share) < limits.multiprocessors / 4 {
        share = (1, 1);
    }
    let ((rows, columns), groups) = (share, groups(share));
    let kernel = Kernel::new(&THIN, THREADS, THREADS / WARP * rows * columns * float.computed().size());
    (
        kernel.with("ROWS", rows).with("COLUMNS", columns).with("LANES", lanes),
        groups.div_ceil(THREADS / lanes),
    )
}

fn tiled(job: &Matmul, limits: Limits) -> Launch {
    let blocks =
        |tiling: Tiling| job.batch.count * job.m.div_ceil(tiling.rows) * job.n.div_ceil(tiling.columns);
    let square = Tiling::square(job.float);
    let tiling = if blocks(square) > limits.multiprocessors { square } else { Tiling::small(job.float) };
    let kernel = tiling
        .kernel(&TILED, tiling.result_bytes(), limits)
        .with("A_BY_COLUMNS", job.a.runs_down_columns().into())
        .with("B_BY_COLUMNS", job.b.runs_down_columns().into());
    (kernel, blocks(tiling))
}
