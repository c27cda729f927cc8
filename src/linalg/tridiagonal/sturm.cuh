// A real symmetric tridiagonal matrix in shared memory, and its Sturm sequence in double precision.
//
// Vectors that are found apart are orthogonal only if their values are. So a matrix of single precision is
// first shaken by less than its rounding error, which parts equal values by far more than double's.
#pragma once
#include "arithmetic.cuh"

// What the sequence shows at one point: the eigenvalues below it, and the characteristic polynomial.
struct Sample {
  int count;
  float mantissa;
  int exponent;

  INLINE float over(Sample other) const {
    const int difference = lesser(greater(exponent - other.exponent, -120), 120);
    return mantissa * unscaled_reciprocal(other.mantissa) * bit_cast<float>(difference + 127 << 23);
  }
};

// Rows are taken this many at a time.
constexpr int RUN = 8;

// Irregular, and at most 2^-25.
constexpr double shake(u32 k) { return int((k * k + 1) * 2654435769u) * 0x1p-56; }

// The eigenvalues lie within 1 of zero. With IS_GOLUB_KAHAN the diagonal is zero, and the couplings are a
// bidiagonal matrix's entries in turn. The positive eigenvalues are then its singular values, and all is
// accurate relative to each of those.
template <class Real, bool IS_GOLUB_KAHAN>
struct Tridiagonal {
  using Coupling = Real;
  static constexpr bool IS_RELATIVE = IS_GOLUB_KAHAN, IS_SINGLE = sizeof(Real) == 4;
  // A coupling of zero would end the sequence, so this takes its place.
  static constexpr double LEAST = IS_SINGLE ? 0x1p-44 : 0x1p-68;
  // No singular value is sought below this, so that the vectors' ratios stay in range.
  static constexpr double FLOOR = IS_SINGLE ? 0x1p-64 : 0x1p-100;

  // Each is aligned to a pack. A coupling, and its square, is that to the row before.
  double *diagonal, *squares;
  Real* couplings;
  // With the padding, a multiple of RUN.
  int order;
  // The eigenvalues that lie below the range of interest.
  int skipped = 0;

  INLINE void set(int k, double entry, double coupling) const {
    if (!IS_GOLUB_KAHAN) diagonal[k] = entry;
    couplings[k] = coupling;
    squares[k] = square(coupling);
  }

  // Rows from n on are padding, whose values lie beyond the range.
  INLINE void set_row(int k, int n, Real entry, Real coupling, bool shakes) const {
    set(k, k < n ? entry + (shakes ? shake(k) : 0) : 2,
        k == 0  ? 0
        : k < n ? fmax(double(coupling), LEAST)
                : LEAST);
  }

  // A row of zeros has a value of exactly zero, which LEAST and the shake have moved. So in a matrix that has
  // one, a value that cannot be told from zero is zero.
  static INLINE double flushed(double value, bool has_zero_row) {
    return has_zero_row && fabs(value) < (IS_RELATIVE ? 1024 * LEAST : EPS<Real> / 2) ? 0 : value;
  }

  // Of T - x I.
  INLINE double shifted(int k, double x) const { return IS_GOLUB_KAHAN ? -x : diagonal[k] - x; }

  // The sign changes among the leading minors of T - x I. They need no division, only a new scale at times.
  INLINE Sample at(double x) const {
    double minor = 1, previous = 0;
    int count = -skipped, exponent = 0;
    NO_UNROLL for (int start = 0; start < order; start += RUN) {
      double entries[RUN], squared[RUN];
      if (!IS_GOLUB_KAHAN) read_packed<2>(entries, diagonal + start);
      read_packed<2>(squared, squares + start);
      u32 signs = with_sign(0, minor);
      UNROLL for (int k = 0; k < RUN; ++k) {
        const double next = fma(IS_GOLUB_KAHAN ? -x : entries[k] - x, minor, -squared[k] * previous);
        previous = minor;
        minor = next;
        signs = with_sign(signs, minor);
      }
      count += __popc((signs ^ signs >> 1) & ((1 << RUN) - 1));
      const int field = greater(high_word(minor) & 0x7ff00000, high_word(previous) & 0x7ff00000);
      const double down = bit_cast<double>(u64(0x7fe00000 - field) << 32);
      exponent += field >> 20;
      minor *= down;
      previous *= down;
    }
    return {count, float(minor), exponent};
  }

 private:
  static INLINE u32 high_word(double x) { return bit_cast<u64>(x) >> 32; }

  // Shifts the sign of x into the bits.
  static INLINE u32 with_sign(u32 bits, double x) {
#ifdef __CUDA_ARCH__
    return __funnelshift_l(high_word(x), bits, 1);
#else
    return bits << 1 | high_word(x) >> 31;
#endif
  }
};
