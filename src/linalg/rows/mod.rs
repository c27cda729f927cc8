//! How a matrix is spread over threads by `panel.cuh`, and the shared memory that takes.

use super::registers::resident;
use crate::cuda::{Kernel, Source, members, tuned};
use crate::tensor::Float;

/// A row of a tuning table.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The largest order that it serves.
    pub up_to: usize,
    /// Lanes that share the rows of a panel; 1 means a kernel with a thread per matrix.
    pub lanes: usize,
    /// Warps that share the columns.
    pub panels: usize,
    /// Steps that one of several panels leads at a time.
    pub round: usize,
    pub threads: usize,
    /// The most that a thread may use.
    pub registers: usize,
    /// The same for the inverse, whose rare paths would take more than its elimination needs.
    inverse_registers: usize,
}

const fn layout(
    up_to: usize,
    lanes: usize,
    panels: usize,
    round: usize,
    threads: usize,
    registers: usize,
) -> Layout {
    Layout { up_to, lanes, panels, round, threads, registers, inverse_registers: registers }
}

// The tuning table of the inverse and the LU family, for each size of the type computed in. Its columns are
// the fields of `Layout`. Fewer lanes mean fewer shuffles for each product, so a thread holds as much as its
// registers can. The rows for 4 and 8 bytes were timed on an H100.
const FOUR_BYTES: &[Layout] = &[
    layout(6, 1, 1, 1, 128, 255),
    layout(9, 1, 1, 1, 64, 255).inverting_in(128),
    layout(10, 2, 1, 1, 64, 128),
    layout(16, 4, 1, 1, 32, 128),
    layout(20, 4, 1, 1, 32, 168),
    layout(24, 8, 1, 1, 32, 128),
    layout(32, 8, 1, 1, 32, 168),
    layout(40, 8, 1, 1, 32, 255),
    layout(48, 16, 1, 1, 32, 255),
    layout(64, 32, 1, 1, 32, 168),
    layout(76, 32, 1, 1, 32, 255),
    layout(80, 32, 2, 4, 64, 168),
    layout(96, 32, 3, 4, 96, 128),
    layout(104, 32, 4, 2, 128, 128),
    layout(128, 32, 4, 4, 128, 168),
    layout(160, 32, 6, 4, 192, 168),
    layout(224, 32, 8, 4, 256, 255),
];
const EIGHT_BYTES: &[Layout] = &[
    layout(4, 1, 1, 1, 128, 255),
    layout(7, 1, 1, 1, 32, 255),
    layout(12, 4, 1, 1, 32, 128),
    layout(16, 8, 1, 1, 32, 128),
    layout(20, 8, 1, 1, 32, 168),
    layout(22, 8, 1, 1, 32, 168).inverting_in(255),
    layout(24, 8, 1, 1, 32, 255),
    layout(32, 16, 1, 1, 32, 168),
    layout(34, 16, 1, 1, 32, 255),
    layout(54, 32, 1, 1, 32, 255),
    layout(56, 32, 2, 4, 64, 168),
    layout(64, 32, 4, 4, 128, 128),
    layout(66, 32, 3, 2, 96, 168),
    layout(80, 32, 4, 4, 128, 168),
    layout(96, 32, 6, 4, 192, 168),
    layout(112, 32, 4, 2, 128, 255),
    layout(128, 32, 8, 4, 256, 255),
    layout(160, 32, 8, 2, 256, 255),
];
const SIXTEEN_BYTES: &[Layout] = &[
    layout(4, 1, 1, 1, 64, 255).inverting_in(128),
    layout(8, 4, 1, 1, 32, 255),
    layout(16, 8, 1, 1, 32, 255).inverting_in(168),
    layout(32, 32, 1, 1, 32, 255),
    layout(48, 32, 2, 2, 64, 255),
    layout(64, 32, 4, 2, 128, 255),
    layout(96, 32, 8, 2, 256, 255),
];

impl Layout {
    const fn inverting_in(self, registers: usize) -> Self {
        Self { inverse_registers: registers, ..self }
    }

    /// For a kernel that holds no matrix in its registers, and so needs no table.
    pub fn of_one_panel(up_to: usize, lanes: usize, threads: usize, registers: usize) -> Self {
        layout(up_to, lanes, 1, 1, threads, registers)
    }

    /// With the inverse's register budget.
    pub fn for_inverse(self) -> Self {
        Self { registers: self.inverse_registers, ..self }
    }

    /// The layouts that can serve order `n`, best first.
    pub fn serving(float: Float, n: usize) -> impl Iterator<Item = Self> {
        let table = float.by_computed_size([FOUR_BYTES, EIGHT_BYTES, SIXTEEN_BYTES]);
        table.iter().filter(move |row| (1..=row.up_to).contains(&n)).map(|row| {
            let (lanes, panels) = (tuned("lanes", row.lanes), tuned("panels", row.panels));
            Self {
                up_to: row.up_to,
                lanes,
                panels,
                round: tuned("round", row.round),
                threads: if panels > 1 { lanes * panels } else { tuned("threads", row.threads) },
                registers: tuned("registers", row.registers),
                inverse_registers: tuned("registers", row.inverse_registers),
            }
        })
    }

    /// In one block.
    pub fn matrices(&self) -> usize {
        self.threads / (self.lanes * self.panels)
    }

    /// The columns of a panel.
    fn width(&self, columns: usize) -> usize {
        columns.div_ceil(self.round * self.panels) * self.round
    }

    /// The size of `Panel::Storage`.
    pub fn storage_bytes(&self, float: Float, rows: usize, columns: usize) -> usize {
        let size = float.computed().size();
        let exchanged = match self.panels {
            1 => size,
            _ => {
                rows.next_multiple_of(self.lanes)
                    * (3 * self.round * size).max(self.panels * float.real().size())
            }
        };
        members(&[rows.min(columns) * self.matrices() * 2 * size, exchanged])
    }

    /// A kernel with `RESIDENT` and the policy `RowLayout` set, for matrices of `columns` columns.
    pub fn kernel<A>(&self, source: &'static Source<A>, columns: usize, shared_bytes: usize) -> Kernel<A> {
        let policy = [
            ("LANES", self.lanes),
            ("PANELS", self.panels),
            ("PANEL_WIDTH", self.width(columns)),
            ("ROUND", self.round),
        ];
        Kernel::new(source, self.threads, shared_bytes)
            .with("RESIDENT", resident(self.threads, self.registers))
            .with_policy("RowLayout", policy)
    }
}
