//! The launch of the inverse's gradient.

use crate::cuda::{Queue, Source, source, tuned};
use crate::error::Result;
use crate::linalg::chain::{self, SquareArguments, Squares, cuda::Layout};
use crate::linalg::{HEADERS, registers::words};

static VJP: Source<SquareArguments> = source!("vjp.cu", HEADERS);

/// The most registers that a lone thread takes for one of its three matrices.
const THREAD_WORDS: usize = 36;
/// Beyond this order too few blocks fit a multiprocessor to hide their loads.
const UP_TO: usize = 64;

pub fn enqueue(vjp: &Squares, queue: &mut Queue) -> Result<()> {
    let Squares { float, n, .. } = *vjp;
    let plan = || {
        let is_alone = n * n * words(float) <= tuned("vjp_thread_words", THREAD_WORDS);
        let group = if is_alone { 1 } else { chain::cuda::group(float, n, n) };
        let bytes = |layout: Layout| 2 * layout.held(float.size(), n, n) + layout.scratch(float.size(), n, n);
        chain::cuda::kernel(&VJP, float, group, queue.limits(), bytes)
    };
    let Some((kernel, matrices)) = (n <= tuned("vjp_up_to", UP_TO)).then(plan).flatten() else {
        return Err(chain::too_large(n, n));
    };
    // SAFETY: the kernel touches only the three tensors.
    unsafe { vjp.launch(queue, kernel, matrices) }
}
