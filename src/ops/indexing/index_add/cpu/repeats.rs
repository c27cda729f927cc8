//! Finds the batch items in which some slice may receive too many terms to add them in place.

use std::ops::Range;

use super::overflow::IN_PLACE;
use crate::cpu::filled;
use crate::error::Result;
use crate::ops::indexing::slices::Slices;
use crate::ops::indexing::slices::cpu::for_each_slice;

/// Slices share counters, which then stay in cache. At this load, chance seldom fills one.
const INDICES_PER_COUNTER: usize = 8;
/// Repeats usually show in this first part of an item's indices.
const FIRST_PART: usize = 16;

/// Tells for each of the `items`. It never misses one, and an item's answer depends on it alone.
///
/// # Safety
/// The indices are valid host memory.
pub unsafe fn find(slices: &Slices, items: usize) -> Result<Vec<bool>> {
    let (per_item, mut repeats) = (slices.count / items, filled(items, true)?);
    if slices.length <= per_item / INDICES_PER_COUNTER {
        return Ok(repeats);
    }
    let mut counters = filled(per_item.div_ceil(INDICES_PER_COUNTER).next_power_of_two(), 0u8)?;
    let mask = counters.len() - 1;
    for (item, repeats) in repeats.iter_mut().enumerate() {
        counters.fill(0);
        let fills_a_counter = |steps: Range<usize>| {
            let counts = counters.as_mut_ptr();
            // SAFETY: the walk stays inside the indices, and the mask leaves the number of a counter.
            unsafe {
                for_each_slice(slices, steps, move |slice| {
                    let count = counts.add(slice & mask);
                    *count = (*count).saturating_add(1);
                })
            };
            usize::from(counters.iter().fold(0, |most, &count| most.max(count))) > IN_PLACE
        };
        let (start, end) = (item * per_item, (item + 1) * per_item);
        let middle = start + per_item / FIRST_PART;
        *repeats = [start..middle, middle..end].into_iter().any(fills_a_counter);
    }
    Ok(repeats)
}
