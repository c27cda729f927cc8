//! How a matrix is spread over threads by `device/panel.cuh`, and the shared memory that takes.

use super::{Kernel, PACK_BYTES, Source, tuned};
use crate::tensor::Float;

const REGISTERS_PER_MULTIPROCESSOR: usize = 65536;

/// How the pivot row reaches the other lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Travel {
    Shared,
    Shuffle,
}

/// A row of a tuning table.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The largest order that it serves.
    pub up_to: usize,
    /// Lanes that share the rows of a panel; 1 means a kernel with a thread per matrix.
    pub lanes: usize,
    /// Warps that share the columns.
    pub panels: usize,
    pub threads: usize,
    pub travel: Travel,
    /// The most that a thread may use.
    pub registers: usize,
}

pub const fn layout(
    up_to: usize,
    lanes: usize,
    panels: usize,
    threads: usize,
    travel: Travel,
    registers: usize,
) -> Layout {
    Layout { up_to, lanes, panels, threads, travel, registers }
}

impl Layout {
    /// The rows of `table` that can serve order `n`, best first.
    pub fn serving(table: &'static [Self], n: usize) -> impl Iterator<Item = Self> {
        table.iter().filter(move |row| (1..=row.up_to).contains(&n)).map(|row| {
            let (lanes, panels) = (tuned("lanes", row.lanes), tuned("panels", row.panels));
            Self {
                up_to: row.up_to,
                lanes,
                panels,
                threads: if panels > 1 { lanes * panels } else { tuned("threads", row.threads) },
                travel: [Travel::Shared, Travel::Shuffle][tuned("shuffle", row.travel as usize)],
                registers: tuned("registers", row.registers),
            }
        })
    }

    /// In one block.
    pub fn matrices(&self) -> usize {
        self.threads / (self.lanes * self.panels)
    }

    /// The size of `Panel::Storage`.
    pub fn storage_bytes(&self, float: Float, rows: usize, columns: usize) -> usize {
        let (size, matrices) = (float.computed().size(), self.matrices());
        let pivot_rows = if self.travel == Travel::Shuffle { 1 } else { matrices * self.panels };
        let exchanged = if self.panels > 1 { rows.next_multiple_of(self.lanes) } else { 1 };
        members(&[
            pivot_rows * ((columns.div_ceil(self.panels) * size).div_ceil(PACK_BYTES) | 1) * PACK_BYTES,
            rows.min(columns) * matrices * 2 * size,
            exchanged * (2 * size).max(self.panels * float.real().size()),
        ])
    }

    /// A kernel with `RESIDENT` and the panel's constants set, for matrices of `columns` columns.
    pub fn kernel(&self, source: &'static Source, columns: usize, shared_bytes: usize) -> Kernel {
        let resident = REGISTERS_PER_MULTIPROCESSOR / (self.threads * self.registers.next_multiple_of(8));
        Kernel::new(source, self.threads, shared_bytes)
            .with("RESIDENT", resident.max(1))
            .with("G", self.lanes)
            .with("PANELS", self.panels)
            .with("C", columns.div_ceil(self.panels))
            .with("SHUFFLE", self.travel as usize)
    }
}

/// The size of a struct whose members have these sizes, each aligned to a pack.
pub fn members(sizes: &[usize]) -> usize {
    sizes.iter().map(|bytes| bytes.next_multiple_of(PACK_BYTES)).sum()
}
