// Substitution with a block on a triangle's diagonal. The block and the right-hand sides are in shared
// memory.
#pragma once
#include "fragments.cuh"

// The right-hand sides that a warp takes.
constexpr int SIDES_OF_WARP = 16;

// For the tiles of a product's `Layout`. product/mod.rs knows this struct's size.
template <class T, class Layout, bool BY_COLUMNS>
struct Diagonal {
  static constexpr int ORDER = Layout::ROWS, RUN = 8;
  static_assert(Layout::COLUMNS % SIDES_OF_WARP == 0 && Layout::COLUMNS / SIDES_OF_WARP <= BLOCK / WARP);

  using Block = Patch<T, ORDER, ORDER, BY_COLUMNS, PACK_BYTES>;

  Block block;
  Divisor<T> divisors[ORDER];

  // A triangle that is not unit needs this, and then a barrier.
  INLINE void find_divisors() {
    if (threadIdx.x < ORDER) divisors[threadIdx.x] = Divisor<T>(block.at(threadIdx.x, threadIdx.x));
  }

  // A warp solves with the lower (`forward`) or upper triangle, or its conjugate, in a tile's columns from
  // `left`. Both have zeros past their first `rows`. A lane finishes a RUN of rows in each column, and the
  // warp adds their products to sums for the rows that follow.
  template <bool LOWER_IS_UNIT, bool UPPER_IS_UNIT, class Tile>
  INLINE void solve(Tile& tile, int left, int rows, bool forward, bool conjugates) {
    const int lane = fresh_thread_index() % WARP, runs = ceil_div(rows, RUN), step = forward ? RUN : -RUN;
    // Transposed, which is the shape of a fragment. They start at the next run.
    Fragments<T, SIDES_OF_WARP, ORDER - RUN, Layout::IN_DOUBLE> sums;
    NO_UNROLL for (int top = forward ? 0 : (runs - 1) * RUN, later = runs - 1;; top += step, --later) {
      if (lane < SIDES_OF_WARP) {
        if (forward) solve_run<true, LOWER_IS_UNIT>(tile, top, left + lane, conjugates);
        else solve_run<false, UPPER_IS_UNIT>(tile, top, left + lane, conjugates);
      }
      __syncwarp();
      if (later == 0) break;
      const auto solved = [&](int c, int k) { return tile.at(top + k, left + c); };
      // The sums for rows past the last are never used.
      const auto entry = [&](int k, u32 i) {
        const int row = top + lesser<int>(i / RUN + 1, later) * step + int(i % RUN);
        return conj_if(conjugates, block.at(row, top + k));
      };
      if (later <= ORDER / RUN / 4) sums.template add<RUN, ORDER / 4>(solved, entry);
      else if (later <= ORDER / RUN / 2) sums.template add<RUN, ORDER / 2>(solved, entry);
      else sums.template add<RUN>(solved, entry);
      sums.template each<RUN>([&](int c, int i, T sum) {
        T& x = tile.at(top + step + i, left + c);
        x = minus(x, sum);
      });
      sums.shift();
      __syncwarp();
    }
  }

 private:
  template <bool FORWARD, bool UNIT, class Tile>
  INLINE void solve_run(Tile& tile, int top, int column, bool conjugates) {
    T x[RUN];
    tile.read(x, top, column);
    // conj(A) x = b is A conj(x) = conj(b).
    UNROLL for (int i = 0; i < RUN; ++i) x[i] = conj_if(conjugates, x[i]);
    UNROLL for (int step = 0; step < RUN; ++step) {
      const int k = FORWARD ? step : RUN - 1 - step;
      if (!UNIT) x[k] = divisors[top + k].divide(x[k]);
      UNROLL for (int i = FORWARD ? k + 1 : 0; i < (FORWARD ? RUN : k); ++i)
        x[i] = minus_product(x[i], block.at(top + i, top + k), x[k]);
    }
    UNROLL for (int i = 0; i < RUN; ++i) x[i] = conj_if(conjugates, x[i]);
    tile.write(x, top, column);
  }
};
