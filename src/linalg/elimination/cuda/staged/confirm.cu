// Tests the inverses that are in doubt against the caller's `a`, before `out` can replace that. Few are, so a
// block looks at 32 items. It takes ROWS rows of each doubtful inverse, which are columns of `work`, with
// their entries in the order of the pivots.
#include "confirm.cuh"
#include "staged.cuh"

struct Storage {
  RowErrors<Real, ROWS> of_warp[WARPS];
};

BATCHLA_KERNEL(Arguments, 2) {
  Storage& storage = shared<Storage>();
  const i64 first = args.first + i64(blockIdx.x / u32(args.pieces)) * WARP, own = first + threadIdx.x % WARP;
  const bool is_in_doubt =
      own < args.batch.count && args.inverse_verdict(own).info.solve == INFO_ILL_CONDITIONED;
  NO_UNROLL for (u32 doubts = __ballot_sync(ALL_LANES, is_in_doubt); doubts; doubts &= doubts - 1) {
    const i64 item = first + __ffs(doubts) - 1;
    const auto a = args.batch.matrix(args.a, item);
    const Matrix<T> work{args.batch.address(args.work, item), 1, args.work.column_stride};
    const int* const order = args.batch.address(args.order, item);
    auto errors = row_errors<ROWS, BLOCK>(
        args.rows, args.piece() * ROWS, [&](int i, int k) { return as_stored(*work.at(k, i)); },
        [&](int k, int j) { return widen(load_parts(a.at(order[k], j))); });
    if (threadIdx.x % WARP == 0) storage.of_warp[threadIdx.x / WARP] = errors;
    __syncthreads();
    if (threadIdx.x == 0) {
      NO_UNROLL for (int warp = 1; warp < WARPS; ++warp) errors.add(storage.of_warp[warp]);
      if (!errors.are_small()) args.batch.address(args.outcome, item)->info.solve = INFO_ILL_CONDITIONED;
    }
    __syncthreads();
  }
}
