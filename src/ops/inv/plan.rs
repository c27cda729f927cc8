//! Which kernel inverts matrices of some order, and with what geometry.

use crate::cuda::{Kernel, Layout, Limits, Source, members, source, tile_bytes};
use crate::tensor::Float;

static THREAD: Source = source!("thread.cu", "inverse.cuh");
static ROWS: Source = source!("rows.cu", "inverse.cuh");

/// The kernel and the matrices in one of its blocks, or `None` where a matrix outgrows a multiprocessor.
pub fn plan(float: Float, n: usize, limits: Limits) -> Option<(Kernel, usize)> {
    let mut kernels = Layout::serving(float, n).map(|layout| {
        let matrices = layout.matrices();
        let tile = |line| tile_bytes(float.size(), matrices, n * n, line);
        let kernel = match layout.lanes {
            1 => layout.kernel(&THREAD, n, tile(n * n)),
            _ => {
                layout.kernel(&ROWS, n, members(&[tile(n), layout.storage_bytes(float, n, n), n * matrices]))
            }
        };
        (kernel.with("N", n).with_type("Stored", float.cuda_name()), matrices)
    });
    kernels.find(|(kernel, _)| kernel.shared_bytes <= limits.shared_bytes)
}
