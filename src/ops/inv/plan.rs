//! Which kernel inverts a batch, and with what geometry.

use crate::cuda::{Kernel, Limits, PACK_BYTES, Source, WARP, source, tile_bytes, tuned};
use crate::tensor::Float;

static EMPTY: Source = source!("empty.cu", "inverse.cuh");
static THREAD: Source = source!("thread.cu", "inverse.cuh");
static ROWS: Source = source!("rows.cu", "inverse.cuh");
static GENERAL: Source = source!("general.cu", "inverse.cuh");

/// The general kernel takes fewer matrices at a time rather than more workspace than this.
const WORKSPACE_CAP: usize = 256 << 20;

/// How matrices up to some order are spread over threads.
#[derive(Clone, Copy)]
struct Tuning {
    up_to: usize,
    /// Lanes that share the rows of a panel; 1 is the thread-per-matrix kernel.
    lanes: usize,
    /// Warps that share the columns.
    panels: usize,
    threads: usize,
    shuffle: bool,
}

const fn row(up_to: usize, lanes: usize, panels: usize, threads: usize, shuffle: bool) -> Tuning {
    Tuning { up_to, lanes, panels, threads, shuffle }
}

/// Measured on an H100, for each size of the type computed in.
fn table(float: Float) -> &'static [Tuning] {
    match float.computed().size() {
        4 => {
            const {
                &[
                    row(6, 1, 1, 128, true),
                    row(8, 1, 1, 64, true),
                    row(16, 4, 1, 64, true),
                    row(24, 8, 1, 64, true),
                    row(48, 16, 1, 32, false),
                    row(64, 32, 1, 32, false),
                    row(96, 32, 3, 96, false),
                    row(128, 32, 4, 128, false),
                ]
            }
        }
        8 => {
            const {
                &[
                    row(4, 1, 1, 128, true),
                    row(8, 1, 1, 32, true),
                    row(16, 8, 1, 64, true),
                    row(32, 16, 1, 32, false),
                    row(64, 32, 2, 64, false),
                    row(96, 32, 6, 192, false),
                    row(128, 32, 8, 256, false),
                ]
            }
        }
        _ => {
            const {
                &[
                    row(4, 1, 1, 64, true),
                    row(8, 4, 1, 64, true),
                    row(16, 16, 1, 64, false),
                    row(32, 32, 1, 32, false),
                    row(64, 32, 4, 128, false),
                    row(96, 32, 8, 256, false),
                ]
            }
        }
    }
}

pub struct Plan {
    pub kernel: Kernel,
    pub blocks: usize,
    /// Workspace bytes for each block.
    pub workspace_pitch: usize,
}

pub fn plan(float: Float, n: usize, count: usize, limits: Limits) -> Plan {
    let fused = match table(float).iter().find(|tuning| n <= tuning.up_to) {
        _ if n == 0 => Some((Kernel::new(&EMPTY, 256, 0), 256)),
        Some(tuning) => Some(in_registers(float, n, tuning)),
        None => None,
    };
    let plan = match fused.filter(|(kernel, _)| kernel.shared_bytes <= limits.shared_bytes) {
        Some((kernel, matrices)) => Plan { kernel, blocks: count.div_ceil(matrices), workspace_pitch: 0 },
        None => general(float, n, count, limits),
    };
    Plan { kernel: plan.kernel.with_type("Stored", float.cuda_name()), ..plan }
}

/// The kernel, and the matrices in one of its blocks.
fn in_registers(float: Float, n: usize, tuning: &Tuning) -> (Kernel, usize) {
    let (lanes, panels) = (tuned("lanes", tuning.lanes), tuned("panels", tuning.panels));
    let (threads, shuffle) = (tuned("threads", tuning.threads), tuned("shuffle", tuning.shuffle.into()));
    let resident = (65536 / (threads * tuned("registers", 255).next_multiple_of(8))).max(1);
    let matrices = threads / (lanes * panels);
    if lanes == 1 {
        let kernel = Kernel::new(&THREAD, threads, tile_bytes(float.size(), matrices, n * n, n * n));
        return (kernel.with("N", n).with("RESIDENT", resident), matrices);
    }
    let size = float.computed().size();
    let (slots, columns) = (n.div_ceil(lanes), n.div_ceil(panels));
    // The members of `Storage` in rows.cu.
    let members = [
        tile_bytes(float.size(), matrices, n * n, n),
        ((columns * size).div_ceil(PACK_BYTES) | 1)
            * PACK_BYTES
            * if shuffle == 1 { 1 } else { matrices * panels },
        n * matrices * 2 * size,
        n * matrices,
        if panels > 1 { slots * lanes * (2 * size).max(panels * float.real().size()) } else { 1 },
    ];
    let kernel =
        Kernel::new(&ROWS, threads, members.iter().map(|bytes| bytes.next_multiple_of(PACK_BYTES)).sum());
    let kernel = kernel.with("N", n).with("G", lanes).with("PANELS", panels).with("C", columns);
    (kernel.with("SHUFFLE", shuffle).with("RESIDENT", resident), matrices)
}

fn general(float: Float, n: usize, count: usize, limits: Limits) -> Plan {
    // A matrix, two vectors and a permutation.
    let workspace_pitch = (n * (n + 3) * float.computed().size()).next_multiple_of(PACK_BYTES);
    let blocks = count.min(2 * limits.multiprocessors).min((WORKSPACE_CAP / workspace_pitch).max(1));
    Plan { kernel: Kernel::new(&GENERAL, 16 * WARP, WARP * size_of::<u64>()), blocks, workspace_pitch }
}
