// Writes an inverse to `out`. A warp takes a row, which is a column of `work` in the order of the pivots.
#include "staged.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  constexpr int TOGETHER = 8;
  const int n = args.rows, i = args.piece() * WARPS + warp_index();
  if (i >= n || args.mine(args.summary).data->info.failed()) return;
  const T* const row = args.mine(args.work).at(0, i);
  const int* const places = args.mine(args.places).data;
  const auto out = args.mine(args.out);
  NO_UNROLL for (int first = threadIdx.x % WARP; first < n; first += TOGETHER * WARP) {
    T x[TOGETHER];
    UNROLL for (int e = 0; e < TOGETHER; ++e) x[e] = row[places[lesser(first + e * WARP, n - 1)]];
    UNROLL for (int e = 0; e < TOGETHER; ++e) {
      if (first + e * WARP < n) store(out.at(i, first + e * WARP), narrow<Stored>(x[e]));
    }
  }
}
