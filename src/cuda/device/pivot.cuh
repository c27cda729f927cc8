// The pivoting core: partial pivoting on matrices that live in registers.
#pragma once
#include "fault.cuh"
#include "warp.cuh"

// The earliest step whose pivot was zero or had overflowed. What follows such a step means nothing.
struct Breakdown {
  u32 rank = 0;  // 0 for none; earlier steps rank higher

  template <class T>
  INLINE void watch(int step, T pivot) {
    if (is_zero(pivot) || !is_finite(pivot)) rank = greater(rank, ~u32(2 * step + is_zero(pivot)));
  }

  template <int G>
  INLINE void merge_group() {
    rank = group_max<G>(rank);
  }

  INLINE Info info() const {
    if (rank == 0) return {0, 0};
    return ~rank % 2 ? Info{int(~rank / 2) + 1, 0} : Info{0, INFO_OVERFLOW};
  }
};

// ---- A thread per matrix.

// The first row from k down with the largest entry in column k.
template <int ROWS, int COLUMNS, class T>
INLINE int find_pivot(const T (&a)[ROWS][COLUMNS], int k) {
  int row = k;
  RealOf<T> largest = abs1(a[k][k]);
  UNROLL for (int i = k + 1; i < ROWS; ++i) {
    if (abs1(a[i][k]) > largest) largest = abs1(a[i][k]), row = i;
  }
  return row;
}

template <class T>
INLINE void swap_if(bool swap, T& x, T& y) {
  const T old = x;
  x = swap ? y : x, y = swap ? old : y;
}

template <int COUNT, class T>
INLINE void swap_if(bool swap, T (&x)[COUNT], T (&y)[COUNT]) {
  UNROLL for (int j = 0; j < COUNT; ++j) swap_if(swap, x[j], y[j]);
}

// Exchanges items k and `row` >= k of an array or matrix. Only k is known at compile time.
template <int ROWS, class Row>
INLINE void swap_rows(Row (&a)[ROWS], int k, int row) {
  UNROLL for (int i = k + 1; i < ROWS; ++i) swap_if(i == row, a[k], a[i]);
}

// ---- A group of lanes per matrix.

// The leading 24 bits of a magnitude, rounded up so that only zero gives zero.
INLINE u32 leading_bits(float size) { return bit_cast<u32>(size) + 127; }
INLINE u32 leading_bits(double size) {
  const u64 bits = bit_cast<u64>(size);
  return u32(bits >> 32) + lesser(u32(bits), 1u) + 127;
}

// A panel of C columns, spread over G lanes: lane l holds rows l, l + G, ... in its R slots. Rows never
// move. Each step writes its update one register to the left, so the pivot column is always a[.][0] and the
// loop over steps stays rolled: small code, quick to compile.
template <class T, int G, int R, int C>
struct Panel {
  static_assert(G * R <= 128, "a pivot key has 7 bits for the row");
  static constexpr int WIDTH = PACK_BYTES / sizeof(T);

  // Where a pivot row is published. An odd number of packs keeps neighbouring groups in different banks.
  struct alignas(PACK_BYTES) Buffer {
    T at[(ceil_div(C, WIDTH) | 1) * WIDTH];
  };

  T a[R][C];
  int lane;
  u32 live;  // bit r: slot r holds a row that has not been a pivot

  INLINE Panel(int lane, int rows) : lane(lane), live((1u << ceil_div(rows - lane, G)) - 1) {}

  INLINE int row_of(int slot) const { return slot * G + lane; }

  // A live row whose leading entry is the largest, to within 2^-13: with the row packed under the
  // magnitude, one integer maximum finds it.
  INLINE int find_pivot() const {
    u32 key = 0;
    UNROLL for (int r = 0; r < R; ++r) {
      if (live >> r & 1) key = greater(key, (leading_bits(abs1(a[r][0])) | 0x8000007f) - r * G);
    }
    return ~group_max<G>(key ? key - lane : 0) & 127;
  }

  INLINE void retire(u32 row) { live &= ~(u32(lane == row % G) << row / G); }

  // Entry j of `row`, on every lane.
  INLINE T entry(u32 row, int j) const {
    T column[R];
    UNROLL for (int r = 0; r < R; ++r) column[r] = a[r][j];
    return from_lane<G>(pick(column, row / G), row % G);
  }

  // Copies `row` to shared memory for the group.
  INLINE void publish(u32 row, T* buffer) const {
    __syncwarp();
    UNROLL for (int r = 0; r < R; ++r) {
      if (row == row_of(r)) write_packed<WIDTH>(buffer, a[r]);
    }
    __syncwarp();
  }

  // Subtracts m[r] times the pivot row p(.) from each row, dropping column 0 and appending `last`.
  template <class PivotRow>
  INLINE void eliminate(const T (&m)[R], PivotRow p, const T (&last)[R]) {
    UNROLL for (int j = 1; j < C; ++j) {
      const T pivot_entry = p(j);
      UNROLL for (int r = 0; r < R; ++r) a[r][j - 1] = minus_product(a[r][j], m[r], pivot_entry);
    }
    UNROLL for (int r = 0; r < R; ++r) a[r][C - 1] = last[r];
  }
};
