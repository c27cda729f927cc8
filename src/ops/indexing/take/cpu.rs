//! `take` on the CPU.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cpu::{Reporter, for_each_range};
use crate::error::Result;
use crate::ops::indexing::element::{copy, pointer, with_fixed_size, work_to_move};
use crate::ops::indexing::slices::cpu::{Table, for_each_index, publish};
use crate::ops::indexing::slices::{INDICES, Slices, TABLE, VALUES};
use crate::ops::indexing::walk::Walk;

/// # Safety
/// The views describe valid host memory, and the outputs overlap nothing.
pub unsafe fn run(slices: &Slices, reporter: &Reporter) -> Result<()> {
    let (walk, run_length) = slices.runs();
    let (walk, bytes) =
        (walk.only([TABLE, INDICES, VALUES].map(Some)), run_length * slices.table.dtype.size());
    let known_good = AtomicBool::new(walk.count > 0);
    for_each_range(walk.count, work_to_move(bytes), |runs, _| {
        // SAFETY: passed on from the caller; the tasks' runs are distinct.
        let good = unsafe { with_fixed_size!(bytes, copy_runs(slices, &walk, runs, bytes)) };
        known_good.fetch_and(good, Ordering::Relaxed);
        Ok(())
    })?;
    // SAFETY: passed on from the caller.
    unsafe { publish(slices, known_good.into_inner(), reporter) };
    Ok(())
}

/// # Safety
/// As for [`run`], and no other thread has these runs.
unsafe fn copy_runs<const FIXED: usize>(
    slices: &Slices,
    walk: &Walk<3>,
    runs: Range<usize>,
    bytes: usize,
) -> bool {
    // SAFETY: the walk stays inside the views, and so does a slice that an index resolves to.
    unsafe {
        for_each_index::<FIXED>(slices, Table::of(slices), walk, runs, move |slice, out| match slice {
            Some((_, from)) => copy::<FIXED>(from, out, bytes),
            None => pointer::<u8>(out).write_bytes(0, bytes),
        })
    }
}
