//! The diagonal on the CPU.

use std::ops::Range;

use super::Diagonal;
use crate::cpu::for_each_range;
use crate::error::Result;
use crate::ops::indexing::element::{at, copy, with_fixed_size, work_to_move};

/// # Safety
/// The views describe valid host memory, and do not overlap.
pub unsafe fn run(diagonal: &Diagonal) -> Result<()> {
    for_each_range(diagonal.walk.count, work_to_move(diagonal.run_bytes), |runs, _| {
        // SAFETY: passed on from the caller; the tasks' runs are distinct.
        unsafe { with_fixed_size!(diagonal.run_bytes, copy_runs(diagonal, runs)) };
        Ok(())
    })
}

/// # Safety
/// As for [`run`], and no other thread has these runs.
unsafe fn copy_runs<const FIXED: usize>(diagonal: &Diagonal, runs: Range<usize>) {
    let (from, to, bytes) = (diagonal.from, diagonal.out.address, diagonal.run_bytes);
    // SAFETY: the walk stays inside both views.
    diagonal.walk.for_each(runs, |[a, out]| unsafe { copy::<FIXED>(at(from, a), at(to, out), bytes) });
}
