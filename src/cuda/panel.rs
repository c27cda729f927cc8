//! How a matrix is spread over threads by `device/panel.cuh`, and the shared memory that takes.

use self::Travel::{Shared, Shuffle};
use super::{Kernel, PACK_BYTES, Source, tuned};
use crate::tensor::Float;

const REGISTERS_PER_MULTIPROCESSOR: usize = 65536;

/// How the pivot row reaches the other lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Travel {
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
    travel: Travel,
    /// The most that a thread may use.
    pub registers: usize,
}

const fn layout(
    up_to: usize,
    lanes: usize,
    panels: usize,
    threads: usize,
    travel: Travel,
    registers: usize,
) -> Layout {
    Layout { up_to, lanes, panels, threads, travel, registers }
}

// The tuning table of the inverse and the LU family, for each size of the type computed in. Its columns are
// the fields of `Layout`. A thread holds up to about 140 words of a matrix, which leaves it room to work in.
const FOUR_BYTES: &[Layout] = &[
    layout(6, 1, 1, 128, Shuffle, 255),
    layout(8, 1, 1, 64, Shuffle, 255),
    layout(10, 2, 1, 64, Shuffle, 128),
    layout(16, 4, 1, 32, Shuffle, 128),
    layout(20, 4, 1, 32, Shuffle, 168),
    layout(24, 8, 1, 32, Shuffle, 128),
    layout(32, 16, 1, 32, Shuffle, 128),
    layout(36, 8, 1, 32, Shuffle, 255),
    layout(48, 16, 1, 32, Shuffle, 255),
    layout(64, 32, 1, 32, Shuffle, 168),
    layout(68, 32, 1, 32, Shuffle, 255),
    layout(88, 32, 2, 64, Shuffle, 168),
    layout(96, 32, 3, 96, Shuffle, 128),
    layout(128, 32, 4, 128, Shuffle, 168),
];
const EIGHT_BYTES: &[Layout] = &[
    layout(4, 1, 1, 128, Shuffle, 255),
    layout(7, 1, 1, 32, Shuffle, 255),
    layout(12, 4, 1, 32, Shuffle, 128),
    layout(16, 8, 1, 32, Shuffle, 128),
    layout(20, 8, 1, 32, Shuffle, 168),
    layout(32, 16, 1, 32, Shuffle, 168),
    layout(48, 32, 1, 32, Shuffle, 255),
    layout(64, 32, 2, 64, Shuffle, 168),
    layout(80, 32, 4, 128, Shuffle, 168),
    layout(96, 32, 6, 192, Shuffle, 168),
    layout(128, 32, 8, 256, Shuffle, 255),
];
const SIXTEEN_BYTES: &[Layout] = &[
    layout(4, 1, 1, 64, Shuffle, 255),
    layout(8, 4, 1, 32, Shuffle, 255),
    layout(16, 8, 1, 32, Shuffle, 255),
    layout(32, 32, 1, 32, Shuffle, 255),
    layout(64, 32, 4, 128, Shuffle, 255),
    layout(96, 32, 8, 256, Shuffle, 255),
];

impl Layout {
    /// The layouts that can serve order `n`, best first.
    pub fn serving(float: Float, n: usize) -> impl Iterator<Item = Self> {
        let table = float.by_computed_size([FOUR_BYTES, EIGHT_BYTES, SIXTEEN_BYTES]);
        table.iter().filter(move |row| (1..=row.up_to).contains(&n)).map(|row| {
            let (lanes, panels) = (tuned("lanes", row.lanes), tuned("panels", row.panels));
            Self {
                up_to: row.up_to,
                lanes,
                panels,
                threads: if panels > 1 { lanes * panels } else { tuned("threads", row.threads) },
                travel: [Shared, Shuffle][tuned("shuffle", row.travel as usize)],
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
        let pivot_rows = if self.travel == Shuffle { 1 } else { matrices * self.panels };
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
            .with("BRANCH", tuned("branch", 1))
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
