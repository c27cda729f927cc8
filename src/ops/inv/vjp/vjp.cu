// -X^H G X^H. Type: T. Constants: N, RESIDENT. Policy: ChainLayout.
#include "chain.cuh"

#include "arguments.cuh"

using Steps = Chain<ChainLayout>;

struct Storage {
  Steps::Held<T, N, N> x, g;
  Steps::Scratch<T, N, N> left;
};

BATCHLA_KERNEL(SquareArguments, RESIDENT) {
  Storage& tiles = shared<Storage>();
  tiles.x.start_load(args.batch, args.x);
  tiles.g.start_load(args.batch, args.g);
  await_copies();

  auto x = tiles.x.mine(), g = tiles.g.mine();
  auto left = tiles.left.blank();
  Steps::multiply(left, adjoint(x), plain(g));
  Steps::multiply(g, plain(left), adjoint(x), [](int, int, T sum) { return -sum; });
  tiles.g.store(g, args.batch, args.out);
}
