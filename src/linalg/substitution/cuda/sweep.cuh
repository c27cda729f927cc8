// Substitution at any order, by a block, on a strip of columns that lies in the workspace.
#pragma once
#include "diagonal.cuh"
#include "product.cuh"

// The strip starts at column `left` of the padded, column-major `work`, which has n rows and `columns`
// columns. The flags say which triangles have ones on their diagonals, and how the factors lie. `Layout` is
// the tile product's.
template <class T, class Layout, bool LOWER_IS_UNIT, bool UPPER_IS_UNIT, bool BY_COLUMNS>
struct Sweeps {
  using Sums = Product<T, Layout, BY_COLUMNS, true>;
  using Padded = Window<T, PADDED_LINES>;
  using Tile = typename Sums::template Result<true>;
  static constexpr int ROWS = Sums::ROWS, COLUMNS = Sums::COLUMNS, WARP_COLUMNS = COLUMNS / (BLOCK / WARP);

  // product/mod.rs knows this struct's size.
  struct Storage {
    union {
      typename Sums::Storage stages;
      Tile tile;
    };
    Diagonal<T, Layout, BY_COLUMNS> diagonal;
    // For the kernel's own use.
    RealOf<T> sizes[COLUMNS];
  };

  int n;
  i64 left, columns;
  Matrix<T> work;
  Storage& storage = shared<Storage>();
  const int lane = threadIdx.x % WARP, warp = warp_index();
  // The columns that this warp takes before and after the sweeps.
  const i64 first = left + warp * WARP_COLUMNS, end = lesser(first + WARP_COLUMNS, columns);

  // Solves with the lower (forward) or upper triangle of `factors`. Each tile takes out of itself the rows
  // solved before it, and then a warp solves its columns from some c and calls solved(c). The sweep starts
  // and ends in a barrier.
  //
  // If the strip `inverts`, it starts as columns of the identity, which need not be in `work`.
  template <class Factors, class Solved>
  INLINE void sweep(const Factors& factors, bool conjugates, bool forward, bool inverts,
                    Solved solved) const {
    // Above the diagonal the identity is zero, and a forward sweep leaves it so.
    const int zeros = inverts ? left / ROWS * ROWS : 0, start = forward ? zeros : (n - 1) / ROWS * ROWS;
    const int width = lesser<i64>(columns - left, COLUMNS);
    const Matrix<T> strip{work.at(0, left), 1, work.column_stride};
    __syncthreads();
    NO_UNROLL for (int top = start; top >= 0 && top < n; top += forward ? ROWS : -ROWS) {
      const int rows = lesser(ROWS, n - top), stop = forward ? top : n;
      auto of_diagonal = storage.diagonal.block.template feed<true>(factors, top, top);
      Sums sums;
      // The sums start from the right-hand sides, negated.
      const auto start_tile = [&] {
        of_diagonal.start_load(storage.diagonal.block);
        const T* const corner = strip.data + top;
        const int offset = left - top;
        const auto of_identity = [&](int i, int c) { return -from_real<T>(i == c + offset); };
        const auto of_work = [&](int i, int c) {
          return -(i < rows && c < width ? corner[c * strip.column_stride + i] : T{});
        };
        if (inverts && (forward || top < zeros)) sums.start(of_identity);
        else sums.start(of_work);
      };
      sums.add(storage.stages, Factors{factors.matrix, n, stop, factors.order}, Padded{strip, stop, width},
               top, 0, forward ? start : top + rows, ConjugatedIf{conjugates}, start_tile);
      if (!(forward ? LOWER_IS_UNIT : UPPER_IS_UNIT)) storage.diagonal.find_divisors();
      sums.each([&](int i, int c, T sum) { storage.tile.at(i, c) = minus(T{}, sum); });
      __syncthreads();
      if (const int c = warp * SIDES_OF_WARP; c < width) {
        auto& diagonal = storage.diagonal;
        diagonal.template solve<LOWER_IS_UNIT, UPPER_IS_UNIT>(storage.tile, c, rows, forward, conjugates);
        solved(c);
      }
      __syncthreads();
      storage.tile.store(Padded{strip, n, width}, top, 0);
      __syncthreads();
    }
  }

  // Whether `test(i)` holds for any of a column's rows.
  template <class Test>
  INLINE bool in_any_row(Test test) const {
    bool found = false;
    _Pragma("unroll 4") for (int i = lane; i < n; i += WARP) found |= test(i);
    return __any_sync(ALL_LANES, found);
  }
};
