// Substitution with a block on a triangle's diagonal. The block and the right-hand sides are in shared memory.
#pragma once
#include "fragments.cuh"

// The right-hand sides that a warp takes.
constexpr int SIDES_OF_WARP = 16;

// For the tiles of a product's `Layout`. product/mod.rs knows this struct's size.
template <class T, class Layout, bool BY_COLUMNS>
struct Diagonal {
  static constexpr int ORDER = Layout::ROWS, RUN = 8;
  static_assert(Layout::COLUMNS % SIDES_OF_WARP == 0 && Layout::COLUMNS / SIDES_OF_WARP <= BLOCK / WARP);

  Patch<T, ORDER, ORDER, BY_COLUMNS, PACK_BYTES> block;
  Divisor<T> divisors[ORDER];

  // A triangle that is not unit needs this, and then a barrier.
  INLINE void find_divisors() {
    if (threadIdx.x < ORDER) divisors[threadIdx.x] = Divisor<T>(block.at(threadIdx.x, threadIdx.x));
  }

  // A warp solves with the lower (FORWARD) or upper triangle, or its conjugate, in a tile's columns from
  // `left`. Both have zeros past their first `rows`. Each RUN of rows takes out of itself its product with
  // those before it, and then a lane finishes each column.
  template <bool FORWARD, bool UNIT, class Tile>
  INLINE void solve(Tile& tile, int left, int rows, bool conjugates) {
    const int lane = threadIdx.x % WARP, runs = ceil_div(rows, RUN);
    const auto start_of = [&](int turn) { return (FORWARD ? turn : runs - 1 - turn) * RUN; };
    const auto entry = [&](int i, int k) { return conj_if(conjugates, block.at(i, k)); };
    NO_UNROLL for (int turn = 0; turn < runs; ++turn) {
      const int top = start_of(turn);
      if (turn > 0) {
        // Transposed, which is the shape of a fragment.
        Fragments<T, SIDES_OF_WARP, RUN, Layout::IN_DOUBLE> sums;
        _Pragma("unroll 2") for (int earlier = 0; earlier < turn; ++earlier) {
          const int from = start_of(earlier);
          sums.template add<RUN>([&](int c, int k) { return tile.at(from + k, left + c); },
                                 [&](int k, int i) { return entry(top + i, from + k); });
        }
        sums.each([&](int c, int i, T sum) { tile.at(top + i, left + c) = minus(tile.at(top + i, left + c), sum); });
        __syncwarp();
      }
      if (lane < SIDES_OF_WARP) {
        T x[RUN];
        tile.read(x, top, left + lane);
        UNROLL for (int step = 0; step < RUN; ++step) {
          const int k = FORWARD ? step : RUN - 1 - step;
          if (!UNIT) x[k] = conj_if(conjugates, divisors[top + k].divide(conj_if(conjugates, x[k])));
          UNROLL for (int i = FORWARD ? k + 1 : 0; i < (FORWARD ? RUN : k); ++i)
            x[i] = minus_product(x[i], entry(top + i, top + k), x[k]);
        }
        tile.write(x, top, left + lane);
      }
      __syncwarp();
    }
  }
};
