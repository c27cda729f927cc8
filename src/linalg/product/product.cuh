// A block's tile of a product, summed in registers from factors that stream through shared memory.
//
// Where double precision is quick, every type is multiplied in it, on the matrix units. Single precision then
// keeps its whole range, and is rounded once. The order of a sum does not depend on the layout.
#pragma once
#include "patch.cuh"
#include "warp.cuh"

#if __CUDA_ARCH__ >= 800
constexpr bool HAS_MATRIX_UNITS = true;
#else
constexpr bool HAS_MATRIX_UNITS = false;
#endif

// c += a b, for a warp's 16 x 8 and 8 x 8 matrices. With g = lane / 4 and t = lane % 4, a lane has
//   a[e] = a(g + 8 (e % 2), t + 4 (e / 2)),  b[e] = b(t + 4 e, g),  c[e] = c(g + 8 (e / 2), 2 t + e % 2).
INLINE void multiply_fragments(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#elif __CUDA_ARCH__ >= 800
  UNROLL for (int e = 0; e < 4; ++e) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[e % 2 * 2]), "+d"(c[e % 2 * 2 + 1])
        : "d"(a[e]), "d"(b[e / 2]));
  }
#endif
}

// `Layout` has:
//   ROWS, COLUMNS   of the tile
//   WARP_ROWS       of a warp's part of it
//   DEPTH, STAGES   the terms that arrive together, and how many such stages shared memory holds
//   IN_DOUBLE       whether the sums are taken in double precision
// The flags say how the factors lie in shared memory, which should be as they lie outside it.
template <class T, class Layout, bool LEFT_BY_COLUMNS, bool RIGHT_BY_COLUMNS>
struct Product {
  static constexpr int ROWS = Layout::ROWS, COLUMNS = Layout::COLUMNS, DEPTH = Layout::DEPTH;
  static constexpr int STAGES = Layout::STAGES, WARP_ROWS = Layout::WARP_ROWS, WARPS_DOWN = ROWS / WARP_ROWS;
  static constexpr int WARP_COLUMNS = COLUMNS / (BLOCK / WARP / WARPS_DOWN);
  static constexpr int DOWN = WARP_ROWS / 16, ACROSS = WARP_COLUMNS / 8, PARTS = IS_COMPLEX<T> ? 2 : 1;
  static_assert(DOWN * ACROSS * 4 * BLOCK == ROWS * COLUMNS && DEPTH % 8 == 0 && STAGES >= 2);
  using Sum = Either<Layout::IN_DOUBLE, double, RealOf<T>>;

  // The padding puts a fragment's entries in different banks. mod.rs knows this struct's size.
  struct Stage {
    Patch<T, ROWS, DEPTH, LEFT_BY_COLUMNS, LEFT_BY_COLUMNS ? 32 : 4 * sizeof(T)> left;
    Patch<T, DEPTH, COLUMNS, RIGHT_BY_COLUMNS, RIGHT_BY_COLUMNS ? 4 * sizeof(T) : 32> right;
  };
  using Storage = Stage[STAGES];

  // Room for the tile itself.
  template <bool BY_COLUMNS>
  using Result = Patch<T, ROWS, COLUMNS, BY_COLUMNS, BY_COLUMNS ? 16 : 32>;

  const int warp = warp_index(), g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
  const int warp_top = warp % WARPS_DOWN * WARP_ROWS, warp_left = warp / WARPS_DOWN * WARP_COLUMNS;
  Sum sums[DOWN][ACROSS][PARTS][4] = {};

  // Adds the tile at (top, left) of a b, or of conj(a) b, from term `first` to the windows' common edge. It
  // ends in a barrier, by which the copies that the caller has started have arrived too.
  template <class A, class B>
  INLINE void add(Storage& stages, const A& a, const B& b, i64 top, i64 left, i64 first, bool conjugates) {
    const bool is_needed = top + warp_top < a.rows && left + warp_left < b.columns;
    auto of_a = decltype(Stage::left)::template feed<false>(a, top, first);
    auto of_b = decltype(Stage::right)::template feed<true>(b, first, left);
    const int count = (a.columns - first + DEPTH - 1) / DEPTH;
    int filled = 0;
    NO_UNROLL for (int turn = 1 - STAGES; turn < count; ++turn) {
      if (turn >= 0) await_copy_groups<STAGES - 2>();
      if (turn + STAGES - 1 < count) {
        of_a.start_load(stages[filled].left);
        of_b.start_load(stages[filled].right);
      }
      close_copy_group();
      filled = filled == STAGES - 1 ? 0 : filled + 1;
      if (turn < 0 || !is_needed) continue;
      if constexpr (HAS_MATRIX_UNITS && Layout::IN_DOUBLE) add_by_fragments(stages[filled], conjugates);
      else add_by_entries(stages[filled], conjugates);
    }
    await_copy_groups<0>();
  }

  // Calls body(i, j, sum) on this thread's entries of the tile.
  template <class Body>
  INLINE void each(Body body) const {
    UNROLL for (int r = 0; r < DOWN; ++r) {
      UNROLL for (int e = 0; e < 4 * ACROSS; ++e) {
        const auto& parts = sums[r][e / 4];
        T sum = from_real<T>(parts[0][e % 4]);
        if constexpr (IS_COMPLEX<T>) sum.im = parts[1][e % 4];
        body(warp_top + 16 * r + g + e % 4 / 2 * 8, warp_left + e / 4 * 8 + 2 * t + e % 2, sum);
      }
    }
  }

  // It ends in a barrier.
  template <class Tile>
  INLINE void subtract_from(Tile& tile) const {
    each([&](int i, int j, T sum) { tile.at(i, j) = plus_multiple(tile.at(i, j), sum, RealOf<T>(-1)); });
    __syncthreads();
  }

 private:
  // Part 2 is the imaginary part, negated.
  template <int COUNT>
  static INLINE void split(Sum (&parts)[3][COUNT], int e, T x, bool conjugates) {
    if constexpr (IS_COMPLEX<T>) {
      parts[0][e] = x.re;
      parts[1][e] = conjugates ? -x.im : x.im;
      parts[2][e] = -parts[1][e];
    } else {
      parts[0][e] = x;
    }
  }

  // Calls add(sums, a, b) on the real products that make up each of the warp's fragments.
  template <class A, class B, class Add>
  INLINE void each_product(const A& a, const B& b, Add add) {
    UNROLL for (int f = 0; f < DOWN * ACROSS * PARTS * PARTS; ++f) {
      const int c = f % ACROSS, r = f / ACROSS % DOWN, term = f / (ACROSS * DOWN);
      add(sums[r][c][term % 2], a[r][term / 2], b[c][term == 2 ? 2 : term == 1]);
    }
  }

  INLINE void add_by_fragments(Stage& stage, bool conjugates) {
    UNROLL for (int k = 0; k < DEPTH; k += 8) {
      Sum a[DOWN][3][4], b[ACROSS][3][2];
      UNROLL for (int e = 0; e < 4 * DOWN; ++e) {
        const T x = stage.left.at(warp_top + e / 4 * 16 + e % 2 * 8 + g, k + e % 4 / 2 * 4 + t);
        split(a[e / 4], e % 4, x, conjugates);
      }
      UNROLL for (int e = 0; e < 2 * ACROSS; ++e)
        split(b[e / 2], e % 2, stage.right.at(k + e % 2 * 4 + t, warp_left + e / 2 * 8 + g), false);
      each_product(a, b, [](auto& c, auto& x, auto& y) { multiply_fragments(c, x, y); });
    }
  }

  INLINE void add_by_entries(Stage& stage, bool conjugates) {
    _Pragma("unroll 4") for (int k = 0; k < DEPTH; ++k) {
      Sum a[DOWN][3][2], b[ACROSS][3][2];
      UNROLL for (int e = 0; e < 2 * DOWN; ++e)
        split(a[e / 2], e % 2, stage.left.at(warp_top + 8 * e + g, k), conjugates);
      UNROLL for (int e = 0; e < 2 * ACROSS; ++e)
        split(b[e / 2], e % 2, stage.right.at(k, warp_left + e / 2 * 8 + 2 * t + e % 2), false);
      each_product(a, b, [](auto& c, auto& x, auto& y) {
        UNROLL for (int e = 0; e < 4; ++e) c[e] = fma(x[e / 2], y[e % 2], c[e]);
      });
    }
  }
};
