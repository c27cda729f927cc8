//! `index_add` on the CPU. Each destination receives its terms in the order of the indices, whatever the
//! number of threads, so both modes are deterministic.

use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicBool, Ordering};

use half::{bf16, f16};

use super::IndexAdd;
use crate::cpu::{Reporter, Stored, filled, for_each_range};
use crate::error::Result;
use crate::ops::indexing::element::{Number, at, pointer, read, work_to_move, write};
use crate::ops::indexing::slices::cpu::{Table, for_each_index, publish};
use crate::ops::indexing::slices::{INDICES, Kind, TABLE, VALUES};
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
    let (walk, scalars, table) =
        (walk.only([TABLE, INDICES, VALUES].map(Some)), add.scalars(run_length), Table::of(slices));
    if scalars == 1 {
        // SAFETY: the walk stays inside the views, and so does a slice that an index resolves to.
        return Ok(unsafe {
            for_each_index::<0>(slices, table, &walk, 0..walk.count, move |slice, source| {
                if let Some((_, target)) = slice {
                    add_run(target, source, 1, plus);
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
            for_each_index::<0>(slices, table, &walk, 0..walk.count, move |slice, source| {
                if let Some((_, target)) = slice.filter(|(slice, _)| mine.contains(&(slice & (owners - 1)))) {
                    add_run(target, source, scalars, plus);
                }
            })
        };
        known_good.fetch_and(good, Ordering::Relaxed);
        Ok(())
    })?;
    Ok(known_good.into_inner())
}

/// The f32 sums of one slice of halves, which are laid out as `runs` and `run_length` say.
struct SliceSums {
    runs: Walk<2>,
    run_length: usize,
}

/// A sum with no terms. Adding -0 changes nothing, whereas +0 would turn a -0 into +0.
const NOTHING: f32 = -0.0;

impl SliceSums {
    /// Calls `visit` with each run's sums, and its offsets in the target and the source.
    #[inline(always)]
    fn for_each_run(&self, sums: &mut [f32], mut visit: impl FnMut(&mut [f32], [isize; 2])) {
        if self.runs.count == 1 {
            return visit(sums, [0; 2]);
        }
        for (run, sums) in sums.chunks_mut(self.run_length).enumerate() {
            visit(sums, self.runs.locate(run));
        }
    }

    /// # Safety
    /// `source` is the address of a slice of `H`.
    #[inline(always)]
    unsafe fn add<H: Stored<Computed = f32>>(&self, sums: &mut [f32], source: usize) {
        self.for_each_run(
            sums,
            #[inline(always)]
            |sums, [_, run]| {
                for (i, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: passed on from the caller.
                    *sum += unsafe { read::<H>(at(source, run) + i * size_of::<H>()) }.widen();
                }
            },
        );
    }

    /// Moves the sums into the target, rounding once.
    ///
    /// # Safety
    /// `target` is the address of a slice of `H` that no other thread touches.
    #[inline(always)]
    unsafe fn flush<H: Stored<Computed = f32>>(&self, sums: &mut [f32], target: usize) {
        let is_nothing = |sum: &f32| sum.to_bits() == NOTHING.to_bits();
        if sums.len() > 1 && sums.iter().all(is_nothing) {
            return;
        }
        // An element that received nothing is not written. Which ones did is too random to branch on.
        let mut spare = H::narrow(0.0);
        let spare = (&raw mut spare).expose_provenance();
        self.for_each_run(
            sums,
            #[inline(always)]
            |sums, [run, _]| {
                for (i, sum) in sums.iter_mut().enumerate() {
                    let element = at(target, run) + i * size_of::<H>();
                    let to = select_unpredictable(is_nothing(sum), spare, element);
                    // SAFETY: passed on from the caller.
                    unsafe {
                        write(to, H::narrow(read::<H>(element).widen() + std::mem::replace(sum, NOTHING)))
                    };
                }
            },
        );
    }
}

/// Sums each batch item's terms in f32, and rounds once. Tells whether every index was good.
///
/// # Safety
/// As for [`run`]; the target and the source hold `H`.
unsafe fn through_sums<H: Stored<Computed = f32>>(add: &IndexAdd) -> Result<bool> {
    let slices = &add.slices;
    let items = slices.walk(&[Kind::Batch], [TABLE]);
    let positions = slices.positions().only([None, Some(0), Some(1)]);
    let (runs, run_length) = slices.runs_of_a_slice();
    let (per_item, width, layout) =
        (slices.count / items.count, runs.count * run_length, SliceSums { runs, run_length });
    let dense = slices.length / SLICES_PER_INDEX <= per_item;
    let mut sums = filled(if dense { slices.length * width } else { width }, NOTHING)?;
    let mut terms = filled(if dense { 0 } else { per_item }, (0, 0, 0))?;
    let (table, mut all_good) = (Table::of(slices), true);
    for item in 0..items.count {
        let ([offset], steps) = (items.locate(item), item * per_item..(item + 1) * per_item);
        // SAFETY: the walks stay inside the views, and a slice that an index resolves to lies in the target
        // and, if they are dense, in the sums.
        unsafe {
            if dense {
                let address = sums.as_mut_ptr().expose_provenance();
                let of_sums = Table { address, stride: (width * size_of::<f32>()) as isize, distant: true };
                all_good &= for_each_index::<0>(
                    slices,
                    of_sums,
                    &positions,
                    steps,
                    #[inline(always)]
                    |slice, source| match slice {
                        Some((_, sum)) if width == 1 => {
                            add_run(sum, source, 1, |sum: f32, x: H| sum + x.widen())
                        }
                        Some((_, sums)) => {
                            layout.add::<H>(std::slice::from_raw_parts_mut(pointer(sums), width), source)
                        }
                        None => {}
                    },
                );
                // Adjacent scalars are flushed as one slice.
                let together = if width == 1 && table.stride == size_of::<H>() as isize {
                    sums.len().max(1)
                } else {
                    width
                };
                for (slice, sums) in sums.chunks_mut(together).enumerate() {
                    layout.flush::<H>(sums, table.slice(offset, slice));
                }
                continue;
            }
            terms.clear();
            all_good &= for_each_index::<0>(slices, table, &positions, steps, |slice, source| {
                terms.extend(slice.map(|(slice, _)| (slice, terms.len(), source)));
            });
            terms.sort_unstable();
            for run in terms.chunk_by(|a, b| a.0 == b.0) {
                run.iter().for_each(|&(.., source)| layout.add::<H>(&mut sums, source));
                layout.flush::<H>(&mut sums, table.slice(offset, run[0].0));
            }
        }
    }
    Ok(all_good)
}
