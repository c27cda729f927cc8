//! The kernels that hold whole items. Each function gives one, if it fits, and the items in its block.

use super::{HEADERS, Lstsq, LstsqArguments, Qr, QrArguments};
use crate::cuda::{Kernel, Limits, SCRATCH_BYTES, Source, members, source, tuned};
use crate::linalg::householder::Layout;
use crate::linalg::tile::tile_bytes;
use crate::tensor::Float;

static QR: Source<QrArguments> = source!("qr.cu", HEADERS);
static LSTSQ: Source<LstsqArguments> = source!("lstsq.cu", HEADERS);

/// Each shape has a kernel of its own, so longer sides are left to those that take any.
const LONGEST_SIDE: usize = 256;

fn are_fused(sides: &[usize]) -> bool {
    sides.iter().all(|side| (1..=tuned("longest_side", LONGEST_SIDE)).contains(side))
}

/// The size of `Matrices` in whole.cuh.
fn matrices_bytes(layout: &Layout, float: Float, rows: usize, columns: usize) -> usize {
    let line = if layout.is_one_thread() { rows * columns } else { columns };
    tile_bytes(float.size(), layout.matrices(), rows * columns, line)
}

pub fn qr(job: &Qr, limits: Limits) -> Option<(Kernel<QrArguments>, usize)> {
    let Qr { float, m, n, q_columns, r_rows, .. } = *job;
    let shared_bytes = |layout: &Layout| {
        let (steps, tile) = (m.min(n), |rows, columns| matrices_bytes(layout, float, rows, columns));
        let sharers = if layout.has_exchange() && q_columns > 0 { 1 } else { layout.matrices() };
        let reflectors = layout.columns_bytes(steps) / sharers;
        let tiles = tile(m, n).max(tile(r_rows, n)).max(tile(m, q_columns.max(1))).max(reflectors);
        let phases = layout.matrices() * (steps | 1) * float.computed().size();
        members(&[tiles, layout.exchange_bytes(), phases, SCRATCH_BYTES])
    };
    let layout =
        are_fused(&[m, n]).then(|| Layout::new(float, (m, n.max(q_columns)), limits, shared_bytes))??;
    let kernel = layout.kernel(&QR).with_type("Stored", float.cuda_name()).with("M", m).with("N", n);
    Some((kernel.with("Q_COLUMNS", q_columns).with("R_ROWS", r_rows), layout.matrices()))
}

pub fn lstsq(job: &Lstsq, limits: Limits) -> Option<(Kernel<LstsqArguments>, usize)> {
    let Lstsq { float, m, n, k, .. } = *job;
    let shared_bytes = |layout: &Layout| {
        let inputs = matrices_bytes(layout, float, m, n) + matrices_bytes(layout, float, m, k);
        let entries = ((n + k) * (n | 1) + k * (m | 1) + n) | 1;
        let systems = layout.matrices() * entries * float.computed().size();
        members(&[inputs.max(systems), layout.exchange_bytes(), SCRATCH_BYTES])
    };
    let is_fused = m >= n && are_fused(&[m, n, k]);
    let layout = is_fused.then(|| Layout::new(float, (m, n + k), limits, shared_bytes))??;
    let kernel = layout.kernel(&LSTSQ).with_type("Stored", float.cuda_name());
    Some((kernel.with("M", m).with("N", n).with("K", k), layout.matrices()))
}
