// What the LU kernels share. Types: Input, of the matrices or factors that are read, and Stored, of the
// right-hand sides and results.
#pragma once
#include "pivot.cuh"

using T = ComputedOf<Stored>;
using Real = RealOf<Stored>;

// Mirrors `Task` in job.rs.
enum Task { FACTOR, SOLVE, SOLVE_FACTORED, DETERMINANT, INVERT };

// What one kernel leaves in the workspace for later ones about a matrix. It starts as zeros.
struct alignas(8) Summary {
  double norm;
  Info info;
  u64 exponent;  // signed: the rows were scaled, in all, by 2 to the minus this

  INLINE void raise_norm(double value) {
    if (value != 0) atomicMax(reinterpret_cast<u64*>(&norm), bit_cast<u64>(fabs(value)));
  }
};

// Mirrors `Operands` in job.rs, which says what each is.
struct Operands {
  Batch batch;
  Operand<Input> a;
  Operand<Stored> b, out;
  Operand<int> pivots, order, info;
  Operand<char> real;
  Operand<Summary> summary;
};

// Which row is at `place` after the swaps pivot(0), ..., pivot(steps - 1), all counted from 0.
template <class Pivot>
INLINE int row_at(int place, int steps, Pivot pivot) {
  _Pragma("unroll 4") for (int k = steps - 1; k >= 0; --k) {
    const int other = pivot(k);
    place = place == k ? other : place == other ? k : place;
  }
  return place;
}

// The verdict on factors that the caller gave.
INLINE Info judge_given_factors(bool finite, bool bad_pivot, Breakdown breakdown) {
  return !finite ? Info{INFO_NONFINITE, 0} : bad_pivot ? Info{INFO_BAD_PIVOT, 0} : breakdown.info();
}

// `lu_factor` keeps a singular matrix's factors.
INLINE bool keeps_factors(Info info) { return info.factor >= 0 && info.solve >= 0; }

// What the columns of a solution say about the matrix. The values are ordered, so the worst is a maximum.
enum Outcome : u32 { SOLVED, DOUBTFUL, OVERFLOWED };

// The size of an entry of b or of x, as `judge_column` takes them.
INLINE Real entry_size(T x) { return plus_result<Stored>(0, x, IS_COMPLEX<T> ? 0.5 : 1); }

// Takes the matrix's weighted norm (0 if it is not known), and a column's largest entries in b and x.
INLINE Outcome judge_column(Real a_norm, Real weight, Real b_size, Real x_size) {
  if (!is_finite(b_size)) return SOLVED;
  if (!is_finite(x_size)) return OVERFLOWED;
  // eps |A| |x| > |b|, multiplied in the order that leaves the range only if the product does.
  const Real product = greater(a_norm, x_size) * (EPS<Real> / weight) * lesser(a_norm, x_size);
  return product > b_size ? DOUBTFUL : SOLVED;
}

INLINE Info with_outcome(Info factors, u32 outcome) {
  if (factors.failed() || outcome == SOLVED) return factors;
  return {0, outcome == OVERFLOWED ? INFO_OVERFLOW : INFO_ILL_CONDITIONED};
}
