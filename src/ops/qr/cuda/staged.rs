//! Any shape, by CAQR in the workspace.

use super::{HEADERS, Lstsq, LstsqArguments, Qr, QrArguments};
use crate::cuda::{Kernel, Queue, SCRATCH_BYTES, Source, WARP, source, tuned};
use crate::error::Result;
use crate::linalg::householder::{Caqr, Columns, Seed};
use crate::linalg::workspace::{Part, Parts, Place};
use crate::tensor::Float;

static TRIANGLE: Source<QrArguments> = source!("triangle.cu", HEADERS);
static SOLVE: Source<LstsqArguments> = source!("solve.cu", HEADERS);
static CONCLUDE: Source<LstsqArguments> = source!("conclude.cu", HEADERS);

/// A batch is taken in parts rather than with more workspace than about this.
const WORKSPACE_CAP: usize = 1 << 30;
const THREADS: usize = 256;

/// A kernel built on `staged.cuh`, and the items in its block.
struct ForEachItem<A>(Kernel<A>, usize);

impl<A> ForEachItem<A> {
    /// For items of about so many entries.
    fn new(source: &'static Source<A>, float: Float, entries: usize) -> Self {
        let threads = tuned(
            "item_threads",
            if entries <= 64 {
                4
            } else if entries < 1024 {
                WARP
            } else {
                THREADS
            },
        );
        let kernel = Kernel::new(source, THREADS, SCRATCH_BYTES).with_type("Stored", float.cuda_name());
        Self(kernel.with("LANES", threads.min(WARP)).with("WARPS", threads.div_ceil(WARP)), THREADS / threads)
    }

    /// # Safety
    /// As for [`Queue::launch`].
    unsafe fn launch(&self, queue: &mut Queue, part: Part, arguments: &A) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { queue.launch(&self.0, part.count.div_ceil(self.1), arguments) }
    }
}

/// For items that need these matrices in the workspace, beside the reflectors. Also carves those, column-major.
fn carve<const K: usize>(
    queue: &mut Queue,
    (float, count): (Float, usize),
    caqr: &Caqr,
    shapes: [(usize, usize); K],
) -> Result<(Parts, [Place; K])> {
    let size = float.computed().size();
    let entries = shapes.iter().map(|&(rows, columns)| rows.saturating_mul(columns));
    let item_bytes = entries.fold(caqr.entries() + 1, usize::saturating_add).saturating_mul(size);
    let (parts, mut places) = (Parts::new(count, item_bytes, WORKSPACE_CAP), [Place::default(); K]);
    for (place, (rows, columns)) in places.iter_mut().zip(shapes) {
        *place = Place::carve(queue, parts.length, columns, rows, size)?.transposed();
    }
    Ok((parts, places))
}

pub fn qr(job: &Qr, arguments: QrArguments, queue: &mut Queue) -> Result<()> {
    let Qr { batch, float, m, n, q_columns, r_rows, .. } = *job;
    let caqr = Caqr::new(float, (job.batch.count, m, n), q_columns > 0, queue.limits());
    // Q is formed where R was.
    let shapes = [(m, n.max(q_columns)), (m.min(n), 1)];
    let (parts, [factored, phases]) = carve(queue, (float, batch.count), &caqr, shapes)?;
    let (reflectors, failed) =
        (caqr.carve(queue, parts.length)?, queue.carve(parts.length, size_of::<i32>())?);
    let triangle = ForEachItem::new(&TRIANGLE, float, r_rows * n);
    let a = Columns { tensor: arguments.a, workspace: factored, count: n };
    let q = Columns { tensor: arguments.q, workspace: factored, count: q_columns };
    for part in parts.iter().map(|items| Part::new(batch, items)) {
        // SAFETY: each place is a checked view or was carved above, for parts of this length.
        unsafe {
            reflectors.factor(queue, part, a)?;
            triangle.launch(queue, part, &QrArguments { part, factored, phases, failed, ..arguments })?;
            if q_columns > 0 {
                reflectors.expand(
                    queue,
                    part,
                    Seed { entries: phases, is_diagonal: true, failed },
                    q,
                    float,
                )?;
            }
        }
    }
    Ok(())
}

pub fn lstsq(job: &Lstsq, arguments: LstsqArguments, queue: &mut Queue) -> Result<()> {
    let Lstsq { batch, float, m, n, k, .. } = *job;
    let (is_wide, long, order) = (m < n, m.max(n), m.min(n));
    let caqr = Caqr::new(float, (job.batch.count, long, order), k > 0, queue.limits());
    let shapes = [(long, order), (m, k), (order, k), (if is_wide { n } else { 0 }, k)];
    let (parts, [factored, reduced, solved, expanded]) = carve(queue, (float, batch.count), &caqr, shapes)?;
    let reflectors = caqr.carve(queue, parts.length)?;
    let squares = queue.carve(parts.length, order * float.real().size())?;
    let ranks = queue.carve(parts.length, size_of::<i32>())?;
    let solve = ForEachItem::new(&SOLVE, float, order * order + m * k / 8);
    let conclude = ForEachItem::new(&CONCLUDE, float, n * k + long * order / 64);
    let tall = if is_wide { arguments.a.transposed() } else { arguments.a };
    let a = Columns { tensor: tall, workspace: factored, count: order };
    let b = Columns { tensor: arguments.b, workspace: reduced, count: k };
    let x = Columns { tensor: expanded, workspace: expanded, count: k };
    for part in parts.iter().map(|items| Part::new(batch, items)) {
        let mut arguments = LstsqArguments { part, factored, reduced, solved, squares, ranks, ..arguments };
        // SAFETY: each place is a checked view or was carved above, for parts of this length.
        unsafe {
            reflectors.factor(queue, part, a)?;
            if !is_wide {
                reflectors.reduce(queue, part, b)?;
            }
            solve.launch(queue, part, &arguments)?;
            if is_wide {
                let seed = Seed { entries: solved, is_diagonal: false, failed: 0 };
                reflectors.expand(queue, part, seed, x, float.computed())?;
                arguments.solved = expanded;
            }
            conclude.launch(queue, part, &arguments)?;
        }
    }
    Ok(())
}
