// Makes the probes' right-hand sides from the matrix in `work`, before it is factored. A warp takes ROWS
// rows.
#include "probe.cuh"
#include "staged.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const int lane = threadIdx.x % WARP;
  const i64 top = (i64(args.piece()) * WARPS + warp_index()) * ROWS;
  if (top >= args.rows) return;
  const Matrix<T> a = args.mine(args.work), probes = args.mine(args.probes);
  T sides[ROWS][PROBES] = {};
  _Pragma("unroll 4") for (int j = lane; j < args.columns; j += WARP) {
    UNROLL for (int r = 0; r < ROWS; ++r) {
      const T entry = *a.at(lesser(top + r, args.rows - 1), j);
      UNROLL for (int p = 0; p < PROBES; ++p) sides[r][p] = plus_probe(sides[r][p], entry, p, j);
    }
  }
  UNROLL for (int e = 0; e < ROWS * PROBES; ++e) {
    T sum = sides[e / PROBES][e % PROBES];
    UNROLL for (int distance = WARP / 2; distance > 0; distance /= 2)
      sum = plus_multiple(sum, from_lane<WARP>(sum, lane ^ distance), Real(1));
    if (lane == 0 && top + e / PROBES < args.rows) *probes.at(top + e / PROBES, e % PROBES) = sum;
  }
}
