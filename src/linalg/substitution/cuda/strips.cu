// Many right-hand sides, with a triangle that fits shared memory. A thread has COLUMNS of them, which lie in
// shared memory too, and each entry of the triangle is broadcast to the THREADS threads of its matrix.
// Constants: N, THREADS, COLUMNS, RESIDENT.
//
// An upper triangle is loaded with its rows and columns reversed, which makes it a lower one. A column takes
// the same steps as in substitute.cuh, so it has the same bits.
#include "sides.cuh"
#include "triangle.cuh"

using Factors = Triangles<N, THREADS>;
constexpr int MATRICES = Factors::MATRICES;
using Entries = Pack<T, COLUMNS>;

struct Storage {
  Factors triangles;
  // Row i of each lane's columns. The padding is for moves that run down the columns.
  alignas(PACK_BYTES) Entries x[BLOCK / WARP][N][WARP + 1];
  alignas(PACK_BYTES) Divisor<T> diagonals[MATRICES][N];
  // The swaps, and the row of the factors that each row of A went to.
  alignas(PACK_BYTES) unsigned char pivots[MATRICES][N];
  alignas(PACK_BYTES) unsigned char places[MATRICES][N];
  alignas(PACK_BYTES) u32 severities[MATRICES];
};

struct Strip {
  const Arguments& args;
  Storage& storage = shared<Storage>();
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const int thread = threadIdx.x % THREADS, group = threadIdx.x / THREADS;
  const i64 matrix = args.first + i64(blockIdx.x / u32(args.pieces)) * MATRICES + group;
  const i64 left = i64(blockIdx.x % u32(args.pieces)) * (THREADS * COLUMNS) + thread;
  // This thread's columns are left, left + THREADS, ..., and the first so many exist.
  const int count =
      matrix < args.end
          ? ceil_div(lesser<i64>(greater<i64>(args.columns() - left, 0), THREADS* COLUMNS), THREADS)
          : 0;
  // A tiny triangle has no work for most warps.
  const bool helps = warp * WARP < Factors::MOVERS;

  INLINE Column column(int c) const { return args.column(matrix, c < count ? left + c * THREADS : 0); }

  INLINE Entries& x(int i) const { return storage.x[warp][i][lane]; }

  // A barrier must follow before the matrix's verdict is read.
  INLINE void raise(Severity severity) const {
    if (severity.value) atomicMax(&storage.severities[group], severity.value);
  }

  // Clears the verdict, and finds the order of the rows.
  INLINE void start() const {
    if (thread == 0) storage.severities[group] = 0;
    if (!args.pivots.data) return;
    Severity severity;
    NO_UNROLL for (int k = thread; k < N; k += THREADS) {
      const int pivot = *args.batch.matrix(args.pivots, args.item_of(matrix)).at(0, k);
      if (is_bad_pivot(pivot, k, N)) severity.raise({INFO_BAD_PIVOT, 0});
      storage.pivots[group][k] = is_bad_pivot(pivot, k, N) ? k : pivot - 1;
    }
    __syncthreads();
    raise(severity);
    NO_UNROLL for (int i = thread; i < N; i += THREADS)
      storage.places[group][row_at(i, N, [&](int k) { return storage.pivots[group][k]; })] = i;
    __syncthreads();
  }

  // Calls move(here, there) on the warp's columns of `b` or `out`, with neighbouring lanes on neighbouring
  // addresses.
  template <class Move>
  INLINE void visit(const Operand<Stored>& tensor, bool is_permuted, Move move) const {
    if (args.right_sides == 0) return;
    Stored* starts[COLUMNS];
    starts[0] = args.start(tensor, column(0));
    UNROLL for (int c = 1; c < COLUMNS; ++c)
      starts[c] = args.sharers == 1 ? starts[c - 1] + THREADS * tensor.column_stride : args.start(tensor, column(c));
    const auto place = [&](int owner, u32 i) -> u32 {
      return is_permuted ? storage.places[MATRICES > 1 ? owner / THREADS : 0][i] : i;
    };
    if (args.right_sides >= BAND && !runs_down_columns(tensor.row_stride, tensor.column_stride)) {
      const auto each_row = [&](auto move_row) {
        _Pragma("unroll 8") for (int i = 0; i < N; ++i) {
          move_row(x(place(lane, i)));
          UNROLL for (int c = 0; c < COLUMNS; ++c) starts[c] += tensor.row_stride;
        }
      };
      // Where the columns lie a constant apart, one address serves them all.
      if (count == COLUMNS && args.sharers == 1 && tensor.column_stride == 1) {
        each_row([&](Entries& row) {
          UNROLL for (int c = 0; c < COLUMNS; ++c) move(&row.at[c], starts[0] + c * THREADS);
        });
      } else {
        each_row([&](Entries& row) {
          UNROLL for (int c = 0; c < COLUMNS; ++c) {
            if (c < count) move(&row.at[c], starts[c]);
          }
        });
      }
      return;
    }
    _Pragma("unroll 2") for (int turn = 0; turn < N; ++turn) {
      const u32 owner = u32(turn * WARP + lane) / N, i = u32(turn * WARP + lane) % N;
      const int owners_count = from_lane<WARP>(count, owner);
      Entries& row = storage.x[warp][place(owner, i)][owner];
      UNROLL for (int c = 0; c < COLUMNS; ++c) {
        Stored* const start = global_from_lane(starts[c], owner);
        if (c < owners_count) move(&row.at[c], start + i * tensor.row_stride);
      }
    }
  }

  // Solves HEIGHT rows of a band, given the rows before it.
  template <bool FORWARD, int HEIGHT>
  INLINE void solve_band(int top) const {
    const auto row = [&](int i) -> Entries& { return x(FORWARD ? i : N - 1 - i); };
    const T* const band = storage.triangles.mine() + row_start(top);
    Entries sums[HEIGHT];
    UNROLL for (int h = 0; h < HEIGHT; ++h) sums[h] = row(top + h);
    // Takes from one row the products of a pack of its entries, of which `count` exist.
    const auto subtract = [&](int h, int k, const Entries* known, int count) {
      T m[PACK];
      read_packed<PACK>(m, band + h * band_pitch(top) + k);
      UNROLL for (int v = 0; v < PACK; ++v) {
        UNROLL for (int c = 0; c < COLUMNS; ++c) {
          if (v < count) sums[h].at[c] = minus_product(sums[h].at[c], m[v], known[v].at[c]);
        }
      }
    };
    _Pragma("unroll 2") for (int k = 0; k < top; k += PACK) {
      Entries known[PACK];
      UNROLL for (int v = 0; v < PACK; ++v) known[v] = row(k + v);
      UNROLL for (int h = 0; h < HEIGHT; ++h) subtract(h, k, known, PACK);
    }
    UNROLL for (int h = 0; h < HEIGHT; ++h) {
      UNROLL for (int k = 0; k < h; k += PACK) subtract(h, top + k, sums + k, h - k);
      const Divisor<T> diagonal = storage.diagonals[group][top + h];
      UNROLL for (int c = 0; c < COLUMNS; ++c) sums[h].at[c] = diagonal.divide(sums[h].at[c]);
    }
    UNROLL for (int h = 0; h < HEIGHT; ++h) row(top + h) = sums[h];
  }

  template <bool FORWARD>
  INLINE void solve() const {
    if constexpr (N >= BAND) {
      NO_UNROLL for (int top = 0; top + BAND <= N; top += BAND) solve_band<FORWARD, BAND>(top);
    }
    if constexpr (N % BAND > 0) solve_band<FORWARD, N % BAND>(N - N % BAND);
  }

  // Loads and judges one triangle. It also waits for the columns, if they are on their way.
  INLINE void load_triangle(int pass, bool forward) const {
    if (helps) {
      const Matrix<Input> a = args.factors(matrix, pass);
      storage.triangles.start_load(forward ? a : Matrix<Input>{a.at(N - 1, N - 1), -a.row_stride, -a.column_stride});
    }
    await_copies();
    // Factors with a summary were judged when they were made.
    if (!args.summary.data || (IS_COMPLEX<T> && pass & PASS_CONJUGATED)) {
      raise(storage.triangles.prepare(pass & PASS_UNIT, pass & PASS_CONJUGATED, [&](int i) { return forward ? i + 1 : N - i; }));
    }
    NO_UNROLL for (int i = thread; i < N; i += THREADS) {
      const T entry = pass & PASS_UNIT ? from_real<T>(1) : storage.triangles.mine()[row_start(i) + i];
      storage.diagonals[group][i] = Divisor<T>(entry);
    }
    __syncthreads();
  }

  // Multiplies this thread's columns by 2 to the `exponent(i, c)`, where i is a row of A if they are permuted.
  template <class Exponent>
  INLINE void scale(bool is_permuted, Exponent exponent) const {
    NO_UNROLL for (int i = 0; i < N; ++i) {
      Entries& row = x(is_permuted ? storage.places[group][i] : i);
      UNROLL for (int c = 0; c < COLUMNS; ++c) row.at[c] = times_power_of_two(row.at[c], exponent(i, c));
    }
  }

  // A bit for each column that exists, and has an entry that fails `test`.
  template <class Test>
  INLINE u32 failing(Test test) const {
    bool passed[COLUMNS];
    UNROLL for (int c = 0; c < COLUMNS; ++c) passed[c] = true;
    _Pragma("unroll 8") for (int i = 0; i < N; ++i) {
      const Entries entries = x(i);
      UNROLL for (int c = 0; c < COLUMNS; ++c) passed[c] &= test(entries.at[c]);
    }
    u32 bits = 0;
    UNROLL for (int c = 0; c < COLUMNS; ++c) bits |= u32(c < count && args.right_sides > 0 && !passed[c]) << c;
    return bits;
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  const Strip strip{args};
  const i64 item = args.item_of(strip.matrix);
  const Summary known = args.summary.data ? *args.batch.address(args.summary, item) : Summary{};
  const auto is_finite_entry = [](T x) { return is_finite(x); };
  strip.start();

  int shifts[COLUMNS];
  UNROLL for (int c = 0; c < COLUMNS; ++c) shifts[c] = first_shift(known.scaled);
  bool is_shifted = known.scaled;
  Severity verdict;
  // A bit for each column that is not finite in b, and for each that is not in x although it is in b.
  u32 spoiled, overflowed;
  NO_UNROLL for (;;) {
    strip.visit(args.b, args.pivots.data && !args.swaps_last, start_widening<1, Stored>);
    NO_UNROLL for (int turn = !args.forward; turn < (args.backward ? 2 : 1); ++turn) {
      strip.load_triangle(turn == 0 ? args.forward : args.backward, turn == 0);
      if (turn == !args.forward) {
        spoiled = strip.failing(is_finite_entry);
        if (__builtin_expect(is_shifted, 0)) {
          const Exponents* const exponents = args.batch.address(args.exponents, item);
          strip.scale(known.scaled, [&](int i, int c) {
            return (known.scaled ? exponents[i].row : 0) - shifts[c];
          });
        }
      }
      verdict = {strip.storage.severities[strip.group]};
      if (turn == 0) strip.solve<true>();
      else strip.solve<false>();
      __syncthreads();  // the next triangle takes this one's place
    }
    if (args.summary.data) {
      verdict = {};
      verdict.raise(known.info);
    }
    overflowed = verdict.failed() ? 0 : strip.failing(is_finite_entry) & ~spoiled;
    bool again = false;
    UNROLL for (int c = 0; c < COLUMNS; ++c) {
      if (!(overflowed >> c & 1) || shifts[c] == RETRIES * SHIFT) continue;
      shifts[c] += SHIFT;
      again = true;
    }
    is_shifted |= again;
    if (!__syncthreads_or(again)) break;
  }
  if (__builtin_expect(is_shifted, 0)) {
    const u32 significant = strip.failing(is_negligible);
    UNROLL for (int c = 0; c < COLUMNS; ++c)
      overflowed |= u32(shifts[c] > first_shift(known.scaled)) << c & ~significant;
    strip.scale(false, [&](int, int c) { return shifts[c]; });
  }
  if (IS_HALF<Stored> || is_shifted) overflowed |= strip.failing(is_representable) & ~spoiled;

  __syncwarp();
  strip.visit(args.out, args.pivots.data && args.swaps_last,
              [](const T* here, Stored* there) { store(there, narrow<Stored>(*here)); });
  if (__builtin_expect(!verdict.value && !overflowed, 1)) return;
  NO_UNROLL for (int c = 0; c < strip.count; ++c) args.report(strip.column(c), verdict, overflowed >> c & 1);
}
