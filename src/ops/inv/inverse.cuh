// What the inverse's kernels share: their arguments, the norms, and the verdict on a matrix.
#pragma once
#include "pivot.cuh"

using T = ComputedOf<Stored>;
using Real = RealOf<Stored>;

// Mirrors `Operands` in mod.rs.
struct Operands {
  Batch batch;
  Operand<Stored> a, out;
  Operand<int> info;
  Operand<Real> rcond;
};

// Norms are summed with this weight, a power of two under 1 / (2 n), so that they are finite exactly when
// every entry is.
constexpr Real norm_weight(i64 n) {
  Real weight = 0.5;
  for (i64 covered = 1; covered < n; covered *= 2) weight /= 2;
  return weight;
}

// Adds an entry of the inverse to its row's sum. An entry that `Stored` cannot hold makes the sum NaN.
INLINE Real plus_result(Real sum, T x, Real weight) {
  if (IS_HALF<Stored>) sum = fma(abs1(widen(narrow<Stored>(x))), Real(0), sum);
  return plus_modulus(sum, x, weight);
}

struct Verdict {
  Info info;
  Real rcond;

  // Takes the weighted infinity norms of the matrix and of its computed inverse.
  INLINE Verdict(Real a_norm, Breakdown breakdown, Real x_norm, Real weight)
      : info(breakdown.info()), rcond(0) {
    if (!is_finite(a_norm)) {
      info = {INFO_NONFINITE, 0}, rcond = not_a_number<Real>();
    } else if (!info.failed() && !is_finite(x_norm)) {
      info.solve = INFO_OVERFLOW;
    } else if (!info.failed()) {
      rcond = weight * weight / (a_norm * x_norm);
      if (rcond < EPS<Real>) info.solve = INFO_ILL_CONDITIONED;
    }
  }

  INLINE void publish(i64 item, const Operands& operands, const Reporter& reporter) const {
    if (operands.rcond.data) *operands.batch.matrix(operands.rcond, item).data = rcond;
    ::publish(info, item, operands.batch, operands.info, reporter);
  }
};

struct Arguments : Operands {
  Reporter reporter;
  // For the general kernel alone.
  i64 n;
  char* workspace;
  i64 workspace_pitch;
};
