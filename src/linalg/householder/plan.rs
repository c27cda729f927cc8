//! The levels of a tall QR, and each one's geometry.

use super::Arguments;
use crate::cuda::{
    Headers, Kernel, PACK_BYTES, SCRATCH_BYTES, Source, WARP, headers, members, source, tuned,
};
use crate::linalg;
use crate::linalg::registers::{resident, words};
use crate::tensor::Float;

static HEADERS: Headers = headers!(linalg::HEADERS, ["chunk.cuh"]);
static REDUCE: Source<Arguments> = source!("reduce.cu", HEADERS);
static EXPAND: Source<Arguments> = source!("expand.cu", HEADERS);

/// As in `reflections.cuh`.
const STAGED_BYTES: usize = 16384;

pub struct Level {
    pub reduce: Kernel<Arguments>,
    pub expand: Kernel<Arguments>,
    pub rows: usize,
    pub chunks: usize,
    /// The columns that a block takes, and the entries.
    pub lanes: usize,
    pub entries: usize,
}

/// The 32-bit registers that one entry takes.
/// Each level leaves at most half of a full chunk's rows, and the last has one chunk.
pub fn levels(float: Float, m: usize, n: usize) -> Vec<Level> {
    let (lanes, size) = (n.next_power_of_two(), float.computed().size());
    let (slots, most_threads) = match (size, lanes) {
        (4, 64) => (64, 256),
        (4, 32) | (8, 64) => (32, 256),
        (4, _) => (32, 128),
        (16, 64) => (16, 512),
        (16, ..32) => (8, 256.min(128 * lanes)),
        _ => (16, 256.min(128 * lanes)),
    };
    let (slots, most_threads) = (tuned("slots", slots), tuned("threads", most_threads));
    let (mut levels, mut rows, mut outer) = (Vec::new(), m, float);
    loop {
        let threads = (rows.div_ceil(slots).next_power_of_two() * lanes).clamp(WARP.max(lanes), most_threads);
        let groups = threads / lanes;
        let chunks = rows.div_ceil(groups * slots);
        // The size of `Storage` in reflections.cuh.
        let columns = 2 * groups * (slots * size + PACK_BYTES);
        let reflector = groups * slots * size;
        let staged = (STAGED_BYTES / reflector).clamp(1, lanes) * reflector;
        let piece = lanes * (slots.min(32 / size) * groups + (WARP / lanes).max(1)) * size;
        let sums = 2 * (threads / lanes.max(WARP) + 1) * lanes * size;
        let shared = members(&[columns.max(staged).max(piece), sums, SCRATCH_BYTES]);
        let kernel = |source| {
            let kernel = Kernel::new(source, threads, shared)
                .with_policy("ChunkLayout", [("COLUMNS", n), ("LANES", lanes), ("SLOTS", slots)]);
            let registers = slots * words(float) + tuned("room", if size == 4 { 32 } else { 56 });
            let kernel = kernel.with("RESIDENT", resident(threads, registers));
            kernel.with_type("T", float.computed().cuda_name()).with_type("Outer", outer.cuda_name())
        };
        let (reduce, expand) = (kernel(&REDUCE), kernel(&EXPAND));
        levels.push(Level { reduce, expand, rows, chunks, lanes, entries: threads * slots });
        if chunks == 1 {
            return levels;
        }
        (rows, outer) = (chunks * n, float.computed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::householder::MOST_COLUMNS;

    #[test]
    fn every_height_is_covered_and_fits_a_small_gpu() {
        for (float, n) in Float::ALL.into_iter().flat_map(|float| (1..=MOST_COLUMNS).map(move |n| (float, n)))
        {
            for m in (n..260).chain([4097, 70_000, 1 << 33]) {
                for Level { reduce, rows, chunks, lanes, entries, .. } in levels(float, m, n) {
                    assert!(reduce.shared_bytes <= 64 << 10 && reduce.threads <= 1024, "{float:?} {m} {n}");
                    assert!(rows / chunks >= n, "{float:?} {m} {n}");
                    assert!(rows.div_ceil(chunks) * lanes <= entries, "{float:?} {m} {n}");
                }
            }
        }
    }
}
