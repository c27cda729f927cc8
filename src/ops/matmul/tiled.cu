// A block per tile of a large result. Constants: A_BY_COLUMNS and B_BY_COLUMNS, which say how the factors
// lie, and RESIDENT. Policy: ProductLayout.
#include "matmul.cuh"
#include "product.cuh"

using Sums = Product<T, ProductLayout, A_BY_COLUMNS, B_BY_COLUMNS>;
constexpr int ROWS = Sums::ROWS, COLUMNS = Sums::COLUMNS;

struct Storage {
  Sums::Storage stages;
  Sums::Result<false> tile;
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const u32 down = (args.m + ROWS - 1) / ROWS, across = (args.n + COLUMNS - 1) / COLUMNS;
  const u32 item = blockIdx.x / across / down;
  const i64 top = i64(blockIdx.x / across % down) * ROWS, left = i64(blockIdx.x % across) * COLUMNS;
  const Window<Stored> a{args.batch.matrix(args.a, item), args.m, args.k};
  const Window<Stored> b{args.batch.matrix(args.b, item), args.k, args.n};

  // `Results` takes a b or a conj(b), which is the conjugate of conj(a) b.
  const bool conjugates = args.conjugate_a != args.conjugate_b;
  Sums sums;
  sums.add(storage.stages, a, b, top, left, 0, ConjugatedIf{conjugates}, [] {});
  sums.each([&](int i, int j, T sum) { storage.tile.at(i, j) = conj_if(conjugates, sum); });
  __syncthreads();

  const Results results(args, item);
  const bool by_columns = results.out.runs_down_columns();
  _Pragma("unroll 4") for (u32 e = threadIdx.x; e < ROWS * COLUMNS; e += BLOCK) {
    const int i = by_columns ? e % ROWS : e / COLUMNS, j = by_columns ? e / ROWS : e % COLUMNS;
    results.write(args, top + i, left + j, storage.tile.at(i, j));
  }
}
