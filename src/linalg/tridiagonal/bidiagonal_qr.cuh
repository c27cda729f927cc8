// The implicit QR iteration on a real upper bidiagonal matrix, with sweeps as in ql.cuh: from the last row
// up. A block with a zero on its diagonal takes Demmel and Kahan's sweep, which has no shift and moves that
// zero to the top.
#pragma once
#include "ql.cuh"

// The matrix was reduced from one whose largest entry is near 1. The values that it leaves have either sign.
// The left vectors' rotations come first, and those of the right ones CAPACITY later.
template <class Real, int CAPACITY>
struct BidiagonalQr {
  static constexpr Real NEGLIGIBLE = QlIteration<Real>::NEGLIGIBLE;

  Real *diagonal, *couplings;
  PlaneRotation<Real>* rotations;
  int n;
  // The rows before this have converged.
  int first = 0;
  i64 sweeps = 0;

  INLINE Sweep next() {
    while (first < n - 1 && splits_after(first)) ++first;
    if (first >= n - 1) return {0, 0, false};
    if (++sweeps > QlIteration<Real>::SWEEPS_PER_VALUE * n) return {0, 0, true};
    int last = first;
    bool has_zero = false;
    for (;; ++last) {
      if (fabs(diagonal[last]) <= NEGLIGIBLE) diagonal[last] = 0, has_zero = true;
      if (last == n - 1 || (last > first && splits_after(last))) break;
    }
    couplings[last] = 0;
    if (has_zero) chase_without_shift(last);
    else chase(last);
    return {first, last, false};
  }

 private:
  INLINE bool splits_after(int k) const {
    return fabs(couplings[k]) <= fma(fabs(diagonal[k]) + fabs(diagonal[k + 1]), 2 * EPS<Real>, NEGLIGIBLE);
  }

  // Turns (x, y) into (x, 0).
  static INLINE PlaneRotation<Real> clear(Real& x, Real y) {
    const Real squared = plus_square(square(x), y);
    if (!(squared > TINY<Real> / EPS<Real>)) return {1, 0};
    const Real inverse = inverse_root(squared);
    const Real c = x * inverse, s = y * inverse;
    x = squared * inverse;
    // Lengths near 1 round with a bias, which would add up without this step back to the unit circle.
    const Real excess =
        (fabs(c) > fabs(s) ? plus_square(fma(c, c, Real(-1)), s) : plus_square(fma(s, s, Real(-1)), c)) *
        Real(-0.5);
    return {fma(c, excess, c), fma(s, excess, s)};
  }

  // The smaller singular value of the leading 2 x 2 block.
  INLINE Real shift() const {
    const Real f = fabs(diagonal[first]), h = fabs(diagonal[first + 1]), g = square(couplings[first]);
    return 2 * f * h / (sqrt(plus_square(g, f + h)) + sqrt(plus_square(g, f - h)));
  }

  INLINE void chase(int last) const {
    const Real sigma = shift();
    Real d = diagonal[last], e = couplings[last - 1];
    Real f = (fabs(d) - sigma) * (copysign(Real(1), d) + sigma / d), bulge = e;
    NO_UNROLL for (int k = last - 1; k >= first; --k) {
      const PlaneRotation<Real> left = rotations[k] = clear(f, bulge);
      if (k < last - 1) couplings[k + 1] = f;
      left.apply(e, d);
      Real above = left.c * diagonal[k];
      const PlaneRotation<Real> right = rotations[CAPACITY + k] = clear(d, left.s * diagonal[k]);
      diagonal[k + 1] = d;
      right.apply(above, e);
      const Real next = k > first ? couplings[k - 1] : 0;
      f = e, d = above, bulge = right.s * next, e = right.c * next;
    }
    diagonal[first] = d;
    couplings[first] = f;
  }

  INLINE void chase_without_shift(int last) const {
    PlaneRotation<Real> left = {1, 0}, right = {1, 0};
    NO_UNROLL for (int k = last - 1; k >= first; --k) {
      Real length = diagonal[k + 1] * left.c;
      left = rotations[k] = clear(length, couplings[k]);
      if (k < last - 1) couplings[k + 1] = right.s * length;
      length *= right.c;
      right = rotations[CAPACITY + k] = clear(length, diagonal[k] * left.s);
      diagonal[k + 1] = length;
    }
    const Real rest = diagonal[first] * left.c;
    diagonal[first] = rest * right.c;
    couplings[first] = rest * right.s;
  }
};
