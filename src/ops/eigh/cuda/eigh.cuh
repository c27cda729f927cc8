// What all the kernels share: their types, what becomes of an eigenvalue, and the verdict. Constant: TASK.
// The matrix is decomposed at a scale where its largest entry is near 1.
#pragma once
#include "fault.cuh"
#include "state.cuh"

// The type that eigenvalues are stored in.
using Value = PartOf<Stored>;

#include "arguments.cuh"

constexpr bool HAS_VECTORS = TASK != VALUES;

// How a decomposition went.
struct Outcome {
  Scale<Real> scale;
  bool is_finite, has_converged;
};

struct Arguments : EighArguments {
  // Entry (i, j) of the matrix, from that of the triangle that `a` has.
  INLINE T entry(Stored stored, int i, int j) const {
    const T x = widen(stored);
    return i == j ? from_real<T>(real_part(x)) : conjugates ? conj(x) : x;
  }

  // The results ascend by this.
  INLINE Real key(Real value) const { return is_svd ? -fabs(value) : value; }

  // `top` is the largest magnitude among the eigenvalues.
  INLINE bool is_indefinite(Real value, Real top) const {
    if (TASK != FUNCTION) return false;
    return function == FUNCTION_LOG ? value <= 0 : function == FUNCTION_POWER && value < -Real(rtol) * top;
  }

  // The eigenvalue of the result, or the singular value.
  INLINE Real result(Real value, Real top, Scale<Real> scale) const {
    const Real unscaled = value * scale.up;
    if (TASK != FUNCTION) return is_svd ? fabs(unscaled) : unscaled + 0;
    if (function == FUNCTION_EXP) return exp(unscaled);
    const bool is_dropped = fabs(value) <= Real(rtol) * top;
    if (function == FUNCTION_PINV) return is_dropped ? 0 : scale.down / value;
    // The result may be in range although the eigenvalue is not. Then its two factors go in separately.
    const bool splits = !is_finite(unscaled) || (unscaled < TINY<Real> && scale.up < 1);
    const Real base = fmax(splits ? value : unscaled, Real(0));
    if (function == FUNCTION_LOG) return splits ? log(base) + log(scale.up) : log(base);
    if (Real(p) < 0 && is_dropped) return 0;
    return splits ? power(base) * power(scale.up) : power(base);
  }

  // `extreme` is the largest magnitude that `result` gave.
  INLINE Info verdict(Outcome outcome, bool has_indefinite, Real extreme) const {
    if (!outcome.is_finite) return {INFO_NONFINITE, 0};
    if (!outcome.has_converged) return {0, INFO_NOT_CONVERGED};
    if (has_indefinite) return {INFO_INDEFINITE, 0};
    // An entry of the result can exceed its norm by rounding.
    if (TASK == FUNCTION) extreme *= Real(1 + 0x1p-14);
    return {0, is_finite(widen(narrow<Value>(extreme))) ? 0 : INFO_OVERFLOW};
  }

  // What goes to `vectors` and to `left`. An SVD has Vh = V^H, and U = V times the eigenvalues' signs.
  // Adding zero erases the sign of a zero.
  INLINE Stored vector_entry(T x, Real value, bool is_left) const {
    return narrow<Stored>((is_left ? (value < 0 ? -x : x) : is_svd ? conj(x) : x) + T{});
  }

 private:
  INLINE Real power(Real x) const {
    const Real exponent = p;
    if (fabs(exponent) != Real(0.5)) return pow(x, exponent);
    return exponent > 0 ? sqrt(x) : 1 / sqrt(x);
  }
};
