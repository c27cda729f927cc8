// Rectangles of strided matrices in shared memory, and their way there and back.
#pragma once
#include "batch.cuh"

// As in mod.rs.
constexpr int PADDED_TO = 8;

// The first `rows` and `columns` of a matrix. One that is PADDED lies in the workspace as its patches do, in
// lines of a multiple of PADDED_TO entries.
template <class S, bool PADDED = false>
struct Window {
  Matrix<S> matrix;
  i64 rows, columns;
  // If present, line i of the window is line order[i] of the matrix.
  const int* order = nullptr;
};

// Starts to copy the first `count` of WIDTH entries, and fills the others with zeros.
template <int WIDTH, class T>
INLINE void start_partial_copy(T* to, const T* from, int count) {
#if __CUDA_ARCH__ >= 800
  const u32 address = __cvta_generic_to_shared(to), bytes = count * sizeof(T);
  const u64 source = __cvta_generic_to_global(from);
  if constexpr (WIDTH * sizeof(T) == PACK_BYTES) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(source), "r"(bytes),
                 "n"(int(WIDTH * sizeof(T))));
  }
#else
  if (count == WIDTH) {
    *reinterpret_cast<Pack<T, WIDTH>*>(to) = *reinterpret_cast<const Pack<T, WIDTH>*>(from);
  } else {
    UNROLL for (int v = 0; v < WIDTH; ++v) to[v] = v < count ? from[v] : T{};
  }
#endif
}

// Makes one group of the copies that this thread has started since the last.
INLINE void close_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// A barrier, after which all but the latest PENDING groups of copies have arrived.
template <int PENDING>
INLINE void await_copy_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
  __syncthreads();
}

// Its lines are its rows, or BY_COLUMNS its columns. A window whose lines are contiguous and aligned arrives
// a pack at a time. mod.rs knows this struct's size.
template <class T, int ROWS, int COLUMNS, bool BY_COLUMNS, int PADDING_BYTES>
struct Patch {
  using Entry = T;
  static constexpr int LINES = BY_COLUMNS ? COLUMNS : ROWS, LENGTH = BY_COLUMNS ? ROWS : COLUMNS;
  static constexpr int WIDTH = PACK_BYTES / sizeof(T), PACKS = LENGTH / WIDTH;
  static_assert(BLOCK % PACKS == 0);

  alignas(PACK_BYTES) T data[LINES][LENGTH + PADDING_BYTES / sizeof(T)];

  INLINE T& at(int i, int j) { return BY_COLUMNS ? data[j][i] : data[i][j]; }

  // The HEIGHT x BREADTH entries from (top, left), which is at the start of a pack.
  template <int HEIGHT, int BREADTH>
  INLINE void read(T (&x)[HEIGHT][BREADTH], int top, int left) {
    constexpr int COUNT = BY_COLUMNS ? HEIGHT : BREADTH;
    UNROLL for (int line = 0; line < (BY_COLUMNS ? BREADTH : HEIGHT); ++line) {
      T run[COUNT];
      read_packed<pack_width<T>(COUNT)>(run, BY_COLUMNS ? &at(top, left + line) : &at(top + line, left));
      UNROLL for (int e = 0; e < COUNT; ++e) (BY_COLUMNS ? x[e][line] : x[line][e]) = run[e];
    }
  }

  template <int HEIGHT>
  INLINE void write(const T (&x)[HEIGHT][1], int top, int column) {
    T run[HEIGHT];
    UNROLL for (int i = 0; i < HEIGHT; ++i) (BY_COLUMNS ? run[i] : at(top + i, column)) = x[i][0];
    if constexpr (BY_COLUMNS) write_packed<WIDTH>(&at(top, column), run);
  }

  // Starts to fetch the rectangle at (top, left), which has an entry, with zeros past the window's edges.
  template <class S, bool PADDED>
  INLINE void start_load(const Window<S, PADDED>& window, i64 top, i64 left) {
    const Lines<S> from(window, top, left);
    if constexpr (sizeof(S) == sizeof(T)) {
      if (PADDED || from.is_packed()) {
        return each_pack(from, [](T* here, S* there, int count) {
          start_partial_copy<WIDTH, T>(here, there, count);
        });
      }
    }
    const bool across = runs_down_columns(from.line_stride, from.stride);
    _Pragma("unroll 4") for (u32 e = threadIdx.x; e < LINES * LENGTH; e += BLOCK) {
      const int line = across ? e % LINES : e / LENGTH, place = across ? e / LINES : e % LENGTH;
      const bool exists = line < from.count && place < from.length;
      const S* const there = from.start(exists ? line : 0) + (exists ? place : 0) * from.stride;
      if constexpr (sizeof(S) == sizeof(T)) {
        if (is_aligned(there)) {
          start_partial_copy<1, T>(&data[line][place], there, exists);
          continue;
        }
      }
      data[line][place] = exists ? widen(load_parts(there)) : T{};
    }
  }

  // The last pack of a line is written whole.
  INLINE void store(const Window<T, true>& window, i64 top, i64 left) {
    each_pack(Lines<T>(window, top, left), [](T* here, T* there, int count) {
      if (count > 0) *reinterpret_cast<Pack<T, WIDTH>*>(there) = *reinterpret_cast<Pack<T, WIDTH>*>(here);
    });
  }

 private:
  // The part of a window that the patch covers.
  template <class S>
  struct Lines {
    S* data;
    i64 line_stride, stride;
    const int* order;
    int count, length;

    template <bool PADDED>
    INLINE Lines(const Window<S, PADDED>& window, i64 top, i64 left) {
      const i64 first = BY_COLUMNS ? left : top, offset = BY_COLUMNS ? top : left;
      line_stride = BY_COLUMNS ? window.matrix.column_stride : window.matrix.row_stride;
      stride = PADDED ? 1 : BY_COLUMNS ? window.matrix.row_stride : window.matrix.column_stride;
      order = window.order ? window.order + first : nullptr;
      data = window.matrix.data + offset * stride + (order ? 0 : first * line_stride);
      count = lesser<i64>((BY_COLUMNS ? window.columns : window.rows) - first, LINES);
      length = lesser<i64>((BY_COLUMNS ? window.rows : window.columns) - offset, LENGTH);
    }

    INLINE S* start(int line) const { return data + (order ? order[line] : line) * line_stride; }

    INLINE bool is_packed() const {
      return stride == 1 && (reinterpret_cast<u64>(data) | line_stride * sizeof(S)) % PACK_BYTES == 0;
    }
  };

  // Calls move(here, there, the entries that exist) on this thread's packs.
  template <class S, class Move>
  INLINE void each_pack(const Lines<S>& lines, Move move) {
    constexpr int STEP = BLOCK / PACKS, TURNS = ceil_div(LINES, STEP);
    const int first = threadIdx.x / PACKS, place = threadIdx.x % PACKS * WIDTH;
    const int count = greater(lesser(lines.length - place, WIDTH), 0);
    // The order is read ahead of the copies, across which the compiler moves nothing.
    S* starts[TURNS];
    UNROLL for (int turn = 0; turn < TURNS; ++turn)
      starts[turn] = lines.start(lesser(first + turn * STEP, lines.count - 1)) + (count > 0 ? place : 0);
    UNROLL for (int turn = 0; turn < TURNS; ++turn) {
      const int line = first + turn * STEP;
      if (LINES % STEP == 0 || line < LINES) move(&data[line][place], starts[turn], line < lines.count ? count : 0);
    }
  }
};
