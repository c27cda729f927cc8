//! Indices on the CPU. `device/indices.cuh` is the kernels' counterpart.

use std::ops::Range;

use super::{BATCHLA_MODE_CLIP, BATCHLA_MODE_FILL, BATCHLA_MODE_WRAP, Slices};
use crate::cpu::Reporter;
use crate::fault::{BATCHLA_INFO_BAD_INDEX, BATCHLA_STAGE_FACTOR};
use crate::ops::indexing::element::{Number, at, read, write};
use crate::ops::indexing::walk::Walk;

/// The slice that the index at `address` names, if any.
///
/// # Safety
/// `address` holds one of the indices.
#[inline(never)]
pub unsafe fn resolve(slices: &Slices, address: usize) -> Option<usize> {
    // SAFETY: passed on from the caller.
    let (index, length) = (unsafe { slices.index_type.read_integer(address) }, slices.length as i128);
    let slice = match slices.mode {
        _ if (0..length).contains(&index) => index,
        BATCHLA_MODE_CLIP => index.clamp(0, length - 1),
        _ if (-length..0).contains(&index) => index + length,
        BATCHLA_MODE_WRAP => index.rem_euclid(length),
        _ => return None,
    };
    Some(slice as usize)
}

/// Calls `visit` for each step with the slice that its index names, its address in the table's slice 0, and
/// its address in the values. Tells whether every index was good.
///
/// # Safety
/// The indices are valid host memory, and `walk` follows the table, the indices and the values.
#[inline(always)]
pub unsafe fn for_each_index(
    slices: &Slices,
    walk: &Walk<3>,
    steps: Range<usize>,
    visit: impl FnMut(Option<usize>, usize, usize),
) -> bool {
    let index_type = slices.index_type;
    // SAFETY: passed on from the caller; each reader is given the address of an index.
    unsafe {
        match index_type {
            Number::I64 => visit_all(slices, walk, steps, |index| read::<i64>(index) as usize, visit),
            Number::I32 => visit_all(slices, walk, steps, |index| read::<i32>(index) as usize, visit),
            _ => visit_all(slices, walk, steps, |index| index_type.read_integer(index) as usize, visit),
        }
    }
}

/// # Safety
/// As for [`for_each_index`].
#[inline(never)]
unsafe fn visit_all(
    slices: &Slices,
    walk: &Walk<3>,
    steps: Range<usize>,
    bits_of: impl Fn(usize) -> usize,
    mut visit: impl FnMut(Option<usize>, usize, usize),
) -> bool {
    let (table, indices, values) = (slices.table.address, slices.indices.address, slices.values.address);
    let (length, mut all_good) = (slices.length, true);
    walk.for_each_stretch(
        steps,
        #[inline(always)]
        |start, (count, strides)| {
            let (mut table, mut index, mut value) =
                (at(table, start[0]), at(indices, start[1]), at(values, start[2]));
            let mut left = count;
            while left > 0 {
                // The usual index needs no call, so this loop keeps its values in registers.
                while left > 0 && bits_of(index) < length {
                    visit(Some(bits_of(index)), table, value);
                    (table, index, value) =
                        (at(table, strides[0]), at(index, strides[1]), at(value, strides[2]));
                    left -= 1;
                }
                if left > 0 {
                    // SAFETY: the walk stays inside the indices.
                    let slice = unsafe { resolve(slices, index) };
                    all_good &= slice.is_some();
                    visit(slice, table, value);
                    (table, index, value) =
                        (at(table, strides[0]), at(index, strides[1]), at(value, strides[2]));
                    left -= 1;
                }
            }
        },
    );
    all_good
}

/// Writes `info` and tells the monitor. Unless the indices are known to be good, they are looked through.
///
/// # Safety
/// The indices and `info` are valid host memory.
pub unsafe fn publish(slices: &Slices, known_good: bool, reporter: &Reporter) {
    let (mut position, mut count, mut first) = (0, 0i64, None);
    if !known_good {
        slices.positions().for_each(0..slices.count, |[index, _]| {
            // SAFETY: the walk stays inside the indices.
            if unsafe { resolve(slices, at(slices.indices.address, index)) }.is_none() {
                (count, first) = (count + 1, first.or(Some(position)));
            }
            position += 1;
        });
    }
    for (slot, value) in
        slices.info_slots().into_iter().flatten().zip([count, first.map_or(-1, |p| p as i64)])
    {
        // SAFETY: passed on from the caller.
        unsafe { write(slot, value) };
    }
    if let Some(first) = first.filter(|_| slices.mode != BATCHLA_MODE_FILL) {
        reporter.report(BATCHLA_STAGE_FACTOR, BATCHLA_INFO_BAD_INDEX, first);
    }
}
