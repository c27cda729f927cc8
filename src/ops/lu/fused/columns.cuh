// Solves for all of a matrix's right-hand sides, once its factors are in shared memory. Each of its PANELS
// groups of G lanes takes K columns at a time.
#pragma once
#include "fused.cuh"
#include "substitute.cuh"

// order[r] is the row of A that the factors' row in slot r came from, and entry(r, k) is that row's entry k
// (of the factors' adjoint, if ADJOINT). An item past the batch's end only keeps in step.
template <int R, class Entry>
INLINE void solve_columns(const Arguments& args, i64 item, Info factors, Real a_norm, const int (&order)[R],
                          Entry entry) {
  const int lane = threadIdx.x % G, thread = threadIdx.x % (G * PANELS);
  const bool present = item < args.batch.count;
  const auto b = args.batch.matrix(args.b, item), out = args.batch.matrix(args.out, item);
  u32 outcome = SOLVED;
  NO_UNROLL for (i64 first = thread / G * K; first < args.columns; first += PANELS * K) {
    const auto exists = [&](int r, int c) { return present && r * G + lane < N && (K == 1 || first + c < args.columns); };
    T x[R][K];
    Real b_size[K] = {};
    UNROLL for (int r = 0; r < R; ++r) {
      UNROLL for (int c = 0; c < K; ++c) {
        x[r][c] = exists(r, c) ? widen(load(b.at(ADJOINT ? r * G + lane : order[r], first + c))) : T{};
        b_size[c] = max_or_nan(b_size[c], entry_size(x[r][c]));
      }
    }
    substitute<true, !ADJOINT, G>(x, N, entry);
    substitute<false, ADJOINT, G>(x, N, entry);
    __syncwarp();  // x may be b
    UNROLL for (int c = 0; c < K; ++c) {
      Real x_size = 0;
      UNROLL for (int r = 0; r < R; ++r) {
        if (!exists(r, c)) continue;
        x_size = max_or_nan(x_size, entry_size(x[r][c]));
        store(out.at(ADJOINT ? order[r] : r * G + lane, first + c), narrow<Stored>(x[r][c]));
      }
      outcome = greater<u32>(outcome, judge_column(a_norm, WEIGHT, group_max<G>(b_size[c]), group_max<G>(x_size)));
    }
  }
  if constexpr (PANELS > 1) outcome = __syncthreads_or(outcome >= DOUBTFUL) + __syncthreads_or(outcome >= OVERFLOWED);
  __syncwarp();
  if (!present) return;
  const Info verdict = with_outcome(factors, outcome);
  if (verdict.failed()) {
    NO_UNROLL for (i64 e = thread; e < N * args.columns; e += G * PANELS) store(out.at(e % N, e / N), not_a_number<Stored>());
  }
  if (thread == 0) args.publish(verdict, item);
}
