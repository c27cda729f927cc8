//! `index_add` on the CPU. Each destination receives its terms in the order of the indices, whatever the
//! number of threads, so both modes are deterministic.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use half::{bf16, f16};

use super::IndexAdd;
use crate::cpu::{Reporter, Stored, filled, for_each_range};
use crate::error::Result;
use crate::ops::indexing::element::{Number, at, read, work_to_move, write};
use crate::ops::indexing::slices::cpu::{for_each_index, publish};
use crate::ops::indexing::slices::{INDICES, Kind, Slices, TABLE, VALUES};
use crate::ops::indexing::walk::Walk;

/// Threads share a call by each owning some of the table, and all of them read every index. Each needs this
/// many bytes of a run to repay that.
const BYTES_PER_OWNER: usize = 64;
const MOST_OWNERS: usize = 8;
/// Halves get an f32 sum for every slice of the table while there are at most this many for each index.
const SLICES_PER_INDEX: usize = 4;

/// # Safety
/// The views describe valid host memory, and the outputs overlap nothing.
pub unsafe fn run(add: &IndexAdd, reporter: &Reporter) -> Result<()> {
    // SAFETY: passed on from the caller; each arm names the types that the tensors hold.
    unsafe {
        let known_good = match (add.target_type, add.source_type) {
            _ if add.slices.values.is_empty() => false,
            (Number::F16, _) => through_sums::<f16>(add)?,
            (Number::BF16, _) => through_sums::<bf16>(add)?,
            (_, Number::F16) => in_place(add, |sum: f32, x: f16| sum + x.widen())?,
            (_, Number::BF16) => in_place(add, |sum: f32, x: bf16| sum + x.widen())?,
            (Number::F32, _) => in_place(add, |sum: f32, x: f32| sum + x)?,
            (Number::F64, _) => in_place(add, |sum: f64, x: f64| sum + x)?,
            (Number::U8, _) => in_place(add, u8::wrapping_add)?,
            (Number::U16, _) => in_place(add, u16::wrapping_add)?,
            (Number::U32, _) => in_place(add, u32::wrapping_add)?,
            _ => in_place(add, u64::wrapping_add)?,
        };
        publish(&add.slices, known_good, reporter);
    }
    Ok(())
}

/// # Safety
/// `target` has `scalars` of `T` that no other thread touches, and `source` as many of `S`.
#[inline(always)]
unsafe fn add_run<T, S>(target: usize, source: usize, scalars: usize, plus: impl Fn(T, S) -> T) {
    for i in 0..scalars {
        let sum = target + i * size_of::<T>();
        // SAFETY: passed on from the caller.
        unsafe { write(sum, plus(read(sum), read(source + i * size_of::<S>()))) };
    }
}

/// Tells whether every index was good.
///
/// # Safety
/// As for [`run`]; the target holds `T`, and the source `S`.
unsafe fn in_place<T, S>(add: &IndexAdd, plus: impl Fn(T, S) -> T + Copy + Sync) -> Result<bool> {
    let slices = &add.slices;
    let (walk, run_length) = slices.runs();
    let (walk, scalars, stride) =
        (walk.only([TABLE, INDICES, VALUES]), add.scalars(run_length), slices.axis_stride);
    if scalars == 1 {
        // SAFETY: the walk stays inside the views, and so does a slice that an index resolves to.
        return Ok(unsafe {
            for_each_index(slices, &walk, 0..walk.count, move |slice, table, source| {
                if let Some(slice) = slice {
                    add_run(at(table, slice as isize * stride), source, 1, plus);
                }
            })
        });
    }
    let bytes = scalars * size_of::<T>();
    let owners = 1 << (bytes / BYTES_PER_OWNER).clamp(1, MOST_OWNERS).ilog2();
    let known_good = AtomicBool::new(true);
    for_each_range(owners, walk.count * work_to_move(bytes) / owners, |mine, _| {
        // SAFETY: as above, and each slice has one owner.
        let good = unsafe {
            for_each_index(slices, &walk, 0..walk.count, move |slice, table, source| {
                if let Some(slice) = slice.filter(|slice| mine.contains(&(slice & (owners - 1)))) {
                    add_run(at(table, slice as isize * stride), source, scalars, plus);
                }
            })
        };
        known_good.fetch_and(good, Ordering::Relaxed);
        Ok(())
    })?;
    Ok(known_good.into_inner())
}

/// The slice and the source's address for each good index among `steps`.
///
/// # Safety
/// As for [`for_each_index`].
unsafe fn list(
    slices: &Slices,
    walk: &Walk<3>,
    steps: Range<usize>,
    terms: &mut Vec<(usize, usize)>,
) -> bool {
    terms.clear();
    // SAFETY: passed on from the caller.
    unsafe {
        for_each_index(slices, walk, steps, |slice, _, source| {
            terms.extend(slice.map(|slice| (slice, source)))
        })
    }
}

/// Sums each batch item's terms in f32, and rounds once. Tells whether every index was good.
///
/// # Safety
/// As for [`run`]; the target and the source hold `H`.
unsafe fn through_sums<H: Stored<Computed = f32>>(add: &IndexAdd) -> Result<bool> {
    let slices = &add.slices;
    let items = slices.walk(&[Kind::Batch], [TABLE]);
    let positions = slices.walk(&[Kind::Batch, Kind::Index], [TABLE, INDICES, VALUES]);
    let slice = slices.walk(&[Kind::Slice], [TABLE, VALUES]);
    let (per_item, width) = (slices.count / items.count, slice.count);
    let dense = slices.length / SLICES_PER_INDEX <= per_item;
    let rows = if dense { slices.length } else { 1 };
    let (mut terms, mut sums, mut touched) =
        (filled(per_item, (0, 0))?, filled(rows * width, -0.0f32)?, filled(rows, false)?);

    let gather = |sums: &mut [f32], source: usize| {
        let mut sums = sums.iter_mut();
        slice.for_each_stretch(0..width, |[_, start], (count, [_, stride])| {
            for (i, sum) in (0..count as isize).zip(&mut sums) {
                // SAFETY: the walk stays inside the source.
                *sum += unsafe { read::<H>(at(source, start + i * stride)) }.widen();
            }
        });
    };
    let mut all_good = true;
    for item in 0..items.count {
        let table = at(slices.table.address, items.locate(item)[0]);
        let flush = |sums: &mut [f32], row: usize| {
            let (target, mut sums) = (at(table, row as isize * slices.axis_stride), sums.iter_mut());
            slice.for_each(0..width, |[offset, _]| {
                let sum = sums.next().map_or(-0.0, |sum| std::mem::replace(sum, -0.0));
                // SAFETY: the walk stays inside the target, and so does a slice that an index resolves to.
                unsafe { write(at(target, offset), H::narrow(read::<H>(at(target, offset)).widen() + sum)) };
            });
        };
        // SAFETY: passed on from the caller.
        all_good &= unsafe { list(slices, &positions, item * per_item..(item + 1) * per_item, &mut terms) };
        if dense {
            for &(row, source) in &terms {
                gather(&mut sums[row * width..][..width], source);
                touched[row] = true;
            }
            for (row, sums) in
                sums.chunks_mut(width).enumerate().filter(|(row, _)| std::mem::take(&mut touched[*row]))
            {
                flush(sums, row);
            }
        } else {
            terms.sort_by_key(|&(row, _)| row);
            for run in terms.chunk_by(|a, b| a.0 == b.0) {
                run.iter().for_each(|&(_, source)| gather(&mut sums, source));
                flush(&mut sums, run[0].0);
            }
        }
    }
    Ok(all_good)
}
