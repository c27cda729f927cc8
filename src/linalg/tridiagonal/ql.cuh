// The implicit QL iteration with Wilkinson's shift, on a real symmetric tridiagonal matrix. One thread chases
// the bulge and lists its rotations, and then any number of threads apply them to the vectors.
#pragma once
#include "arithmetic.cuh"

template <class Real>
struct alignas(2 * sizeof(Real)) PlaneRotation {
  Real c, s;

  // On entries k and k + 1 of a row.
  template <class T>
  INLINE void apply(T& x, T& y) const {
    const T turned = plus_multiple(y * c, x, s);
    x = plus_multiple(x * c, y, -s);
    y = turned;
  }
};

// Rotations `last` - 1 down to `first` make one sweep. An empty one ends the iteration.
struct Sweep {
  int first, last;
  bool has_failed;

  INLINE bool is_empty() const { return first == last; }
};

// Applies a sweep to one row of the vectors, whose entries lie `pitch` apart. A strip's loads all start
// before its first store.
template <class T, class Index>
INLINE void rotate_row(T* row, Index pitch, const PlaneRotation<RealOf<T>>* rotations, Sweep sweep) {
  constexpr int AHEAD = 8;
  T carried = row[sweep.last * pitch];
  NO_UNROLL for (int top = sweep.last - 1; top >= sweep.first; top -= AHEAD) {
    T strip[AHEAD];
    UNROLL for (int s = 0; s < AHEAD; ++s) strip[s] = top - s >= sweep.first ? row[(top - s) * pitch] : T{};
    UNROLL for (int s = 0; s < AHEAD; ++s) {
      if (top - s < sweep.first) break;
      rotations[top - s].apply(strip[s], carried);
      row[(top - s + 1) * pitch] = carried;
      carried = strip[s];
    }
  }
  row[sweep.first * pitch] = carried;
}

// The matrix was reduced from one whose largest entry is near 1. `subdiagonal` has room for n entries.
template <class Real>
struct QlIteration {
  static constexpr Real NEGLIGIBLE = EPS<Real> / 16;
  // An eigenvalue takes about two.
  static constexpr i64 SWEEPS_PER_VALUE = 30;

  Real *diagonal, *subdiagonal;
  PlaneRotation<Real>* rotations;
  int n;
  // The rows of the block that is being worked on. Those before it have converged.
  int first = 0, last = 0;
  i64 sweeps = 0;

  INLINE Sweep next() {
    while (first < n - 1 && splits_after(first)) ++first;
    if (first >= n - 1) return {0, 0, false};
    if (++sweeps > SWEEPS_PER_VALUE * n) return {0, 0, true};
    if (last <= first) {
      last = first + 1;
      while (last < n - 1 && !splits_after(last)) ++last;
    }
    const Sweep sweep = {first, last, false};
    chase();
    return sweep;
  }

 private:
  INLINE bool splits_after(int k) const {
    return is_negligible(subdiagonal[k], diagonal[k], diagonal[k + 1]);
  }

  static INLINE bool is_negligible(Real entry, Real above, Real below) {
    return fabs(entry) <= fma(fabs(above) + fabs(below), EPS<Real> / 2, NEGLIGIBLE);
  }

  // The eigenvalue of the leading 2 x 2 block that is nearer to its first entry.
  INLINE Real shift() const {
    const Real half_gap = (diagonal[first + 1] - diagonal[first]) / 2, squared = square(subdiagonal[first]);
    return diagonal[first] - squared / (half_gap + copysign(sqrt(plus_square(squared, half_gap)), half_gap));
  }

  // It also notes where the block splits, so that the next sweep need not search.
  INLINE void chase() {
    const int end = last;
    Real below = diagonal[end], pivot = below - shift(), c = 1, s = 1, moved = 0, finished = 0;
    Real above = diagonal[end - 1], entry = subdiagonal[end - 1];
    NO_UNROLL for (int k = end - 1; k >= first; --k) {
      // These loads are ahead of their use, since each step waits for the one before.
      const int ahead = greater(k - 1, first);
      const Real next_above = diagonal[ahead], next_entry = subdiagonal[ahead];
      const Real bulge = s * entry, kept = c * entry, squared = plus_square(square(pivot), bulge);
      const bool turns = squared > TINY<Real> / EPS<Real>;
      const Real inverse = !turns ? 0 : sizeof(Real) == 4 ? inverse_root(squared) : quick_rsqrt(squared);
      c = turns ? pivot * inverse : 1;
      s = bulge * inverse;
      const Real lower = below - moved, mixed = fma(above - lower, s, 2 * c * kept);
      moved = s * mixed;
      pivot = fma(c, mixed, -kept);
      rotations[k] = {c, s};
      diagonal[k + 1] = lower + moved;
      subdiagonal[k + 1] = squared * inverse;
      if (is_negligible(squared * inverse, lower + moved, finished)) last = k + 1;
      finished = lower + moved;
      below = above;
      above = next_above;
      entry = next_entry;
    }
    diagonal[first] = below - moved;
    subdiagonal[first] = pivot;
    subdiagonal[end] = 0;
  }
};
