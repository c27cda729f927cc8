// The eigenvector of a tridiagonal matrix for a known value, from one twisted factorization in double
// precision.
//
// Such vectors overlap by about the rounding of a double over the gap between their values. Where that
// matters, the caller takes from each vector its parts along those before it. That leaves the squares of the
// overlaps.
#pragma once
#include "sturm.cuh"

// Values of single precision that are further apart than this need no such step.
constexpr double CLOSE = 0x1p-26;

// Whether one step is enough for a vector, given the sum of its overlaps' squares.
template <class Real>
INLINE bool can_be_projected(Real squared_overlap) {
  return squared_overlap <= 2 * EPS<Real>;
}

// The logarithm to base 2 of a normal magnitude.
INLINE float quick_log(float x) {
#ifdef __CUDA_ARCH__
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(fabs(x)));
  return x;
#else
  return log(fabs(x)) * 1.44269504f;
#endif
}

INLINE float quick_log(double x) {
  const u32 high = bit_cast<u64>(x) >> 32;
  return float(int(high >> 20 & 0x7ff) - 1023) +
         quick_log(bit_cast<float>(0x3f800000 | (high & 0xfffff) << 3));
}

// `vector.each<ASCENDS, READS, WRITES>(body)` calls body(entry, k) on each row, in order. The vector gets 1
// at about its largest entry, and finish(entry, k) sees each in the end.
template <class Matrix, class Vector, class Finish>
INLINE void twist(const Matrix& matrix, double shift, Vector& vector, Finish finish) {
  using Real = typename Matrix::Coupling;
  // Entries next to a tiny singular value's large ratios would underflow in single precision.
  using Running = Either<Matrix::IS_RELATIVE, double, Real>;
  // So that the ratios stay in the range of a float.
  const double least = Matrix::IS_RELATIVE ? shift * 0x1p-56 : 0x1p-80;
  const auto pivot_inverse = [&](double pivot) {
    return unscaled_reciprocal(fabs(pivot) < least ? least : pivot);
  };

  // Or the compiler would keep what one pass has computed for the next, in registers that it does not have.
  const auto forget = [&] {
#ifdef __CUDA_ARCH__
    asm volatile("" : "+d"(shift)::"memory");
#endif
  };

  double inverse = 0;
  vector.template each<true, false, true>([&](Real& entry, int k) {
    inverse = pivot_inverse(fma(-matrix.squares[k], inverse, matrix.shifted(k, shift)));
    entry = inverse;
  });

  // The residual of the factorization that is twisted at row k, over that at row k + 1, is the ratio of
  // the pivots from the top and from the bottom there. The least residual marks the largest entry.
  forget();
  double carried = 0;
  const auto from_bottom = [&](int k) {
    inverse = pivot_inverse(matrix.shifted(k, shift) - carried);
    carried = matrix.squares[k] * inverse;
    return Real(inverse);
  };
  int centre = 0;
  float level = 0, lowest = LARGEST<float>;
  vector.template each<false, true, false>([&](Real& entry, int k) {
    level -= quick_log(entry);
    centre = level < lowest ? k : centre;
    lowest = fmin(lowest, level);
    level += quick_log(from_bottom(k));
  });

  // Entries before the centre follow from the next one. Those after it get their ratio to the one before.
  forget();
  carried = 0;
  Running running = 0;
  Real next_coupling = 0;
  vector.template each<false, true, true>([&](Real& entry, int k) {
    const Real ratio = -matrix.couplings[k] * from_bottom(k);
    running = k >= centre ? 1 : -next_coupling * entry * running;
    entry = k > centre ? ratio : Real(running);
    next_coupling = matrix.couplings[k];
  });
  vector.template each<true, true, true>([&](Real& entry, int k) {
    running = k > centre ? running * entry : entry;
    entry = running;
    finish(entry, k);
  });
}
