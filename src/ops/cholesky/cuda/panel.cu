// One panel of a left-looking factorization at any order, from `a` to the padded, row-major `work`. A block
// takes a tile of it. One launch factors the tile on the diagonal, and the next, which `is_below`, solves for
// the others. If their products are `early`, the first launch takes those too.
// Policy: ProductLayout. Constant: RESIDENT.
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
    Diagonal<T, ProductLayout, false> diagonal;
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
  const int piece = args.is_below + blockIdx.x % u32(args.pieces);
  const int top = piece > 0 ? right + (piece - 1) * Sums::COLUMNS : left, bottom = piece > 0 ? n : right;
  const auto a = args.batch.matrix(args.a, item);
  const Matrix<T> l = args.batch.matrix(args.work, item), transposed{l.data, 1, l.row_stride};
  const Padded panel{transposed, right, bottom};
  int& verdict = args.batch.address(args.summary, item)->info.factor;

  const bool has_product = args.is_below && args.is_early;
  if (has_product) storage.tile.start_load(panel, left, top);
  else
    storage.tile.start_load(Window<Input>{{a.data, a.column_stride, a.row_stride}, right, bottom}, left, top);
  if (args.is_below) storage.diagonal.block.start_load(Padded{l, right, right}, left, left);
  Sums sums;
  sums.add(storage.stages, Padded{l, right, left}, Padded{transposed, left, bottom}, left, top,
           has_product ? left : 0, ConjugatedIf{true}, [] {});
  if (args.is_below) storage.diagonal.find_divisors();
  bool finite = true;
  sums.each([&](int j, int i, T sum) {
    const T entry = in_lower_half(storage.tile.at(j, i), top + i, left + j);
    finite &= is_finite(entry);
    storage.tile.at(j, i) = minus(entry, sum);
  });
  finite = !__syncthreads_or(!finite) || has_product;

  int minor = 0;
  if (args.is_below) {
    if (const int c = sums.warp * SIDES_OF_WARP; c < Sums::COLUMNS)
      storage.diagonal.solve<false, false>(storage.tile, c, PANEL, true, true);
    __syncthreads();
  } else if (piece == 0) {
    minor = factor_tile(storage, right - left);
  }
  storage.tile.store(panel, left, top);

  if (threadIdx.x != 0) return;
  if (!finite) atomicExch(&verdict, int(INFO_NONFINITE));
  else if (minor > 0) atomicCAS(&verdict, 0, left + minor);
}
