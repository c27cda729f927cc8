//! The geometry of kernels built on `block_cyclic.cuh`.

use crate::cuda::{Kernel, Limits, PACK_BYTES, Source, WARP, tuned};
use crate::linalg::registers::{limit, resident, words};
use crate::tensor::Float;

const MOST_THREADS: usize = 512;
/// The most registers that a thread gives to its columns and a reflector.
const MOST_WORDS: usize = 200;
/// With fewer warps than this on a multiprocessor, the waits within a step begin to show.
const ENOUGH_WARPS: usize = 16;

/// How a matrix lies in a group's registers.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    float: Float,
    row_lanes: usize,
    column_lanes: usize,
    /// The entries of one column that a thread holds, and its columns.
    slots: usize,
    held: usize,
    /// Of a block.
    shared_bytes: usize,
    resident: usize,
}

impl Layout {
    /// The quickest by a count of instructions, if any fits. `shared_bytes` gives what a block would need.
    pub fn new(
        float: Float,
        (rows, columns): (usize, usize),
        limits: Limits,
        shared_bytes: impl Fn(&Self) -> usize,
    ) -> Option<Self> {
        let pack = PACK_BYTES / float.computed().size();
        let with = |row_lanes: usize, column_lanes: usize| {
            let (slots, held) =
                (rows.div_ceil(row_lanes).next_multiple_of(pack), columns.div_ceil(column_lanes));
            let layout = Self { float, row_lanes, column_lanes, slots, held, shared_bytes: 0, resident: 0 };
            let registers = layout.registers()?;
            let shared_bytes = shared_bytes(&layout);
            let resident = resident(layout.block(), registers).min(limits.shared_bytes / shared_bytes);
            (resident > 0).then_some(Self { shared_bytes, resident, ..layout })
        };
        let powers = || (0..=WARP.ilog2()).map(|power| 1 << power);
        let candidates =
            powers().filter(|&lanes| lanes == 1 || lanes / 2 * pack < rows).flat_map(|row_lanes| {
                let threads = powers().chain((2 * WARP..=MOST_THREADS).step_by(WARP));
                let column_lanes = threads.map(move |threads| threads / row_lanes);
                let useful = column_lanes.take_while(|&lanes| lanes < 2 * columns).filter(|&lanes| lanes > 0);
                useful.filter_map(move |column_lanes| with(row_lanes, column_lanes)).take(4)
            });
        let best = candidates.min_by_key(Self::cost)?;
        with(tuned("row_lanes", best.row_lanes), tuned("column_lanes", best.column_lanes))
    }

    /// For each thread, if it can have so many.
    fn registers(&self) -> Option<usize> {
        let data = (self.held + 1).saturating_mul(self.slots * words(self.float));
        let wanted = data.saturating_add(tuned("spare", 24 + 4 * self.float.real().size()));
        let registers = limit(wanted);
        (data <= MOST_WORDS && registers * self.threads() <= 128 * MOST_THREADS).then_some(registers)
    }

    /// The issue slots of an average step. A shuffle, and 128 bytes of shared memory, each take four.
    fn cost(&self) -> usize {
        let (words, warps) = (words(self.float), self.block() / WARP);
        let arithmetic =
            self.slots * (self.held + 1) * words * self.float.computed().size() / self.float.real().size();
        let sums = (self.held + 3) * self.row_lanes.ilog2() as usize * 2 * words;
        let exchange = if self.column_lanes > 1 { 2 * self.slots * words } else { 0 };
        let slots = self.threads() * (arithmetic + sums + exchange + 40);
        slots + slots * ENOUGH_WARPS / (self.resident * warps).min(ENOUGH_WARPS)
    }

    /// That hold one matrix.
    fn threads(&self) -> usize {
        self.row_lanes * self.column_lanes
    }

    fn block(&self) -> usize {
        if self.threads() > WARP { self.threads() } else { tuned("threads", 2 * WARP) }
    }

    /// In a block.
    pub fn matrices(&self) -> usize {
        self.block() / self.threads()
    }

    pub fn is_one_thread(&self) -> bool {
        self.threads() == 1
    }

    /// Whether reflectors pass from thread to thread.
    pub fn has_exchange(&self) -> bool {
        self.column_lanes > 1
    }

    /// With their padding.
    fn rows(&self) -> usize {
        self.row_lanes * self.slots
    }

    /// The size of a block's `Columns<count>`.
    pub fn columns_bytes(&self, count: usize) -> usize {
        self.matrices() * (count | 1) * (self.rows() * self.float.computed().size() + PACK_BYTES)
    }

    /// The size of a block's `Exchange`s.
    pub fn exchange_bytes(&self) -> usize {
        let whole = 2 * self.rows() * self.float.computed().size() + self.row_lanes * PACK_BYTES;
        self.matrices() * if self.has_exchange() { whole } else { PACK_BYTES }
    }

    /// A kernel with `RESIDENT` and the policy `CyclicLayout` set.
    pub fn kernel<A>(&self, source: &'static Source<A>) -> Kernel<A> {
        let policy =
            [("ROW_LANES", self.row_lanes), ("COLUMN_LANES", self.column_lanes), ("SLOTS", self.slots)];
        Kernel::new(source, self.block(), self.shared_bytes)
            .with_policy("CyclicLayout", policy)
            .with("RESIDENT", tuned("resident", self.resident))
    }
}
