// Solves for all of a matrix's right-hand sides, once its factors are in shared memory. Each of its PANELS
// groups of LANES lanes takes RIGHT_SIDES columns at a time.
#pragma once
#include "fused.cuh"
#include "substitute.cuh"

// What a kernel keeps for each row of A while it factors. An equilibrated matrix skips the screen.
union Row {
  T screen;
  Exponents exponents;
};

// A group's view of a matrix's factors. entry(r, k) is entry k of their row in slot r (of their adjoint, if
// ADJOINT). An item past the batch's end only keeps in step.
template <class Layout, int SLOTS, class Entry>
struct Solver {
  static constexpr int LANES = Layout::LANES, PANELS = Layout::PANELS;

  const Arguments& args;
  i64 item;
  Info factors;
  // The row of A that the factors' row in each slot came from.
  const int (&order)[SLOTS];
  Entry entry;
  // Whether the rows of A were equilibrated, by these exponents.
  bool scaled;
  Equilibration exponents;
  // By the row of A, and only where the kernel probes.
  const Row* rows;

  const int lane = threadIdx.x % LANES, thread = threadIdx.x % (LANES * PANELS);
  const bool present = item < args.batch.count, is_sound = present && !factors.failed();

  INLINE int row_of(int r) const { return r * LANES + lane; }
  INLINE bool has_row(int r) const { return (r + 1) * LANES <= N || row_of(r) < N; }
  INLINE int row_exponent(int r) const { return scaled && has_row(r) ? exponents[order[r]].row : 0; }

  template <int UNROLLED = 0, int WIDTH>
  INLINE void substitute_both(T (&x)[SLOTS][WIDTH]) const {
    substitute<true, !ADJOINT, LANES, UNROLLED>(x, N, entry);
    substitute<false, ADJOINT, LANES, UNROLLED>(x, N, entry);
  }

  // The probes' right-hand sides, from the caller's `a`. The kernel may end with this one warp, so it keeps
  // many loads in flight, and each lane makes one entry of t for them all.
  INLINE void make_probes(T (&x)[SLOTS][PROBES], bool wanted) const {
    constexpr int TOGETHER = WARP / PROBES;
    const auto a = args.batch.matrix(args.a, item);
    const Input* next[SLOTS];
    UNROLL for (int r = 0; r < SLOTS; ++r) next[r] = a.at(order[r], 0);
    UNROLL for (int e = 0; e < SLOTS * PROBES; ++e) x[e / PROBES][e % PROBES] = T{};
    NO_UNROLL for (int first = 0; first < N; first += TOGETHER) {
      T entries[SLOTS][TOGETHER];
      UNROLL for (int e = 0; e < SLOTS * TOGETHER; ++e) {
        const int r = e / TOGETHER, j = e % TOGETHER;
        const bool exists = wanted && (N % TOGETHER == 0 || first + j < N);
        entries[r][j] = widen(exists ? load(next[r]) : Input{});
        next[r] += a.column_stride;
      }
      if (scaled) scale(entries, [&](int r, int) { return row_exponent(r); });
      const Real own = probe_entry(threadIdx.x % PROBES, first + threadIdx.x % WARP / PROBES);
      UNROLL for (int e = 0; e < WARP; ++e) {
        const Real t = from_lane<WARP>(own, e);
        UNROLL for (int r = 0; r < SLOTS; ++r)
          x[r][e % PROBES] = plus_multiple(x[r][e % PROBES], entries[r][e / PROBES], t);
      }
    }
  }

  // Whether the probes find the factors inaccurate. The whole warp takes part.
  INLINE bool is_doubtful(bool missed_screen) const {
    if (__builtin_expect(!__any_sync(ALL_LANES, is_sound && missed_screen), 1)) return false;
    const bool suspect = group_max<LANES>(u32(is_sound && missed_screen));
    T x[SLOTS][PROBES];
    make_probes(x, suspect);
    substitute_both<2>(x);
    bool missed = false;
    UNROLL for (int r = 0; r < SLOTS; ++r) {
      UNROLL for (int p = 0; p < PROBES; ++p) missed |= has_row(r) && misses(x[r][p], p, row_of(r));
    }
    return group_max<LANES>(u32(missed)) && suspect;
  }

  // The verdict on factors that have no right-hand side here.
  INLINE Info probe() const {
    T x[SLOTS][1];
    UNROLL for (int r = 0; r < SLOTS; ++r) x[r][0] = rows[order[r]].screen;
    substitute_both(x);
    bool missed = scaled;
    UNROLL for (int r = 0; r < SLOTS; ++r) missed |= has_row(r) && misses(x[r][0], SCREEN, row_of(r));
    return with_outcome(factors, is_doubtful(missed) ? DOUBTFUL : SOLVED);
  }

  // RIGHT_SIDES columns from `first`, among which the screen follows the last of b.
  INLINE void read_columns(T (&x)[SLOTS][RIGHT_SIDES], i64 first) const {
    const auto b = args.batch.matrix(args.b, item);
    UNROLL for (int c = 0; c < RIGHT_SIDES; ++c) {
      UNROLL for (int r = 0; r < SLOTS; ++r) {
        const bool exists = present && has_row(r) && first + c < args.columns;
        x[r][c] = widen(exists ? load(b.at(ADJOINT ? row_of(r) : order[r], first + c)) : Stored{});
      }
    }
    UNROLL for (int c = 0; c < (PROBES_FACTORS ? RIGHT_SIDES : 0); ++c) {
      if (first + c != args.columns) continue;
      UNROLL for (int r = 0; r < SLOTS; ++r) x[r][c] = rows[order[r]].screen;
    }
  }

  // Solves for the columns that `read_columns` gives, and gives a bit for each that is finite in b.
  INLINE u32 solve_columns(T (&x)[SLOTS][RIGHT_SIDES], i64 first) const {
    int shifts[RIGHT_SIDES];
    UNROLL for (int c = 0; c < RIGHT_SIDES; ++c) shifts[c] = first_shift(scaled);
    bool retried = false;
    // A bit for each column that is not finite in b, and above those for each that is not in x.
    u32 spoiled;
    NO_UNROLL for (;; retried = true) {
      spoiled = 0;
      read_columns(x, first);
      UNROLL for (int c = 0; c < RIGHT_SIDES; ++c) {
        UNROLL for (int r = 0; r < SLOTS; ++r) spoiled |= u32(has_row(r) && !is_finite(x[r][c])) << c;
      }
      if (scaled || retried) scale(x, [&](int r, int c) { return row_exponent(r) - shifts[c]; });
      // With a column to a warp, the block waits on this chain of steps alone. More slots would take too
      // long to compile.
      substitute_both<(PANELS > 1 && RIGHT_SIDES == 1 && SLOTS <= 4 ? LANES : 0)>(x);
      UNROLL for (int c = 0; c < RIGHT_SIDES; ++c) {
        UNROLL for (int r = 0; r < SLOTS; ++r)
          spoiled |= u32(has_row(r) && !is_finite(x[r][c])) << (RIGHT_SIDES + c);
      }
      if (!__any_sync(ALL_LANES, is_sound && spoiled)) break;
      spoiled = group_reduce<LANES>(spoiled, [](u32 own, u32 other) { return own | other; });
      bool again = false;
      UNROLL for (int c = 0; c < RIGHT_SIDES; ++c) {
        const bool overflowed =
            is_sound && first + c < args.columns && (spoiled >> RIGHT_SIDES & ~spoiled) >> c & 1;
        if (!overflowed || shifts[c] == RETRIES * SHIFT) continue;
        shifts[c] += SHIFT;
        again = true;
      }
      if (!__any_sync(ALL_LANES, again)) break;
    }
    if (retried) spoil_lost_columns(x, shifts);
    if (scaled || retried) scale(x, [&](int, int c) { return shifts[c]; });
    return ~spoiled;
  }

  // Those that are finite only because their shifts made them underflow.
  INLINE void spoil_lost_columns(T (&x)[SLOTS][RIGHT_SIDES], const int (&shifts)[RIGHT_SIDES]) const {
    u32 kept = 0;
    UNROLL for (int e = 0; e < SLOTS * RIGHT_SIDES; ++e) {
      const int r = e / RIGHT_SIDES, c = e % RIGHT_SIDES;
      kept |= u32(shifts[c] == first_shift(scaled) || (has_row(r) && !is_negligible(x[r][c]))) << c;
    }
    kept = group_reduce<LANES>(kept, [](u32 own, u32 other) { return own | other; });
    UNROLL for (int c = 0; c < RIGHT_SIDES; ++c) x[0][c] = kept >> c & 1 ? x[0][c] : not_a_number<T>();
  }

  template <int WIDTH, class Exponent>
  static INLINE void scale(T (&x)[SLOTS][WIDTH], Exponent exponent) {
    UNROLL for (int e = 0; e < SLOTS * WIDTH; ++e)
      x[e / WIDTH][e % WIDTH] = times_power_of_two(x[e / WIDTH][e % WIDTH], exponent(e / WIDTH, e % WIDTH));
  }

  // A short cut for one right-hand side and the screen, which gives the same bits as the long way. It writes
  // the solution only if no matrix of the warp needs scaling or a second try, and gives whether it did.
  INLINE bool solve_vector(bool& missed_screen) const {
    const auto b = args.batch.matrix(args.b, item), out = args.batch.matrix(args.out, item);
    T x[SLOTS][2];
    UNROLL for (int r = 0; r < SLOTS; ++r) {
      x[r][0] = widen(present ? load(b.at(order[r], 0)) : Stored{});
      x[r][1] = rows[order[r]].screen;
    }
    substitute_both<LANES>(x);
    bool is_odd = scaled;
    UNROLL for (int r = 0; r < SLOTS; ++r) is_odd |= has_row(r) & !is_representable(x[r][0]);
    if (__builtin_expect(__any_sync(ALL_LANES, is_sound && is_odd), 0)) return false;
    __syncwarp();  // x may be b
    UNROLL for (int r = 0; r < SLOTS; ++r) {
      missed_screen |= has_row(r) & misses(x[r][1], SCREEN, row_of(r));
      if (present && has_row(r)) store(out.at(row_of(r), 0), narrow<Stored>(x[r][0]));
    }
    return true;
  }

  // Writes the solution and the verdict.
  INLINE void solve() const {
    const auto out = args.batch.matrix(args.out, item);
    bool overflowed = false, missed_screen = false;
    constexpr bool HAS_SHORT_CUT = TASK == SOLVE && PANELS == 1 && RIGHT_SIDES == 2;
    const bool done = HAS_SHORT_CUT && args.columns == 1 && solve_vector(missed_screen);
    NO_UNROLL for (i64 first = thread / LANES * RIGHT_SIDES; !done && first < args.columns + PROBES_FACTORS;
                   first += PANELS * RIGHT_SIDES) {
      T x[SLOTS][RIGHT_SIDES];
      const u32 finite = solve_columns(x, first);
      __syncwarp();  // x may be b
      UNROLL for (int c = 0; c < RIGHT_SIDES; ++c) {
        UNROLL for (int r = 0; r < SLOTS; ++r) {
          if (!present || !has_row(r)) continue;
          if (first + c < args.columns) {
            overflowed |= finite >> c & 1 && !is_representable(x[r][c]);
            store(out.at(ADJOINT ? order[r] : row_of(r), first + c), narrow<Stored>(x[r][c]));
          } else if (PROBES_FACTORS && first + c == args.columns) {
            missed_screen |= scaled || misses(x[r][c], SCREEN, row_of(r));
          }
        }
      }
    }
    const bool doubtful = PROBES_FACTORS && is_doubtful(missed_screen);
    u32 outcome = overflowed ? OVERFLOWED : doubtful ? DOUBTFUL : SOLVED;
    if constexpr (PANELS > 1)
      outcome = __syncthreads_or(outcome >= DOUBTFUL) + __syncthreads_or(outcome >= OVERFLOWED);
    else outcome = group_max<LANES>(outcome);
    __syncwarp();
    if (!present) return;
    const Info verdict = with_outcome(factors, outcome);
    if (verdict.failed()) {
      NO_UNROLL for (i64 e = thread; e < N * args.columns; e += LANES * PANELS)
        store(out.at(e % N, e / N), not_a_number<Stored>());
    }
    if (thread == 0) args.publish(verdict, item);
  }
};
