// A thread per 0 x 0 matrix: nothing to invert, but `info` and `rcond` are always written.
#include "inverse.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const i64 item = i64(blockIdx.x) * BLOCK + threadIdx.x;
  if (item < args.batch.count) Verdict(1, Breakdown{}, 1, 1).publish(item, args, args.reporter);
}
