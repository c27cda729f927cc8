// A thread per matrix: LU in registers, then the task. All K right-hand sides pass through a tile.
#include "determinant.cuh"
#include "fused.cuh"
#include "tile.cuh"

constexpr int OUT_COLUMNS = TASK == FACTOR ? N : K;
using Inputs = Tile<Input, BLOCK, M, N, M * N>;
using Outputs = Tile<Stored, BLOCK, M, OUT_COLUMNS, M * OUT_COLUMNS>;

// A solve reads both tiles at once. Factors are written once the input has been read.
constexpr bool SOLVES = TASK == SOLVE || TASK == SOLVE_FACTORED;
constexpr int OUTPUTS_AT = SOLVES ? sizeof(Inputs) : 0;
struct alignas(PACK_BYTES) Storage {
  char bytes[greater(sizeof(Inputs), TASK == DETERMINANT ? 0 : OUTPUTS_AT + sizeof(Outputs))];
};

struct Factors {
  T a[M][N];
  int pivots[STEPS], order[M];
  Real sums[M], a_norm = 0;
  Info info;

  INLINE Factors(const Input* mine) {
    Input entries[M * N];
    read_packed<Inputs::READ_WIDTH>(entries, mine);
    UNROLL for (int i = 0; i < M; ++i) {
      sums[i] = 0, order[i] = i;
      UNROLL for (int j = 0; j < N; ++j) {
        a[i][j] = widen(entries[i * N + j]);
        sums[i] = plus_modulus(sums[i], a[i][j], WEIGHT);
      }
      a_norm = max_or_nan(a_norm, sums[i]);
    }
  }

  INLINE void factor() {
    Breakdown breakdown;
    UNROLL for (int k = 0; k < STEPS; ++k) {
      pivots[k] = find_pivot(a, k);
      swap_rows(a, k, pivots[k]), swap_rows(order, k, pivots[k]);
      breakdown.watch(k, a[k][k]);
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
      const u32 other = u32(*given.at(0, k)) - 1;
      bad_pivot |= other >= M;
      UNROLL for (int i = 0; i < M; ++i) swap_if(i != k && i == other, order[k], order[i]);
      breakdown.watch(k, a[k][k]);
    }
    info = judge_given_factors(is_finite(a_norm), bad_pivot, breakdown), a_norm = 0;
  }

  // P A = L U, so A x = b is L U x = P b, and its adjoint is U* L* (P x) = b.
  INLINE void solve(Stored* mine) {
    const auto entry = [&](int i, int j) { return ADJOINT ? conj(a[j][i]) : a[i][j]; };
    Divisor<T> diagonal[STEPS];
    UNROLL for (int k = 0; k < STEPS; ++k) diagonal[k] = entry(k, k);
    u32 outcome = SOLVED;
    NO_UNROLL for (Stored* column = mine; column < mine + K; ++column) {
      T x[STEPS];
      Real b_size = 0, x_size = 0;
      UNROLL for (int i = 0; i < STEPS; ++i) {
        x[i] = widen(column[(ADJOINT ? i : order[i]) * K]);
        b_size = max_or_nan(b_size, entry_size(x[i]));
        UNROLL for (int j = 0; j < i; ++j) x[i] = minus_product(x[i], entry(i, j), x[j]);
        if (ADJOINT) x[i] = diagonal[i].divide(x[i]);
      }
      UNROLL for (int i = STEPS - 1; i >= 0; --i) {
        UNROLL for (int j = STEPS - 1; j > i; --j) x[i] = minus_product(x[i], entry(i, j), x[j]);
        if (!ADJOINT) x[i] = diagonal[i].divide(x[i]);
        x_size = max_or_nan(x_size, entry_size(x[i]));
        column[(ADJOINT ? order[i] : i) * K] = narrow<Stored>(x[i]);
      }
      outcome = greater<u32>(outcome, judge_column(a_norm, WEIGHT, b_size, x_size));
    }
    info = with_outcome(info, outcome);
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
    UNROLL for (int i = 0; i < M; ++i) {
      const Real scale = row_scale(sums[i]);
      product.exponent -= exponent_of(scale);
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
  const i64 first = i64(blockIdx.x) * BLOCK, item = first + threadIdx.x;
  const bool present = item < args.batch.count;
  if (SOLVES) outputs.start_load(args.batch, args.b, first);
  inputs.load(args.batch, args.a, first);
  Factors f(inputs.matrix(threadIdx.x));

  if constexpr (TASK == DETERMINANT) {
    const Determinant product = f.determinant();
    if (present) product.write(f.info, args, item);
  } else if constexpr (TASK == FACTOR) {
    f.factor();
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
    args.publish_factors(f.info, f.a_norm, item);
  } else {
    if constexpr (TASK == SOLVE) {
      f.factor();
    } else {
      f.adopt(args.batch.matrix(args.pivots, present ? item : first));
      args.recall_factors(f.info, f.a_norm, present ? item : first);
    }
    f.solve(outputs.matrix(threadIdx.x));
    if (f.info.failed()) outputs.fill<1>(threadIdx.x, not_a_number<Stored>());
    outputs.store(args.batch, args.out, first);
    if (present) args.publish(f.info, item);
  }
}
