// One level of a tall QR. X's rows are cut into chunks, and a block takes one: X_c = Q_c R_c by Householder
// reflections H = I - w w^H. The R_c, stacked, are the next level's X.
// A thread holds SLOTS entries of one column, and LANES neighbouring threads (a group) hold a row's.
// Constants: N, LANES, SLOTS, RESIDENT. `Outer` is the type of this level's X and L.
#pragma once
#include "svd.cuh"

constexpr int GROUPS = BLOCK / LANES, PACK = PACK_BYTES / sizeof(T);
// The slots that hold the first N rows.
constexpr int TOP_SLOTS = lesser(ceil_div(N, GROUPS), SLOTS);
// Where a tensor runs down its columns, entries pass through shared memory, PIECE slots at a time.
constexpr int PIECE = lesser<int>(SLOTS, 32 / sizeof(T)), PIECE_ROWS = PIECE * GROUPS;
// The partial sums of a column that meet in shared memory.
constexpr int PARTS = BLOCK / greater(LANES, WARP);

struct Arguments {
  Part part;
  // This level's X or L, and the next one's.
  Place<Outer> outer;
  Place<T> inner;
  i64 rows, chunks;
  // Null if L is not wanted.
  T* reflectors;
  // The power of two that each R has been divided by, NaN if its chunk is not finite: the previous level's
  // (null on the first), and this one's.
  const Real* outer_scales;
  Real* inner_scales;
  // The columns of this level's L and the next one's.
  i64 outer_columns, inner_columns;
  // The pseudo-inverse needs conj(Q).
  i64 conjugated;
};

struct Chunk {
  i64 item, index, start;
  int rows;

  // The chunks are even, so that each has at least N rows.
  INLINE Chunk(const Arguments& args, u32 number) {
    const u32 chunks = args.chunks;
    const i64 least = chunks == 1 ? args.rows : args.rows / chunks, longer = args.rows - least * chunks;
    item = number / chunks, index = number % chunks;
    start = index * least + lesser(index, longer), rows = least + (index < longer);
  }
};

INLINE int my_column() { return threadIdx.x % LANES; }
INLINE int my_group() { return threadIdx.x / LANES; }
INLINE int row_of(int slot) { return slot * GROUPS + my_group(); }

// A chunk's reflectors: every thread's first pack, then every thread's second, and so on.
INLINE Pack<T, PACK>* reflectors_of(const Arguments& args, u32 number) {
  return reinterpret_cast<Pack<T, PACK>*>(args.reflectors + i64(number) * (BLOCK * SLOTS));
}

// The reflectors that `expand` has in shared memory at a time.
constexpr int STAGE = lesser<int>(LANES, greater<int>(16384 / (GROUPS * SLOTS * sizeof(T)), 1));

// plan.rs knows this struct's size. Steps alternate between the two copies of `sums` and of `columns`.
struct Storage {
  union {
    alignas(PACK_BYTES) T columns[2][GROUPS][SLOTS + PACK];
    Pack<T, PACK> reflectors[SLOTS / PACK][GROUPS][STAGE];
    T piece[LANES][PIECE_ROWS + greater(WARP / LANES, 1)];
  };
  struct Sums {
    T partial[PARTS][LANES], head[LANES];
  } sums[2];
  BlockScratch scratch;
};

// Whether neighbouring threads should take neighbouring rows of a tensor, not neighbouring columns.
INLINE bool goes_down(const Matrix<Outer>& matrix) {
  return LANES >= 8 && runs_down_columns(matrix.row_stride, matrix.column_stride);
}

// Going down, a thread's slots are these rows of these columns.
INLINE int down_row(int slot) {
  return slot / PIECE * PIECE_ROWS + (slot % PIECE * BLOCK + threadIdx.x) % PIECE_ROWS;
}
INLINE int down_column(int slot) { return (slot % PIECE * BLOCK + threadIdx.x) / PIECE_ROWS; }

// Exchanges entries between that arrangement and the usual one.
template <bool TO_DOWN>
INLINE void rearrange(T (&values)[SLOTS], Storage& storage) {
  UNROLL for (int first = 0; first < SLOTS; first += PIECE) {
    const auto cell = [&](int s, bool down) -> T& {
      return down ? storage.piece[down_column(s)][down_row(s)] : storage.piece[my_column()][row_of(s)];
    };
    __syncthreads();
    UNROLL for (int s = 0; s < PIECE; ++s) cell(s, !TO_DOWN) = values[first + s];
    __syncthreads();
    UNROLL for (int s = 0; s < PIECE; ++s) values[first + s] = cell(s, TO_DOWN);
  }
}

// Below, x(p) is pack p of this group's part of a reflector. It is read from shared memory for each use, which
// leaves registers for more blocks.
template <class Reflector>
INLINE void reflect(T (&y)[SLOTS], T multiple, Reflector x) {
  UNROLL for (int s = 0; s < SLOTS; s += PACK) {
    const Pack<T, PACK> pack = x(s / PACK);
    UNROLL for (int e = 0; e < PACK; ++e) y[s + e] = minus_product(y[s + e], multiple, pack.at[e]);
  }
}

// Begins x^H y over the chunk's rows, for each column y. It is a barrier.
template <class Reflector>
INLINE void start_overlaps(Reflector x, const T (&y)[SLOTS], Storage::Sums& step) {
  T sums[2] = {};
  UNROLL for (int s = 0; s < SLOTS; s += PACK) {
    const Pack<T, PACK> pack = x(s / PACK);
    UNROLL for (int e = 0; e < PACK; ++e) sums[(s + e) % 2] = plus_overlap(sums[(s + e) % 2], pack.at[e], y[s + e]);
  }
  T sum = sums[0] + sums[1];
  UNROLL for (int distance = LANES; distance < WARP; distance *= 2) {
    sum = sum + from_lane<WARP>(sum, threadIdx.x % WARP ^ distance);
  }
  if (threadIdx.x % WARP < LANES) step.partial[threadIdx.x / (BLOCK / PARTS)][my_column()] = sum;
  __syncthreads();
}

INLINE T overlap_with(int column, const Storage::Sums& step) {
  T sum = step.partial[0][column];
  UNROLL for (int part = 1; part < PARTS; ++part) sum = sum + step.partial[part][column];
  return sum;
}
