// Lower triangles in shared memory, in little more than half a square each, and their way there and back.
#pragma once
#include "solves.cuh"
#include "tile.cuh"

// Rows lie in bands of this many. Those of a band reach the end of its diagonal block, and then have a pack
// of padding. So they lie an odd number of packs apart, and packs from one column of them hit different
// banks.
constexpr int BAND = 8, PACK = PACK_BYTES / sizeof(T);

constexpr int row_start(u32 i) {
  return BAND * (i / BAND + 1) * (i / BAND * (BAND / 2) + i % BAND) + PACK * i;
}

// The distance between the rows of the band that starts at `top`.
constexpr int band_pitch(int top) { return top + BAND + PACK; }

// Starts a copy of some neighbouring entries to shared memory, in the type that is computed in.
template <int WIDTH, class S>
INLINE void start_widening(T* to, const S* from) {
  if constexpr (sizeof(S) < sizeof(T)) {
    S entries[WIDTH];
    read_packed<WIDTH>(entries, from);
    T wide[WIDTH];
  UNROLL for (int v = 0; v < WIDTH; ++v) wide[v] = widen(entries[v]);
    write_packed<WIDTH>(to, wide);
  } else if (WIDTH > 1 || is_aligned(from)) {
    start_copy(reinterpret_cast<Pack<T, WIDTH>*>(to), reinterpret_cast<const Pack<T, WIDTH>*>(from));
  } else {
    *to = load(from);
  }
}

// A pointer to global memory, as lane `source` of the warp holds it. A plain shuffle would hide where it points,
// which takes slower instructions.
template <class S>
INLINE S* global_from_lane(S* pointer, int source) {
#ifdef __CUDA_ARCH__
  return static_cast<S*>(__cvta_global_to_generic(from_lane<WARP>(u64(__cvta_generic_to_global(pointer)), source)));
#else
  return reinterpret_cast<S*>(from_lane<WARP>(reinterpret_cast<u64>(pointer), source));
#endif
}

// A block's triangles of order N, each with THREADS neighbouring threads. Several belong to one warp. What lies
// right of a diagonal is undefined. mod.rs knows this struct's size.
template <int N, int THREADS>
struct Triangles {
  static constexpr int MATRICES = BLOCK / THREADS;
  static_assert(MATRICES == 1 || BLOCK == WARP);
  // Neighbouring matrices start in different banks.
  static constexpr int PITCH = row_start(round_up(N, BAND)) + MATRICES / 2 * PACK;
  // The lanes that share a row or a column on its way in or out. Threads from MOVERS on have no share.
  static constexpr int LINE_LANES = N <= 8 ? 8 : N <= 16 ? 16 : WARP, MOVERS = N * (N < BAND ? N : greater(N, LINE_LANES));

  alignas(PACK_BYTES) T data[MATRICES * PITCH];

  INLINE T* mine() { return data + threadIdx.x / THREADS * PITCH; }

  // Starts reading the lower triangle of the matrix that each group names; follow it with `await_copies`.
  template <class S>
  INLINE void start_load(Matrix<S> own) {
    visit(own, [&](auto pack, int, T* here, S* there, bool is_in_triangle) {
      if (is_in_triangle) start_widening<sizeof(pack) / sizeof(S)>(here, there);
    });
  }

  // Writes the first `count` matrices whole: zeros right of the diagonal, or all NaN where the group has
  // `failed`. A pack on the diagonal must hold its own zeros.
  template <class S>
  INLINE void store(Matrix<S> own, int count, bool failed) {
    const u32 failures = __ballot_sync(ALL_LANES, failed);
    __syncthreads();
    visit(own, [&](auto pack, int matrix, const T* here, S* there, bool is_in_triangle) {
      constexpr int WIDTH = sizeof(pack) / sizeof(S);
      const bool has_failed = failures >> matrix * THREADS & 1;
      T entries[WIDTH];
      UNROLL for (int v = 0; v < WIDTH; ++v) entries[v] = has_failed ? not_a_number<T>() : T{};
      if (is_in_triangle && !has_failed) read_packed<WIDTH>(entries, here);
      UNROLL for (int v = 0; v < WIDTH; ++v) pack.at[v] = narrow<S>(entries[v]);
      if (matrix >= count) return;
      if constexpr (WIDTH == 1) ::store(there, pack.at[0]);
      else *reinterpret_cast<decltype(pack)*>(there) = pack;
    });
  }

  // Makes a triangle that was loaded ready for solving, and gives this thread's share of the verdict on it.
  // Thread t has rows t, t + THREADS, ..., and number(i) is the caller's name for row i.
  template <class Number>
  INLINE Severity prepare(bool is_unit, bool conjugates, Number number) {
    Severity severity;
    bool finite = true;
    NO_UNROLL for (int i = threadIdx.x % THREADS; i < N; i += THREADS) {
      T* const row = mine() + row_start(i);
      if (is_unit) row[i] = from_real<T>(1);
      if (is_zero(row[i])) severity.raise({number(i), 0});
      _Pragma("unroll 2") for (int j = 0; j <= i; j += PACK) {
        T entries[PACK];
        read_packed<PACK>(entries, row + j);
        UNROLL for (int v = 0; v < PACK; ++v) {
          finite &= j + v > i | is_finite(entries[v]);
          entries[v] = conj(entries[v]);
        }
        if (IS_COMPLEX<T> && conjugates) write_packed<PACK>(row + j, entries);
      }
    }
    if (!finite) severity.raise({INFO_NONFINITE, 0});
    return severity;
  }

 private:
  // Calls move(a pack of the piece's width, its matrix, here, there, whether it starts in the triangle) on
  // pieces that cover the square matrices, in the order in which they lie in memory.
  template <class S, class Move>
  INLINE void visit(Matrix<S> own, Move move) {
    S* starts[MATRICES];
    u64 bits = 0;
    UNROLL for (int m = 0; m < MATRICES; ++m) {
      starts[m] = MATRICES == 1 ? own.data : global_from_lane(own.data, m * THREADS);
      bits |= reinterpret_cast<u64>(starts[m]);
    }
    const auto walk = [&](auto pack, bool by_columns) {
      constexpr int WIDTH = sizeof(pack) / sizeof(S), PIECES = N / WIDTH;
      _Pragma("unroll (MATRICES > 2 ? 1 : 4)") for (u32 e = threadIdx.x; e < N * PIECES; e += BLOCK) {
        const u32 outer = e / PIECES, inner = e % PIECES * WIDTH;
        const u32 i = by_columns ? inner : outer, j = by_columns ? outer : inner;
        const i64 offset = i * own.row_stride + (WIDTH > 1 ? j : j * own.column_stride);
        T* const here = data + row_start(i) + j;
        UNROLL for (int m = 0; m < MATRICES; ++m) move(pack, m, here + m * PITCH, starts[m] + offset, j <= i);
      }
    };
    // A thread keeps its place in the lines, so that its addresses only grow.
    const auto walk_lines = [&](bool by_columns, i64 step, i64 line_step) {
      constexpr int LANES = LINE_LANES, LINES = BLOCK / LANES;
      NO_UNROLL for (u32 inner = threadIdx.x % LANES; inner < N; inner += LANES) {
        i64 offset = inner * step + threadIdx.x / LANES * line_step;
        _Pragma("unroll (MATRICES > 2 ? 2 : 4)") for (u32 outer = threadIdx.x / LANES; outer < N; outer += LINES) {
          const u32 i = by_columns ? inner : outer, j = by_columns ? outer : inner;
          T* const here = data + row_start(i) + j;
          UNROLL for (int m = 0; m < MATRICES; ++m) move(Pack<S, 1>{}, m, here + m * PITCH, starts[m] + offset, j <= i);
          offset += LINES * line_step;
        }
      }
    };
    using Wide = Pack<S, pack_width<T>(N)>;
    const bool is_packed = own.column_stride == 1 && (bits | own.row_stride * sizeof(S)) % sizeof(Wide) == 0;
    if (sizeof(Wide) > sizeof(S) && is_packed) walk(Wide{}, false);
    else if (N < BAND) walk(Pack<S, 1>{}, own.runs_down_columns());
    else if (own.runs_down_columns()) walk_lines(true, own.row_stride, own.column_stride);
    else walk_lines(false, own.column_stride, own.row_stride);
  }
};
