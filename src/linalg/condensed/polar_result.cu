// A block for each column leaves a converged X as the SVD X I I. `x` has the results of odd steps.
#include "newton_schulz.cuh"

BATCHLA_KERNEL(NewtonSchulzArguments, 1) {
  const Item item{args, blockIdx.x / args.n};
  const i64 j = blockIdx.x % args.n;
  if (!item.progress().has_converged) return;
  const Matrix<T> from = item.matrix(item.progress().steps % 2 ? args.x : args.next),
                  left = item.matrix(args.next);
  for (i64 i = threadIdx.x; i < args.m; i += BLOCK) *left.at(i, j) = *from.at(i, j);
  for (i64 i = threadIdx.x; i < args.n; i += BLOCK) *item.matrix(args.gram).at(i, j) = from_real<T>(i == j);
  if (threadIdx.x > 0) return;
  args.values[blockIdx.x] = 1;
  if (j == 0) args.states[item.index].is_done = true;
}
