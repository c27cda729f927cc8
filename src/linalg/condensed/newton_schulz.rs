//! Polar factors by matrix products alone. The steps are counted on the device, and a matrix that does not converge
//! is left as it was, for [`Launches::decompose`].

use super::{Columns, Launches};
use crate::cuda::{Headers, Kernel, Queue, Source, WARP, headers, mirror, source};
use crate::error::Result;
use crate::linalg::product::Tiling;
use crate::linalg::workspace::{Part, Place};

static HEADERS: Headers = headers!(super::HEADERS, ["newton_schulz.cuh"]);
static PRODUCT: Source<NewtonSchulzArguments> = source!("polar_product.cu", HEADERS);
static SCALE: Source<NewtonSchulzArguments> = source!("polar_scale.cu", HEADERS);
static RESULT: Source<NewtonSchulzArguments> = source!("polar_result.cu", HEADERS);

/// More would cost as much as the SVD.
const MOST_STEPS: usize = 12;
/// The size of `Progress`.
const PROGRESS_BYTES: usize = 16;
const SCALE_WARPS: usize = 32;

mirror! {
    struct NewtonSchulzArguments {
        part: Part,
        x: Place as "Place<T>",
        next: Place as "Place<T>",
        gram: Place as "Place<T>",
        progress: usize as "Progress*",
        states: usize as "State*",
        values: usize as "Real*",
        m: usize as "i64",
        n: usize as "i64",
        step: usize as "i64",
    }
}

/// The workspace that the iteration needs beside that of the decomposition.
pub struct NewtonSchulz {
    spare: Columns,
    progress: usize,
}

impl NewtonSchulz {
    /// For parts of up to `count` items.
    pub fn carve(queue: &mut Queue, count: usize, core: &Launches) -> Result<Self> {
        let Columns { float, rows, columns, .. } = core.matrix;
        Ok(Self {
            spare: Columns::carve(queue, count, float, rows, columns)?,
            progress: queue.carve(count, PROGRESS_BYTES)?,
        })
    }

    /// Leaves each polar factor that it finds as the left vectors of an SVD, which `core` then leaves alone.
    ///
    /// # Safety
    /// As for [`Launches::decompose`], which has vectors on both sides.
    pub unsafe fn iterate(&self, queue: &mut Queue, part: Part, core: &Launches) -> Result<()> {
        let Columns { float, rows: m, columns: n, .. } = core.matrix;
        let tiling = Tiling::square(float);
        let typed = |kernel: Kernel<_>| kernel.with_type("Stored", float.cuda_name());
        let product = |is_gram: bool, rows: usize| {
            let kernel = tiling.kernel(&PRODUCT, 0, queue.limits()).with("IS_GRAM", is_gram.into());
            (typed(kernel), rows.div_ceil(tiling.rows) * n.div_ceil(tiling.columns))
        };
        let scale = typed(Kernel::new(&SCALE, SCALE_WARPS * WARP, SCALE_WARPS * 3 * size_of::<f64>()));
        let stages = [product(true, n), (scale, 1), product(false, m)];
        let arguments = |step: usize, x: Columns, next: Columns| NewtonSchulzArguments {
            part,
            x: x.place(),
            next: next.place(),
            gram: core.right.place(),
            progress: self.progress,
            states: core.states,
            values: core.values,
            m,
            n,
            step,
        };
        let mut x = core.matrix;
        // SAFETY: every array was carved for these items.
        unsafe {
            for (step, next) in (0..MOST_STEPS).zip([self.spare, core.left].into_iter().cycle()) {
                for (kernel, blocks) in &stages {
                    queue.launch(kernel, part.count * blocks, &arguments(step, x, next))?;
                }
                x = next;
            }
            queue.launch(
                &typed(Kernel::new(&RESULT, 4 * WARP, 0)),
                part.count * n,
                &arguments(MOST_STEPS, self.spare, core.left),
            )
        }
    }
}
