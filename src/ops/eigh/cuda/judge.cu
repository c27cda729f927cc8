// After the route through the workspace, with a block for each matrix: writes `info` and the values, and
// leaves the weights and ranks that the vectors are stored with.
#include "eigh.cuh"
#include "group.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const Group<WARP, BLOCK / WARP> group{&shared<BlockScratch>()};
  const int n = args.n;
  const i64 item = args.first + blockIdx.x, base = i64(blockIdx.x) * n;
  State& state = args.states[blockIdx.x];
  const Real *const values = args.spectrum + base, largest = state.largest_entry();
  const Outcome outcome = {scale_of(largest), is_finite(largest), !state.has_not_converged};
  const Real top = fmax(fabs(values[0]), fabs(values[n - 1]));
  const auto result = [&](int j) { return args.result(values[j], top, outcome.scale); };

  Real extreme = 0;
  group.each(n, [&](int j) { extreme = max_part(extreme, result(j)); });
  const Info verdict = args.verdict(outcome, args.is_indefinite(values[0], top), group.largest(extreme));
  group.each(n, [&](int j) {
    args.weights[base + j] = from_real<T>(TASK == FUNCTION ? result(j) : values[j] < 0 ? -1 : 1);
    if constexpr (TASK != FUNCTION) {
      const int rank = args.ranks[base + j] =
          args.is_svd ? rank_among(j, n, [&](int k) { return args.key(values[k]); }) : j;
      *args.batch.matrix(args.values, item).at(0, rank) =
          verdict.failed() ? not_a_number<Value>() : narrow<Value>(result(j));
    }
  });
  if (threadIdx.x > 0) return;
  state.has_failed = verdict.failed();
  publish(verdict, item, args.batch, args.info, args.reporter);
}
