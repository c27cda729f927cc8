// Copies `a` to `out`, if that is present, between any layouts and types, and raises the summary's norm to
// that of the copy. A block takes 32 rows. CLEAN writes zeros for NaN and Inf, which keeps them out of the
// vendor's pivot search. PADDED fills the rows of `out` up with zeros.
#include "patch.cuh"
#include "staged.cuh"
#include "traverse.cuh"

constexpr int SPAN = 2 * WARP, ROWS_PER_WARP = WARP / WARPS;

struct Storage {
  T tile[WARP][SPAN + 1];
};

BATCHLA_KERNEL(Arguments, sizeof(T) == 4 ? 4 : 2) {
  Storage& storage = shared<Storage>();
  const int lane = threadIdx.x % WARP, warp = warp_index();
  const auto from = args.mine(args.a);
  const auto to = args.mine(args.out);
  const i64 top = i64(args.piece()) * WARP;
  const Real weight = norm_weight<Real>(args.columns);
  const int* const homes = args.homes();
  const i64 written = args.has(PADDED) ? (args.columns + PADDED_TO - 1) & -PADDED_TO : args.columns;
  Real sums[ROWS_PER_WARP] = {};
  for (i64 left = 0; left < args.columns; left += SPAN) {
    // All the loads start before the first store.
    T entries[WARP * SPAN / BLOCK];
    int count = 0;
    for_tile<WARP, SPAN>(from, top, left, args.rows, args.columns, [&](int i, int j, Input* x, bool exists) {
      if (homes && exists) x = from.at(homes[top + i], left + j);
      entries[count++] = exists ? widen(load_parts(x)) : T{};
    });
    count = 0;
    for_tile<WARP, SPAN>(from, top, left, args.rows, args.columns,
                         [&](int i, int j, Input*, bool) { storage.tile[i][j] = entries[count++]; });
    __syncthreads();
  UNROLL for (int r = 0; r < ROWS_PER_WARP; ++r) {
      UNROLL for (int j = 0; j < SPAN; j += WARP) {
        sums[r] = plus_result<Stored>(sums[r], storage.tile[r * WARPS + warp][j + lane], weight);
      }
    }
    for_tile<WARP, SPAN>(to, top, left, args.rows, written,
                         [&](int i, int j, Stored* copy, bool exists) {
                           const T x = storage.tile[i][j];
                           if (args.out.data && exists)
                             store(copy, narrow<Stored>(args.has(CLEAN) && !is_finite(x) ? T{} : x));
                         });
    __syncthreads();
  }
  Real largest = 0;
  UNROLL for (int r = 0; r < ROWS_PER_WARP; ++r)
    largest = max_or_nan(largest, fabs(group_sum<WARP>(sums[r])));
  if (lane == 0) args.mine(args.summary).data->raise_norm(largest);
}
