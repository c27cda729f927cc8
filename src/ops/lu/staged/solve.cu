// Solves for a strip of columns with the factors in `a`, by way of the column-major `work`. A warp takes K
// columns. Strips are independent, so one launch can do it all: GATHER `b` (the identity, if it is absent),
// SUBSTITUTE, and SCATTER to `out`. The vendor path replaces the middle step.
//
// With ADJOINT, `a` arrives transposed; CONJUGATE completes that. The inverse solves A^T X^T = I, which keeps
// X A - I small, and its `out` arrives transposed too.
#include "staged.cuh"
#include "substitute.cuh"

using Tiles = Product<R, K>;
constexpr int ROWS = Tiles::ROWS;

struct Strip {
  const Arguments& args;
  Tiles& tiles = shared<Tiles>();
  const int lane = threadIdx.x % WARP, warp = warp_index(), n = args.rows;
  const i64 left = i64(args.piece()) * Tiles::COLUMNS, first = left + warp * K;
  const Matrix<T> work{args.mine(args.work).data, 1, args.rows};
  const Matrix<Input> factors = args.mine(args.a);
  const int* const order = args.order.data ? args.mine(args.order).data : nullptr;

  INLINE int original(int i) const { return order ? order[i] : i; }

  INLINE void gather() const {
    const auto b = args.mine(args.b);
    NO_UNROLL for (i64 c = first; c < lesser(first + K, args.columns); ++c) {
      _Pragma("unroll 4") for (int i = lane; i < n; i += WARP) {
        *work.at(i, c) = args.b.data ? widen(load(b.at(ADJOINT ? i : original(i), c))) : from_real<T>(i == c);
      }
    }
  }

  INLINE void load_factors(int top, int from) const {
    for_tile<ROWS, PANEL>(factors, top, from, n, n, [&](int i, int k, Input* entry, bool exists) {
      const T x = exists ? widen(load(entry)) : T{};
      tiles.left[k][i] = args.has(CONJUGATE) ? conj(x) : x;
    });
  }

  INLINE void load_solved(int from) const {
    for_tile<PANEL, Tiles::COLUMNS>(work, from, left, n, args.columns, [&](int k, int c, T* x, bool exists) {
      tiles.right[k][c] = exists ? *x : T{};
    });
  }

  // Solves with the triangle on the diagonal in the 32 rows of `slot`, and leaves them in `tiles.right`.
  INLINE void solve_slot(const T (&x)[R][K], int slot, int from, bool forward) const {
    T y[1][K];
    UNROLL for (int c = 0; c < K; ++c) {
      T column[R];
      UNROLL for (int r = 0; r < R; ++r) column[r] = x[r][c];
      y[0][c] = pick(column, slot);
    }
    const auto entry = [&](int, int k) { return tiles.left[k][slot * WARP + lane]; };
    if (forward) substitute<true, !ADJOINT, WARP>(y, n - from, entry);
    else substitute<false, ADJOINT, WARP>(y, n - from, entry);
    UNROLL for (int c = 0; c < K; ++c) {
      const bool exists = from + lane < n && first + c < args.columns;
      if (exists) *work.at(from + lane, first + c) = y[0][c];
      tiles.right[lane][warp * K + c] = exists ? y[0][c] : T{};
    }
    __syncwarp();
  }

  // Each block of rows takes out of itself, 32 at a time, the rows solved before it and then its own.
  INLINE void sweep(bool forward) const {
    // Above the diagonal the identity is zero, and a forward sweep leaves it so.
    const int start = forward && !args.b.data ? left / ROWS * ROWS : 0, direction = forward ? 1 : -1;
    const auto opening = [&](int height) { return forward ? start : (n - 1) / height * height; };
    for (int top = opening(ROWS); top >= 0 && top < n; top += direction * ROWS) {
      T x[R][K];
      UNROLL for (int r = 0; r < R; ++r) {
        const int i = top + r * WARP + lane;
        UNROLL for (int c = 0; c < K; ++c) x[r][c] = i < n && first + c < args.columns ? *work.at(i, first + c) : T{};
      }
      const int last = forward ? lesser(top + ROWS - PANEL, (n - 1) / PANEL * PANEL) : top;
      for (int from = opening(PANEL);; from += direction * PANEL) {
        const bool on_diagonal = u32(from - top) < ROWS;
        __syncthreads();
        load_factors(top, from);
        if (!on_diagonal) load_solved(from);
        __syncthreads();
        if (on_diagonal && first < args.columns) solve_slot(x, (from - top) / WARP, from, forward);
        if (from == last) break;
        // On the diagonal this also spoils the slots that are done, which are not read again.
        if (first < args.columns) tiles.subtract_from(x);
      }
    }
  }

  // Leaves in the item's outcome the inverse's norm, or the worst `Outcome` of a solve.
  INLINE void scatter() const {
    const auto b = args.mine(args.b), out = args.mine(args.out);
    const Real weight = norm_weight<Real>(n), a_norm = args.mine(args.summary).data->norm;
    Real worst = 0;
    NO_UNROLL for (i64 c = first; c < lesser(first + K, args.columns); ++c) {
      Real b_size = 0, x_size = 0, sum = 0;
      if (args.b.data) {
        for (int i = lane; i < n; i += WARP) b_size = max_or_nan(b_size, entry_size(widen(load(b.at(i, c)))));
      }
      __syncwarp();  // x may be b
      _Pragma("unroll 4") for (int i = lane; i < n; i += WARP) {
        const T x = *work.at(i, c);
        x_size = max_or_nan(x_size, entry_size(x)), sum = plus_result<Stored>(sum, x, weight);
        store(out.at(ADJOINT ? original(i) : i, c), narrow<Stored>(x));
      }
      const Outcome outcome = judge_column(a_norm, weight, group_max<WARP>(b_size), group_max<WARP>(x_size));
      worst = max_or_nan(worst, args.b.data ? Real(outcome) : fabs(group_sum<WARP>(sum)));
    }
    if (lane == 0) args.mine(args.outcome).data->raise_norm(worst);
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  if (args.mine(args.summary).data->info.failed() && !args.has(GATHER)) return;
  const Strip strip{args};
  if (args.has(GATHER)) strip.gather();
  if (args.has(SUBSTITUTE)) {
    if (args.mine(args.summary).data->info.failed()) return;
    NO_UNROLL for (int pass = 0; pass < 2; ++pass) strip.sweep(pass == 0);
  }
  if (args.has(SCATTER)) strip.scatter();
}
