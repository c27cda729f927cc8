//! Indices on the CPU. `device/indices.cuh` is the kernels' counterpart.

use std::ops::Range;

use super::{BATCHLA_MODE_CLIP, BATCHLA_MODE_FILL, BATCHLA_MODE_WRAP, Slices};
use crate::cpu::Reporter;
use crate::fault::{BATCHLA_INFO_BAD_INDEX, BATCHLA_STAGE_FACTOR};
use crate::ops::indexing::element::{Number, at, read, write};
use crate::ops::indexing::walk::{Walk, advanced};

/// Slices of a table that is larger than this are fetched so many indices ahead.
const CACHED_BYTES: usize = 4 << 20;
const AHEAD: usize = 48;
const TOGETHER: usize = 4;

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

/// Where slices lie: the address of slice 0, to which a walk adds its offset, and the stride in bytes.
#[derive(Clone, Copy)]
pub struct Table {
    pub address: usize,
    pub stride: isize,
    /// Whether slices are worth fetching ahead.
    pub distant: bool,
}

impl Table {
    pub fn of(slices: &Slices) -> Self {
        let distant = slices.length * slices.axis_stride.unsigned_abs() > CACHED_BYTES;
        Self { address: slices.table.address, stride: slices.axis_stride, distant }
    }

    /// Any number gives some address, so a guess is safe to prefetch.
    #[inline(always)]
    pub fn slice(self, offset: isize, slice: usize) -> usize {
        at(at(self.address, offset), self.stride.wrapping_mul(slice as isize))
    }
}

/// Calls `visit` for each step with the number and address of the slice that its index names, and its
/// address in the values. Tells whether every index was good. Unless `PACKED` is 0, there is a faster loop
/// for adjacent slices and values of that many bytes.
///
/// # Safety
/// The indices are valid host memory, and `walk` follows the table, the indices and the values.
#[inline(always)]
pub unsafe fn for_each_index<const PACKED: usize>(
    slices: &Slices,
    table: Table,
    walk: &Walk<3>,
    steps: Range<usize>,
    visit: impl FnMut(Option<(usize, usize)>, usize),
) -> bool {
    let index_type = slices.index_type;
    // SAFETY: passed on from the caller; each reader is given the address of an index.
    unsafe {
        match index_type {
            Number::I64 => {
                visit_all::<PACKED, 8>(slices, table, walk, steps, |index| read::<i64>(index) as usize, visit)
            }
            Number::I32 => {
                visit_all::<PACKED, 4>(slices, table, walk, steps, |index| read::<i32>(index) as usize, visit)
            }
            _ => visit_all::<0, 0>(
                slices,
                table,
                walk,
                steps,
                |index| index_type.read_integer(index) as usize,
                visit,
            ),
        }
    }
}

/// As [`for_each_index`] over the indices alone, with only the number of each slice.
///
/// # Safety
/// The indices are valid host memory.
#[inline(always)]
pub unsafe fn for_each_slice(slices: &Slices, steps: Range<usize>, mut visit: impl FnMut(usize)) -> bool {
    // No table or values are touched. These stand-ins get adjacent int64 indices the unrolled loop.
    let positions = slices.positions().only([None, Some(0), Some(0)]);
    let nowhere = Table { address: 0, stride: 8, distant: false };
    // SAFETY: passed on from the caller.
    unsafe {
        for_each_index::<8>(slices, nowhere, &positions, steps, move |slice, _| {
            if let Some((slice, _)) = slice {
                visit(slice);
            }
        })
    }
}

/// # Safety
/// As for [`for_each_index`].
#[inline(never)]
unsafe fn visit_all<const PACKED: usize, const INDEX: usize>(
    slices: &Slices,
    table: Table,
    walk: &Walk<3>,
    steps: Range<usize>,
    bits_of: impl Fn(usize) -> usize,
    mut visit: impl FnMut(Option<(usize, usize)>, usize),
) -> bool {
    let (indices, values, length) = (slices.indices.address, slices.values.address, slices.length);
    let mut all_good = true;
    walk.for_each_stretch(
        steps,
        #[inline(always)]
        |start, (count, strides)| {
            let (mut i, [_, index_stride, value_stride]) = (0, strides);
            let (mut index, mut value) = (at(indices, start[1]), at(values, start[2]));
            let prefetched = if table.distant { count.saturating_sub(AHEAD) } else { 0 };
            if PACKED > 0
                && table.stride == PACKED as isize
                && strides == [0, INDEX as isize, PACKED as isize]
            {
                let packed = Table { stride: PACKED as isize, ..table };
                while i + TOGETHER <= count {
                    if i + TOGETHER <= prefetched {
                        (0..TOGETHER).for_each(|k| {
                            prefetch(packed.slice(start[0], bits_of(index + (AHEAD + k) * INDEX)))
                        });
                    }
                    let named: [_; TOGETHER] = std::array::from_fn(|k| bits_of(index + k * INDEX));
                    if named.iter().any(|&slice| slice >= length) {
                        break;
                    }
                    for (k, slice) in named.into_iter().enumerate() {
                        visit(Some((slice, packed.slice(start[0], slice))), value + k * PACKED);
                    }
                    (i, index, value) = (i + TOGETHER, index + TOGETHER * INDEX, value + TOGETHER * PACKED);
                }
            }
            while i < count {
                // The usual index needs no call, so this loop keeps its values in registers.
                while strides[0] == 0 && i < count {
                    if i < prefetched {
                        prefetch(table.slice(start[0], bits_of(at(index, AHEAD as isize * index_stride))));
                    }
                    let slice = bits_of(index);
                    if slice >= length {
                        break;
                    }
                    visit(Some((slice, table.slice(start[0], slice))), value);
                    (i, index, value) = (i + 1, at(index, index_stride), at(value, value_stride));
                }
                if i < count {
                    let usual = Some(bits_of(index)).filter(|&slice| slice < length);
                    // SAFETY: the walk stays inside the indices.
                    let slice = usual.or_else(|| unsafe { resolve(slices, index) });
                    all_good &= slice.is_some();
                    visit(
                        slice.map(|slice| (slice, table.slice(advanced(start, strides, i)[0], slice))),
                        value,
                    );
                    (i, index, value) = (i + 1, at(index, index_stride), at(value, value_stride));
                }
            }
        },
    );
    all_good
}

#[inline(always)]
fn prefetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch of any address is harmless.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(_address));
    }
}

/// Writes `info` and tells the monitor. Unless the indices are known to be good, they are looked through.
///
/// # Safety
/// The indices and `info` are valid host memory.
pub unsafe fn publish(slices: &Slices, known_good: bool, reporter: &Reporter) {
    let (mut position, mut count, mut first) = (0, 0i64, None);
    // SAFETY: passed on from the caller.
    if !known_good && !unsafe { for_each_slice(slices, 0..slices.count, |_| ()) } {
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
