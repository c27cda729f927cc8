// Substitution with a block on a triangle's diagonal. The block and the right-hand sides are in shared memory,
// and a thread takes one right-hand side.
#pragma once
#include "patch.cuh"

// product/mod.rs knows this struct's size.
template <class T, int ORDER, bool BY_COLUMNS>
struct Diagonal {
  // The rows that a thread has in registers.
  static constexpr int RUN = sizeof(T) == 4 ? 8 : 4;

  Patch<T, ORDER, ORDER, BY_COLUMNS, PACK_BYTES> block;
  Divisor<T> divisors[ORDER];

  // A triangle that is not unit needs this, and then a barrier.
  INLINE void find_divisors() {
    if (threadIdx.x < ORDER) divisors[threadIdx.x] = Divisor<T>(block.at(threadIdx.x, threadIdx.x));
  }

  // Solves with the lower (FORWARD) or upper triangle, or its conjugate, in one column of a patch. Both have
  // zeros past their first `rows`.
  template <bool FORWARD, bool UNIT, class Sides>
  INLINE void solve(Sides& sides, int column, int rows, bool conjugates) {
    using Run = T[RUN][1];
    // conj(A) x = b is A conj(x) = conj(b).
    const auto conjugate = [&](Run& x) {
      UNROLL for (int i = 0; i < RUN; ++i) x[i][0] = conjugates ? conj(x[i][0]) : x[i][0];
    };
    const int runs = ceil_div(rows, RUN);
    const auto start_of = [&](int turn) { return (FORWARD ? turn : runs - 1 - turn) * RUN; };
    NO_UNROLL for (int turn = 0; turn < runs; ++turn) {
      const int top = start_of(turn);
      Run x;
      T m[RUN][RUN];
      sides.read(x, top, column);
      conjugate(x);
      NO_UNROLL for (int earlier = 0; earlier < turn; ++earlier) {
        Run known;
        sides.read(known, start_of(earlier), column);
        conjugate(known);
        block.read(m, top, start_of(earlier));
        UNROLL for (int k = 0; k < RUN; ++k) {
          UNROLL for (int i = 0; i < RUN; ++i) x[i][0] = minus_product(x[i][0], m[i][k], known[k][0]);
        }
      }
      block.read(m, top, top);
      UNROLL for (int step = 0; step < RUN; ++step) {
        const int k = FORWARD ? step : RUN - 1 - step;
        if (!UNIT) x[k][0] = divisors[top + k].divide(x[k][0]);
        UNROLL for (int i = FORWARD ? k + 1 : 0; i < (FORWARD ? RUN : k); ++i)
          x[i][0] = minus_product(x[i][0], m[i][k], x[k][0]);
      }
      conjugate(x);
      sides.write(x, top, column);
    }
  }
};
