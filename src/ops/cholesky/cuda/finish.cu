// Copies the factors in `work` to `out`, with zeros above the diagonal or all NaN, and gives the verdicts. A
// block takes 32 rows.
#include "solves.cuh"
#include "traverse.cuh"

#include "arguments.cuh"

BATCHLA_KERNEL(CholeskyArguments, 4) {
  const i64 item = args.first + blockIdx.x / u32(args.pieces),
            top = i64(blockIdx.x % u32(args.pieces)) * WARP;
  const Info verdict = args.batch.address(args.summary, item)->info;
  if (top == 0 && threadIdx.x == 0) publish(verdict, item, args.batch, args.info, args.reporter);

  const auto work = args.batch.matrix(args.work, item);
  const auto out = args.batch.matrix(args.out, item);
  constexpr int SPAN = 2 * WARP;
  for (i64 left = 0; left < args.n; left += SPAN) {
    // All the loads start before the first store.
    T entries[WARP * SPAN / BLOCK];
    int count = 0;
    for_tile<WARP, SPAN>(out, top, left, args.n, args.n, [&](int i, int j, Stored*, bool exists) {
      entries[count++] = exists && left + j <= top + i ? *work.at(top + i, left + j) : T{};
    });
    count = 0;
    for_tile<WARP, SPAN>(out, top, left, args.n, args.n, [&](int, int, Stored* entry, bool exists) {
      const T x = entries[count++];
      if (exists) store(entry, narrow<Stored>(verdict.failed() ? not_a_number<T>() : x));
    });
  }
}
