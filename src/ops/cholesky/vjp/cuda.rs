//! The kernel of the factor's gradient.

use crate::cuda::{Kernel, Source, WARP, source};
use crate::linalg::HEADERS;
use crate::linalg::chain::{SquareArguments, Squares};
use crate::linalg::registers::words;
use crate::linalg::tile::tile_bytes;

static VJP: Source<SquareArguments> = source!("vjp.cu", HEADERS);

/// The most registers that a lane takes for a column.
const COLUMN_WORDS: usize = 64;
const THREADS: usize = 2 * WARP;

/// With the items of a block. `None` if a column outgrows a lane, or a matrix a warp.
pub fn plan(&Squares { float, n, .. }: &Squares) -> Option<(Kernel<SquareArguments>, usize)> {
    (n <= WARP && n * words(float) <= COLUMN_WORDS).then(|| {
        let matrices = THREADS / n.next_power_of_two();
        let kernel = Kernel::new(&VJP, THREADS, 2 * tile_bytes(float.size(), matrices, n * n, n));
        (kernel.with("LANES", n.next_power_of_two()), matrices)
    })
}
