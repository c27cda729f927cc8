// The test that clears an inverse X of doubt: Skeel's condition number, | |X| |A| |, is under 1 / (16 eps),
// and |I - X A| is under 1/16. Both are infinity norms, so rows are judged apart, and neither changes when
// the rows of A are scaled. ../cpu/confirm.rs is the CPU's counterpart.
#pragma once
#include "warp.cuh"

// The sums of some rows of |I - X A| and of |X| |A|.
template <class Real, int ROWS>
struct RowErrors {
  static constexpr Real MOST_RESIDUAL = Real(1) / 16, MOST_CONDITION = MOST_RESIDUAL / EPS<Real>;

  Real residual[ROWS], condition[ROWS];

  INLINE void add(const RowErrors& other) {
    UNROLL for (int r = 0; r < ROWS; ++r) {
      residual[r] += other.residual[r];
      condition[r] += other.condition[r];
    }
  }

  INLINE bool are_small() const {
    bool small = true;
    UNROLL for (int r = 0; r < ROWS; ++r)
      small &= (residual[r] < MOST_RESIDUAL) & (condition[r] < MOST_CONDITION);
    return small;
  }
};

// Of ROWS rows of X from `top`, given x(i, k) and a(k, j). THREADS neighbouring threads share the columns. If
// they are several warps, each gets its own part of the sums.
template <int ROWS, int THREADS, class X, class A>
INLINE auto row_errors(int n, int top, X x, A a) {
  using T = decltype(x(0, 0));
  constexpr int TOGETHER = THREADS > WARP ? 64 / sizeof(T) : THREADS == WARP ? 16 : 4;
  const auto row = [&](int r) { return lesser(top + r, n - 1); };
  RowErrors<RealOf<T>, ROWS> errors{};
  auto& condition = errors.condition;
  NO_UNROLL for (int j = threadIdx.x % THREADS; j < n && condition[0] < errors.MOST_CONDITION; j += THREADS) {
    T entry[ROWS];
    UNROLL for (int r = 0; r < ROWS; ++r) entry[r] = from_real<T>(row(r) == j);
    _Pragma("unroll TOGETHER") for (int k = 0; k < n; ++k) {
      const T right = a(k, j);
      UNROLL for (int r = 0; r < ROWS; ++r) {
        const T left = x(row(r), k);
        entry[r] = minus_product(entry[r], left, right);
        condition[r] = fma(abs1(left), abs1(right), condition[r]);
      }
    }
    UNROLL for (int r = 0; r < ROWS; ++r) errors.residual[r] += abs1(entry[r]);
  }
  UNROLL for (int r = 0; r < ROWS; ++r) {
    errors.residual[r] = group_sum<lesser(THREADS, WARP)>(errors.residual[r]);
    condition[r] = group_sum<lesser(THREADS, WARP)>(condition[r]);
  }
  return errors;
}

// Judges those rows with LANES neighbouring lanes.
template <int ROWS, int LANES, class X, class A>
INLINE bool confirms_rows(int n, int top, X x, A a) {
  return row_errors<ROWS, LANES>(n, top, x, a).are_small();
}
