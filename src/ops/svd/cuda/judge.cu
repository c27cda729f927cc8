// After the bidiagonal route, with a block for each matrix: writes `info` and S, and leaves the weight of
// each pair of vectors in a product.
#include "group.cuh"
#include "state.cuh"
#include "svd.cuh"
//
#include "arguments.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const Group<WARP, BLOCK / WARP> group{&shared<BlockScratch>()};
  const int n = args.n;
  const i64 item = blockIdx.x;
  State& state = args.states[item];
  const Real* const spectrum = args.spectrum + item * n;
  const Scale<Real> scale = scale_of(state.largest_entry());
  const double rtol = cut_off(args, item);
  const auto weight = [&](int j) -> Real {
    if (args.task == PINV) return spectrum[j] > Real(rtol) * spectrum[0] ? scale.down / spectrum[j] : 0;
    return args.task == ROTATION && j == n - 1 && state.is_reflected ? -1 : 1;
  };

  Real extreme = 0;
  group.each(
      n, [&](int j) { extreme = max_part(extreme, args.task == PINV ? weight(j) : spectrum[j] * scale.up); });
  const Info info = verdict(args.task, is_finite(state.largest_entry()), !state.has_not_converged,
                            group.largest(extreme), rtol);
  group.each(n, [&](int j) {
    args.weights[item * n + j] = from_real<T>(weight(j));
    if (!args.values.data) return;
    *args.part.matrix(args.values, item).at(0, j) =
        info.failed() ? not_a_number<Value>() : narrow<Value>(spectrum[j] * scale.up);
  });
  if (threadIdx.x > 0) return;
  state.has_failed = info.failed();
  publish(info, args.part.first + item, args.part.batch, args.info, args.reporter);
}
