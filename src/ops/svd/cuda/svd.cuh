// What all the SVD's kernels share: their types, and the verdict on a matrix. X = L S Z^T, where X is the
// tall one of A and its transpose.
#pragma once
#include "arithmetic.cuh"
#include "fault.cuh"
#include "place.cuh"
#include "signs.cuh"

using T = ComputedOf<Stored>;
using Real = RealOf<Stored>;

// The type that singular values are stored in.
using Value = PartOf<Stored>;

// The `rtol` of an item of the part: its own, if the call has one for each.
template <class Args>
INLINE double cut_off(const Args& args, i64 index) {
  if (!args.rtols.data || index >= args.part.count) return args.rtol;
  return load(args.part.batch.address(args.rtols, args.part.first + index));
}

// `extreme` is the largest singular value, or for the pseudo-inverse the largest reciprocal that it keeps.
INLINE Info verdict(int task, bool finite, bool converged, Real extreme, double rtol = 0) {
  // An entry of the pseudo-inverse can exceed its norm by rounding.
  if (task == PINV) extreme *= Real(1 + 0x1p-14);
  if (!finite) return {INFO_NONFINITE, 0};
  if (!(rtol >= 0)) return {1, 0};
  if (!converged) return {0, INFO_NOT_CONVERGED};
  return {0, task >= POLAR || is_finite(widen(narrow<Value>(extreme))) ? 0 : INFO_OVERFLOW};
}

// The sign rule applies to the rows of Vh.
constexpr Real LEADING = LEADING_PART;
