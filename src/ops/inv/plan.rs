//! Which kernel inverts matrices of some order, and with what geometry.

use crate::cuda::Travel::{Shared, Shuffle};
use crate::cuda::{Kernel, Layout, Limits, Source, layout, members, source, tile_bytes};
use crate::tensor::Float;

static THREAD: Source = source!("thread.cu", "inverse.cuh");
static ROWS: Source = source!("rows.cu", "inverse.cuh");

// Measured on an H100, for each size of the type computed in: the order, lanes, panels, threads, how the
// pivot row travels, and registers.
const FOUR_BYTES: &[Layout] = &[
    layout(6, 1, 1, 128, Shuffle, 255),
    layout(8, 1, 1, 64, Shuffle, 255),
    layout(16, 4, 1, 64, Shuffle, 255),
    layout(24, 8, 1, 64, Shuffle, 255),
    layout(48, 16, 1, 32, Shared, 255),
    layout(64, 32, 1, 32, Shared, 255),
    layout(96, 32, 3, 96, Shared, 168),
    layout(128, 32, 4, 128, Shared, 168),
];
const EIGHT_BYTES: &[Layout] = &[
    layout(4, 1, 1, 128, Shuffle, 255),
    layout(8, 1, 1, 32, Shuffle, 255),
    layout(16, 8, 1, 64, Shuffle, 255),
    layout(32, 16, 1, 32, Shared, 255),
    layout(64, 32, 2, 64, Shared, 255),
    layout(96, 32, 6, 192, Shared, 168),
    layout(128, 32, 8, 256, Shared, 255),
];
const SIXTEEN_BYTES: &[Layout] = &[
    layout(4, 1, 1, 64, Shuffle, 255),
    layout(8, 4, 1, 64, Shuffle, 255),
    layout(16, 16, 1, 64, Shared, 255),
    layout(32, 32, 1, 32, Shared, 255),
    layout(64, 32, 4, 128, Shared, 255),
    layout(96, 32, 8, 256, Shared, 255),
];

/// The kernel and the matrices in one of its blocks, or `None` where a matrix outgrows a multiprocessor.
pub fn plan(float: Float, n: usize, limits: Limits) -> Option<(Kernel, usize)> {
    let table = float.by_computed_size([FOUR_BYTES, EIGHT_BYTES, SIXTEEN_BYTES]);
    let mut kernels = Layout::serving(table, n).map(|layout| {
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
