// A thread per matrix: LU in registers, then the task. All the right-hand sides pass through a tile.
// With given factors and no `b`, they are the identity.
#include "determinant.cuh"
#include "fused.cuh"
#include "tile.cuh"

constexpr int OUT_COLUMNS = TASK == FACTOR ? N : RIGHT_SIDES;
using Inputs = Tile<Input, BLOCK, M, N, M * N>;
using Outputs = Tile<Stored, BLOCK, M, OUT_COLUMNS, M * OUT_COLUMNS>;

// A solve reads both tiles at once. Factors are written once the input has been read.
constexpr bool SOLVES = TASK == SOLVE || TASK == SOLVE_FACTORED;
constexpr int OUTPUTS_AT = SOLVES ? sizeof(Inputs) : 0;
struct alignas(PACK_BYTES) Storage {
  char bytes[greater(sizeof(Inputs), TASK == DETERMINANT ? 0 : OUTPUTS_AT + sizeof(Outputs))];
};

struct ThreadLu {
  T a[M][N], screen[M];
  int pivots[STEPS], order[M];
  Real sums[M], a_norm;
  Info info;
  // Whether the matrix in the tile has been equilibrated, by these exponents.
  bool scaled = false;
  Equilibration exponents;

  INLINE ThreadLu(Input* mine, bool present, Equilibration table) : exponents(table) {
    NO_UNROLL while (__builtin_expect(read(mine) && MAY_SCALE && present && !scaled, 0)) {
      const Matrix<Input> matrix{mine, N, 1};
      if (SCALES_TILE) exponents.apply(Group<1, 1>{}, matrix, M, N, SIDES);
      else exponents.find(Group<1, 1>{}, matrix, M, N, SIDES);
      scaled = true;
    }
  }

  // Gives whether the matrix calls for equilibration.
  INLINE bool read(const Input* mine) {
    Input entries[M * N];
    read_packed<Inputs::READ_WIDTH>(entries, mine);
    bool has_extreme_row = false;
    a_norm = 0;
    UNROLL for (int i = 0; i < M; ++i) {
      sums[i] = 0;
      order[i] = i;
      UNROLL for (int j = 0; j < N; ++j) {
        a[i][j] = widen(entries[i * N + j]);
        sums[i] = plus_modulus(sums[i], a[i][j], WEIGHT);
      }
      a_norm = max_or_nan(a_norm, sums[i]);
      has_extreme_row |= is_extreme(sums[i]);
    }
    bool has_uneven_row = false;
    UNROLL for (int i = 0; i < M; ++i) has_uneven_row |= TASK == DETERMINANT && is_uneven(sums[i], a_norm);
    return (has_extreme_row || has_uneven_row) && is_finite(a_norm);
  }

  INLINE void factor() {
    UNROLL for (int i = 0; i < (PROBES_FACTORS ? M : 0); ++i) {
      screen[i] = screen_noise(i, sums[i], WEIGHT);
      UNROLL for (int j = 0; j < N; ++j) screen[i] = plus_probe(screen[i], a[i][j], SCREEN, j);
    }
    Breakdown breakdown;
    UNROLL for (int k = 0; k < STEPS; ++k) {
      pivots[k] = find_pivot(a, k);
      swap_rows(a, k, pivots[k]);
      swap_rows(order, k, pivots[k]);
      if (PROBES_FACTORS) swap_rows(screen, k, pivots[k]);
      breakdown.watch(k, judged_pivot(a[k][k]));
      const Divisor<T> pivot(a[k][k]);
      UNROLL for (int i = k + 1; i < M; ++i) {
        a[i][k] = pivot.divide(a[i][k]);
        UNROLL for (int j = k + 1; j < N; ++j) a[i][j] = minus_product(a[i][j], a[i][k], a[k][j]);
      }
    }
    info = judge_factors(a_norm, breakdown);
  }

  // The registers already hold factors, and these are their pivots.
  INLINE void adopt(Matrix<int> given) {
    Breakdown breakdown;
    bool bad_pivot = false;
    UNROLL for (int k = 0; k < STEPS; ++k) {
      const int pivot = *given.at(0, k);
      bad_pivot |= is_bad_pivot(pivot, k, M);
      swap_rows(order, k, u32(pivot) - 1);
      breakdown.watch(k, a[k][k]);
    }
    info = judge_given_factors(is_finite(a_norm), bad_pivot, breakdown);
  }

  INLINE T entry(int i, int j) const { return ADJOINT ? conj(a[j][i]) : a[i][j]; }

  // P A = L U, so A x = b is L U x = P b, and its adjoint is U* L* (P x) = b. The caller applies P.
  INLINE void substitute(T (&x)[M]) const {
    UNROLL for (int i = 0; i < STEPS; ++i) {
      UNROLL for (int j = 0; j < i; ++j) x[i] = minus_product(x[i], entry(i, j), x[j]);
      if (ADJOINT) x[i] = Divisor<T>(entry(i, i)).divide(x[i]);
    }
    UNROLL for (int i = STEPS - 1; i >= 0; --i) {
      UNROLL for (int j = STEPS - 1; j > i; --j) x[i] = minus_product(x[i], entry(i, j), x[j]);
      if (!ADJOINT) x[i] = Divisor<T>(entry(i, i)).divide(x[i]);
    }
  }

  // Takes a probe's right-hand side, in the order of the pivots.
  INLINE bool misses_probe(T (&x)[M], int probe) const {
    substitute(x);
    bool missed = false;
    UNROLL for (int i = 0; i < M; ++i) missed |= misses(x[i], probe, i);
    return missed;
  }

  // Warns unless the factors solve accurately. The tile still holds the matrix.
  INLINE void probe(const Input* mine) {
    if (__builtin_expect(!misses_probe(screen, SCREEN), 1) || info.failed()) return;
    NO_UNROLL for (int p = 0; p < PROBES && info.solve == 0; ++p) {
      T x[M] = {};
      NO_UNROLL for (int j = 0; j < N; ++j) {
        UNROLL for (int i = 0; i < M; ++i) x[i] = plus_probe(x[i], widen(mine[order[i] * N + j]), p, j);
      }
      if (misses_probe(x, p)) info.solve = INFO_ILL_CONDITIONED;
    }
  }

  INLINE void write_column(Stored* column, const T (&x)[M]) const {
    UNROLL for (int i = 0; i < M; ++i) column[(ADJOINT ? order[i] : i) * RIGHT_SIDES] = narrow<Stored>(x[i]);
  }

  // Replaces a column of b with its solution, and gives whether that overflowed.
  INLINE bool solve(Stored* column) const {
    T x[M];
    UNROLL for (int i = 0; i < M; ++i) x[i] = widen(column[(ADJOINT ? i : order[i]) * RIGHT_SIDES]);
    substitute(x);
    bool is_plain = !scaled;
    UNROLL for (int i = 0; i < M; ++i) is_plain &= is_representable(x[i]);
    if (__builtin_expect(!is_plain && !info.failed(), 0)) return solve_with_scaling(column);
    write_column(column, x);
    return false;
  }

  // The same for an equilibrated matrix, or after a first try that was not finite.
  INLINE bool solve_with_scaling(Stored* column) const {
    T x[M];
    bool b_finite = true, x_finite = true;
    int shift = first_shift(scaled);
    NO_UNROLL for (;; shift += SHIFT) {
      UNROLL for (int i = 0; i < M; ++i) {
        x[i] = widen(column[(ADJOINT ? i : order[i]) * RIGHT_SIDES]);
        b_finite &= is_finite(x[i]);
      }
      if (scaled || shift) {
        UNROLL for (int i = 0; i < M; ++i)
          x[i] = times_power_of_two(x[i], (scaled ? exponents[order[i]].row : 0) - shift);
      }
      substitute(x);
      x_finite = true;
      UNROLL for (int i = 0; i < M; ++i) x_finite &= is_finite(x[i]);
      if (x_finite || !b_finite || shift == RETRIES * SHIFT) break;
    }
    bool is_lost = shift > first_shift(scaled);
    UNROLL for (int i = 0; i < M; ++i) is_lost &= is_negligible(x[i]);
    if (shift) {
      UNROLL for (int i = 0; i < M; ++i) x[i] = times_power_of_two(x[i], shift);
    }
    if (shift || IS_HALF<Stored>) {
      UNROLL for (int i = 0; i < M; ++i) x_finite &= is_representable(x[i]);
    }
    write_column(column, x);
    return b_finite && (!x_finite || is_lost);
  }

  INLINE void write(Stored* mine) {
    Stored entries[M * N];
    bool finite = true;
    UNROLL for (int e = 0; e < M * N; ++e) {
      entries[e] = narrow<Stored>(a[e / N][e % N]);
      finite &= is_finite(widen(entries[e]));
    }
    write_packed<Outputs::READ_WIDTH>(mine, entries);
    info = with_outcome(info, finite ? SOLVED : OVERFLOWED);
  }

  INLINE Determinant determinant() {
    Determinant product;
    NO_UNROLL for (int i = 0; scaled && i < M; ++i) product.unscale(exponents[i]);
    UNROLL for (int i = 0; i < (SCALES_TILE ? 0 : M); ++i) {
      const Real scale = scaled ? ldexp(Real(1), exponents[i].row) : 1;
      UNROLL for (int j = 0; j < N; ++j) a[i][j] = a[i][j] * scale;
    }
    factor();
    UNROLL for (int k = 0; k < STEPS; ++k) product.multiply(pivots[k] == k ? a[k][k] : -a[k][k]);
    return product;
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  char* const storage = shared<Storage>().bytes;
  Inputs& inputs = *reinterpret_cast<Inputs*>(storage);
  Outputs& outputs = *reinterpret_cast<Outputs*>(storage + OUTPUTS_AT);
  const i64 first = args.first_item(BLOCK), item = first + threadIdx.x;
  const bool present = item < args.batch.count;
  const bool inverts = TASK == SOLVE_FACTORED && RIGHT_SIDES == M && !args.b.data;
  if (SOLVES && !inverts) outputs.start_load(args.batch, args.b, first);
  inputs.load(args.batch, args.a, first);
  Input* const mine = inputs.matrix(threadIdx.x);
  Exponents table[greater(M, N)];
  ThreadLu f(mine, present, {table, 1});

  if constexpr (TASK == DETERMINANT) {
    const Determinant product = f.determinant();
    if (present) product.write(f.info, args, item);
  } else if constexpr (TASK == FACTOR) {
    f.factor();
    if (FOR_SOLVES && present) f.probe(mine);
    __syncthreads();
    f.write(outputs.matrix(threadIdx.x));
    const bool kept = keeps_factors(f.info);
    if (!kept) outputs.fill<1>(threadIdx.x, not_a_number<Stored>());
    outputs.store(args.batch, args.out, first);
    if (!present) return;
    const auto pivots = args.batch.matrix(args.pivots, item), order = args.batch.matrix(args.order, item);
    UNROLL for (int k = 0; k < STEPS; ++k) *pivots.at(0, k) = (kept ? f.pivots[k] : k) + 1;
    UNROLL for (int i = 0; i < M; ++i) {
      if (args.order.data) *order.at(0, i) = kept ? f.order[i] : i;
    }
    NO_UNROLL for (int i = 0; f.scaled && i < M; ++i) args.equilibration(item)[i] = table[i];
    args.publish_factors(f.info, f.scaled, item);
  } else {
    if constexpr (TASK == SOLVE) {
      f.factor();
      if (present) f.probe(mine);
    } else {
      if (inverts) {
        outputs.fill<1>(threadIdx.x, Stored{});
        UNROLL for (int i = 0; i < M; ++i) outputs.matrix(threadIdx.x)[i * M + i] = narrow<Stored>(from_real<T>(1));
      }
      f.adopt(args.batch.matrix(args.pivots, present ? item : first));
      f.scaled = args.recall_factors(f.info, present ? item : first);
      if (f.scaled) f.exponents = args.equilibration(present ? item : first);
    }
    NO_UNROLL for (int column = 0; column < (present ? RIGHT_SIDES : 0); ++column) {
      if (f.solve(outputs.matrix(threadIdx.x) + column)) f.info = with_outcome(f.info, OVERFLOWED);
    }
    if (f.info.failed()) outputs.fill<1>(threadIdx.x, not_a_number<Stored>());
    outputs.store(args.batch, args.out, first);
    if (present) args.publish(f.info, item);
  }
}
