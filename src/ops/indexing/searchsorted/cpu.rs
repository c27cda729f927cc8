//! `searchsorted` on the CPU. As in `bound.cuh`, each key becomes a bound, and the search counts the values
//! that are at most that. Several bisections advance together, so that their cache misses overlap.

use std::hint::select_unpredictable;
use std::ops::Range;

use half::{bf16, f16};

use super::SearchSorted;
use crate::cpu::for_each_range;
use crate::error::Result;
use crate::ops::indexing::element::{Number, at, read, write};

const TOGETHER: usize = 16;

/// A type that holds every float, or every integer.
trait Wide: Copy + Default + PartialOrd {
    /// `None` for a key that lies after anything that an array could hold.
    fn from_float(key: f64, right: bool) -> Option<Self>;
    fn from_integer(key: i128, right: bool) -> Option<Self>;
}

impl Wide for f64 {
    #[inline(always)]
    fn from_float(key: f64, right: bool) -> Option<Self> {
        match right {
            _ if key.is_nan() => (!right).then_some(f64::INFINITY),
            true => Some(key),
            // No value is at most NaN.
            false => Some(if key == f64::NEG_INFINITY { f64::NAN } else { key.next_down() }),
        }
    }

    #[inline(always)]
    fn from_integer(key: i128, right: bool) -> Option<Self> {
        if key.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
            return Self::from_float(key as i64 as f64, right);
        }
        let nearest = key as f64;
        Self::from_float(nearest, (nearest as i128) < key + i128::from(right))
    }
}

impl Wide for i128 {
    #[inline(always)]
    fn from_float(key: f64, right: bool) -> Option<Self> {
        (!key.is_nan())
            .then(|| if right { key.floor() as i128 } else { (key.ceil() as i128).saturating_sub(1) })
    }

    #[inline(always)]
    fn from_integer(key: i128, right: bool) -> Option<Self> {
        Some(key - i128::from(!right))
    }
}

/// # Safety
/// The views describe valid host memory, and `out` overlaps nothing.
pub unsafe fn run(search: &SearchSorted) -> Result<()> {
    let search_keys = match search.value_type {
        Number::I8 => search_keys::<i8, i128>,
        Number::I16 => search_keys::<i16, i128>,
        Number::I32 => search_keys::<i32, i128>,
        Number::I64 => search_keys::<i64, i128>,
        Number::U8 => search_keys::<u8, i128>,
        Number::U16 => search_keys::<u16, i128>,
        Number::U32 => search_keys::<u32, i128>,
        Number::U64 => search_keys::<u64, i128>,
        Number::F16 => search_keys::<f16, f64>,
        Number::BF16 => search_keys::<bf16, f64>,
        Number::F32 => search_keys::<f32, f64>,
        Number::F64 => search_keys::<f64, f64>,
    };
    for_each_range(search.walk.count, 4 * (2 + (search.length | 1).ilog2() as usize), |keys, _| {
        // SAFETY: passed on from the caller; the tasks' keys are distinct.
        unsafe { search_keys(search, keys) };
        Ok(())
    })
}

#[derive(Clone, Copy, Default)]
struct Query<W> {
    array: usize,
    out: usize,
    bound: W,
    after_all: bool,
}

/// # Safety
/// As for [`run`]; the array holds `T`, and no other thread has these keys.
unsafe fn search_keys<T: Into<W>, W: Wide>(search: &SearchSorted, keys: Range<usize>) {
    let SearchSorted { key_type, right, .. } = *search;
    let (mut queries, mut waiting) = ([Query::<W>::default(); TOGETHER], 0);
    let integer_keys = key_type.is_integer();
    search.walk.for_each(keys, |[array, key, out]| {
        let key = at(search.keys.address, key);
        // SAFETY: the walk stays inside the views.
        let bound = unsafe {
            if integer_keys {
                W::from_integer(key_type.read_integer(key), right)
            } else {
                W::from_float(key_type.read_float(key), right)
            }
        };
        let (array, out) = (at(search.sorted.address, array), at(search.out.address, out));
        queries[waiting] = Query { array, out, bound: bound.unwrap_or_default(), after_all: bound.is_none() };
        waiting = (waiting + 1) % TOGETHER;
        if waiting == 0 {
            // SAFETY: as above.
            unsafe { answer::<T, W>(search, &queries) };
        }
    });
    if waiting > 0 {
        let first = queries[0];
        queries[waiting..].fill(first);
        // SAFETY: as above; the first query is merely answered again.
        unsafe { answer::<T, W>(search, &queries) };
    }
}

/// # Safety
/// Each query names one of the search's arrays, which hold `T`, and an element of `out` that is this thread's.
#[inline(never)]
unsafe fn answer<T: Into<W>, W: Wide>(search: &SearchSorted, queries: &[Query<W>; TOGETHER]) {
    let SearchSorted { length, stride, .. } = *search;
    // SAFETY: only called with places below `length`.
    let within = |query: &Query<W>, i: usize| unsafe {
        read::<T>(at(query.array, i as isize * stride)).into() <= query.bound
    };
    let (mut found, mut left) = ([0; TOGETHER], length);
    while left > 1 {
        let half = left / 2;
        for (query, found) in queries.iter().zip(&mut found) {
            *found = select_unpredictable(within(query, *found + half), *found + half, *found);
        }
        left -= half;
    }
    for (query, found) in queries.iter().zip(found) {
        let count =
            if query.after_all || length == 0 { length } else { found + usize::from(within(query, found)) };
        // SAFETY: passed on from the caller.
        unsafe {
            if search.has_wide_out() {
                write(query.out, count as i64)
            } else {
                write(query.out, count as i32)
            }
        }
    }
}
