// One panel of a left-looking factorization at any order, from `a` to the padded, row-major `work`. A block
// takes a tile of it. A launch with one piece for each item factors the tile on the diagonal, and the next,
// which is `below`, solves for the others. Policy: ProductLayout. Constant: RESIDENT.
//
// Tiles are transposed, so that a row of L is a right-hand side.
#include "diagonal.cuh"
#include "factor.cuh"
#include "product.cuh"

#include "arguments.cuh"

using Sums = Product<T, ProductLayout, false, true>;
using Padded = Window<T, PADDED_LINES>;
constexpr int PANEL = Sums::ROWS;
static_assert(Sums::COLUMNS >= PANEL);

struct Storage {
  Sums::Storage stages;
  Sums::Result<true> tile;
  union {
    Diagonal<T, PANEL, false> diagonal;
    Triangles<PANEL, BLOCK> triangle;
  };
};

// Factors a tile of so many rows where it lies. The first warp gets the minor that is not positive, or 0.
INLINE int factor_tile(Storage& storage, int rows) {
  const auto each = [&](auto body) {
    _Pragma("unroll 4") for (u32 e = threadIdx.x; e < PANEL * PANEL; e += BLOCK) {
      const int i = e / PANEL, j = e % PANEL;
      if (j <= i) body(storage.triangle.data[row_start(i) + j], i, j);
    }
    __syncthreads();
  };
  // The identity fills the last tile up.
  each([&](T& entry, int i, int j) { entry = i < rows ? storage.tile.at(j, i) : from_real<T>(i == j); });
  GroupCholesky<PANEL, WARP> cholesky{storage.triangle.data};
  if (warp_index() == 0) cholesky.factor();
  __syncthreads();
  each([&](T& entry, int i, int j) { storage.tile.at(j, i) = entry; });
  return cholesky.minor;
}

BATCHLA_KERNEL(CholeskyArguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const int n = args.n, left = args.step, right = lesser(left + PANEL, n);
  const i64 item = args.first + blockIdx.x / u32(args.pieces);
  const int top = args.is_below ? right + blockIdx.x % u32(args.pieces) * Sums::COLUMNS : left;
  const int bottom = args.is_below ? n : right;
  const auto a = args.batch.matrix(args.a, item);
  const Matrix<T> l = args.batch.matrix(args.work, item), transposed{l.data, 1, l.row_stride};
  Info& verdict = args.batch.address(args.summary, item)->info;

  storage.tile.start_load(Window<Input>{{a.data, a.column_stride, a.row_stride}, right, bottom}, left, top);
  if (args.is_below) storage.diagonal.block.start_load(Padded{l, right, right}, left, left);
  Sums sums;
  sums.add(storage.stages, Padded{l, right, left}, Padded{transposed, left, bottom}, left, top, 0, true);
  if (args.is_below) storage.diagonal.find_divisors();
  bool finite = true;
  sums.each([&](int j, int i, T sum) {
    const T entry = in_lower_half(storage.tile.at(j, i), top + i, left + j);
    finite &= is_finite(entry);
    storage.tile.at(j, i) = plus_multiple(entry, sum, Real(-1));
  });
  finite = !__syncthreads_or(!finite);

  int minor = 0;
  if (args.is_below) {
    if (threadIdx.x < Sums::COLUMNS) storage.diagonal.solve<true, false>(storage.tile, threadIdx.x, PANEL, true);
    __syncthreads();
  } else {
    minor = factor_tile(storage, right - left);
  }
  storage.tile.store(Padded{transposed, right, bottom}, left, top);

  // Only a launch with one block for each item finds a minor, so nothing else writes while this reads.
  if (threadIdx.x != 0) return;
  if (!finite) verdict.factor = INFO_NONFINITE;
  else if (minor > 0 && verdict.factor == 0) verdict.factor = left + minor;
}
