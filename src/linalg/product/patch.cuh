// Rectangles of strided matrices in shared memory, and their way there and back.
#pragma once
#include "arithmetic.cuh"
#include "batch.cuh"

// As in mod.rs.
constexpr int PADDED_TO = 8;

// How a window's matrix lies. All but a STRIDED one are in the workspace, and lie as their patches do, with
// zeros up to a multiple of PADDED_TO entries in each line.
enum Storing { STRIDED, PADDED_LINES, PERMUTED_LINES };

// The first `rows` and `columns` of a matrix.
template <class S, Storing STORING = STRIDED>
struct Window {
  Matrix<S> matrix;
  i64 rows, columns;
  // With PERMUTED_LINES, line i of the window is line order[i] of the matrix.
  const int* order = nullptr;
};

// `threadIdx.x`, read anew. Otherwise the compiler keeps all that follows from it in registers between tiles,
// and spills.
INLINE u32 fresh_thread_index() {
  u32 index = threadIdx.x;
#ifdef __CUDA_ARCH__
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
#endif
  return index;
}

// Starts to copy a value to shared memory, or zeros if it does not exist.
template <class V>
INLINE void start_copy_or_clear(V* to, const V* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  const u32 address = __cvta_generic_to_shared(to);
  const u64 source = __cvta_generic_to_global(from);
  if constexpr (sizeof(V) == PACK_BYTES) {
    asm volatile(
        "{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }" ::"r"(address),
        "l"(source), "r"(u32(exists)));
  } else {
    asm volatile(
        "{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], %3, p; }" ::"r"(address),
        "l"(source), "r"(u32(exists)), "n"(int(sizeof(V))));
  }
#else
  *to = exists ? *from : V{};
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
  static constexpr int LINES = BY_COLUMNS ? COLUMNS : ROWS, LENGTH = BY_COLUMNS ? ROWS : COLUMNS;
  static constexpr int WIDTH = PACK_BYTES / sizeof(T), PACKS = LENGTH / WIDTH;
  static_assert(BLOCK % LINES == 0 && BLOCK % LENGTH == 0);

  alignas(PACK_BYTES) T data[LINES][LENGTH + PADDING_BYTES / sizeof(T)];

  INLINE T& at(int i, int j) { return BY_COLUMNS ? data[j][i] : data[i][j]; }

  // Some entries of a column, from a row that starts a pack.
  template <int COUNT>
  INLINE void read(T (&x)[COUNT], int top, int column) {
    if constexpr (BY_COLUMNS) return read_packed<WIDTH>(x, &at(top, column));
    UNROLL for (int i = 0; i < COUNT; ++i) x[i] = at(top + i, column);
  }

  template <int COUNT>
  INLINE void write(const T (&x)[COUNT], int top, int column) {
    if constexpr (BY_COLUMNS) return write_packed<WIDTH>(&at(top, column), x);
    UNROLL for (int i = 0; i < COUNT; ++i) at(top + i, column) = x[i];
  }

  // The rectangles of a window from (top, left) on, going DOWN or to the right. The first has an entry.
  template <bool DOWN, class S, Storing STORING>
  class Feed {
    static constexpr bool ALONG_LINES = DOWN == BY_COLUMNS;
    // A thread has a pack of every STEP lines.
    static constexpr int STEP = BLOCK / PACKS, TURNS = ceil_div(LINES, STEP);
    using Packed = Pack<T, WIDTH>;
    using Size = Either<STORING == STRIDED, i64, int>;

    const u32 thread = fresh_thread_index();
    const int line = thread / PACKS, place = thread % PACKS * WIDTH;
    // From the rectangle's corner. PERMUTED_LINES start from `origin` as `order` says.
    S* origin;
    i64 line_stride, stride;
    Size lines, length;
    const int* order;
    int homes[TURNS];
    bool is_packed = true;

    // No feed in the workspace goes further than this.
    static INLINE Size as_size(i64 size) { return STORING == STRIDED ? size : lesser<i64>(size, 1 << 30); }

    // It runs a rectangle ahead of the copies, which then need not wait for `order`.
    INLINE void find_homes() {
      UNROLL for (int turn = 0; turn < TURNS; ++turn) {
        homes[turn] = line + turn * STEP;
        if (STORING == PERMUTED_LINES && homes[turn] < lines) homes[turn] = order[homes[turn]];
      }
    }

    static INLINE void start_entry(T& here, const S* there, bool exists) {
      if constexpr (sizeof(S) == sizeof(T)) {
        if (is_aligned(there)) return start_copy_or_clear<T>(&here, there, exists);
      }
      here = exists ? widen(load_parts(there)) : T{};
    }

    INLINE void start_entries(Patch& patch) const {
      const bool across = runs_down_columns(line_stride, stride);
      const int i_step = across ? 0 : BLOCK / LENGTH, j_step = across ? BLOCK / LINES : 0;
      const int height = lesser<Size>(lines, LINES), width = lesser<Size>(length, LENGTH);
      int i = across ? thread % LINES : thread / LENGTH;
      int j = across ? thread / LINES : thread % LENGTH;
      const S* there = origin + i * line_stride + j * stride;
      const i64 step = i_step * line_stride + j_step * stride;
      _Pragma("unroll 4") for (int e = 0; e < LINES * LENGTH; e += BLOCK) {
        start_entry(patch.data[i][j], there, i < height && j < width);
        i += i_step;
        j += j_step;
        there += step;
      }
    }

    // Calls move(here, there, exists) on this thread's packs of the rectangle.
    template <class Move>
    INLINE void each_pack(Patch& patch, S* corner, i64 distance, Move move) const {
      UNROLL for (int turn = 0; turn < TURNS; ++turn) {
        const int own = line + turn * STEP;
        if (LINES % STEP != 0 && own >= LINES) break;
        move(reinterpret_cast<Packed*>(&patch.data[own][place]),
             reinterpret_cast<Packed*>(corner + place + homes[turn] * distance),
             (own < lines) & (place < length));
      }
    }

    INLINE void start_packs(Patch& patch, S* corner, i64 distance) const {
      each_pack(patch, corner, distance,
                [](Packed* here, Packed* there, bool exists) { start_copy_or_clear(here, there, exists); });
    }

   public:
    INLINE Feed(const Window<S, STORING>& window, i64 top, i64 left) {
      const Matrix<S>& matrix = window.matrix;
      const i64 first = BY_COLUMNS ? left : top, offset = BY_COLUMNS ? top : left;
      line_stride = BY_COLUMNS ? matrix.column_stride : matrix.row_stride;
      stride = STORING != STRIDED ? 1 : BY_COLUMNS ? matrix.row_stride : matrix.column_stride;
      lines = as_size((BY_COLUMNS ? window.columns : window.rows) - first);
      length = as_size((BY_COLUMNS ? window.rows : window.columns) - offset);
      origin = matrix.data + offset * stride + (STORING == PERMUTED_LINES ? 0 : first * line_stride);
      order = window.order + first;
      if constexpr (STORING == STRIDED) {
        const u64 bits = reinterpret_cast<u64>(origin) | (line_stride | length) * sizeof(S);
        is_packed = sizeof(S) == sizeof(T) && stride == 1 && bits % PACK_BYTES == 0;
      }
      find_homes();
    }

    INLINE void store(Patch& patch) const {
      each_pack(patch, origin, line_stride, [](Packed* here, Packed* there, bool exists) {
        if (exists) *there = *here;
      });
    }

    // Starts to fetch the same rectangle of permuted rows from another matrix, whose rows are contiguous.
    INLINE void start_load_from(Patch& patch, const Matrix<T>& other, i64 left) const {
      static_assert(STORING == PERMUTED_LINES && !BY_COLUMNS);
      T* const corner = other.data + left;
      const u64 bits = reinterpret_cast<u64>(corner) | (other.row_stride | length) * sizeof(T);
      if (bits % PACK_BYTES == 0) return start_packs(patch, corner, other.row_stride);
      _Pragma("unroll 4") for (u32 e = thread; e < LINES * LENGTH; e += BLOCK) {
        const int i = e / LENGTH, j = e % LENGTH;
        const T* const there = corner + order[lesser(i, lines - 1)] * other.row_stride + j;
        start_entry(patch.data[i][j], there, i < lines && j < length);
      }
    }

    // Starts to fetch the rectangle, with zeros past the window's edges, and moves on to the next.
    INLINE void start_load(Patch& patch) {
      if (is_packed) start_packs(patch, origin, line_stride);
      else start_entries(patch);
      if constexpr (ALONG_LINES) {
        origin += LENGTH * stride;
        length -= LENGTH;
      } else {
        if (STORING != PERMUTED_LINES) origin += i64(LINES) * line_stride;
        order += LINES;
        lines -= LINES;
        find_homes();
      }
    }
  };

  template <bool DOWN, class S, Storing STORING>
  static INLINE auto feed(const Window<S, STORING>& window, i64 top, i64 left) {
    return Feed<DOWN, S, STORING>(window, top, left);
  }

  template <class S, Storing STORING>
  INLINE void start_load(const Window<S, STORING>& window, i64 top, i64 left) {
    feed<BY_COLUMNS>(window, top, left).start_load(*this);
  }

  // The last pack of a line is written whole.
  template <Storing STORING>
  INLINE void store(const Window<T, STORING>& window, i64 top, i64 left) {
    static_assert(STORING != STRIDED);
    feed<BY_COLUMNS>(window, top, left).store(*this);
  }
};
