// Takes the products L U of the steps from `first_step` to `top` out of a rectangle of the matrix. If that is
// the rows of a panel, it then SOLVES for their part of U. A block takes a tile.
// Policy: ProductLayout. Constants: SOLVES, RESIDENT.
#include "blocked.cuh"
#include "diagonal.cuh"
#include "product.cuh"

using Sums = Product<T, ProductLayout, false, false>;

template <bool HAS_DIAGONAL>
struct Storage {
  Sums::Storage stages;
  Sums::Result<false> tile;
};

template <>
struct Storage<true> : Storage<false> {
  Diagonal<T, ProductLayout, false> diagonal;
};

template <bool HAS_DIAGONAL>
INLINE void update(const Arguments& args) {
  auto& storage = shared<Storage<HAS_DIAGONAL>>();
  const u32 across = args.across, piece = blockIdx.x % (u32(args.down) * across);
  const i64 top = args.top + i64(piece / across) * Sums::ROWS;
  const i64 left = args.left + i64(piece % across) * Sums::COLUMNS;
  const Matrix<T> matrix = args.matrix();
  const int* const order = args.order();
  const auto window = [&](i64 rows, i64 columns) { return Window<T, PERMUTED_LINES>{matrix, rows, columns, order}; };
  const auto rectangle = window(args.bottom, args.right);

  storage.tile.start_load(rectangle, top, left);
  if constexpr (HAS_DIAGONAL) storage.diagonal.block.start_load(window(args.bottom, args.bottom), top, top);
  Sums sums;
  const auto l = window(args.bottom, args.top), u = window(args.top, args.right);
  sums.add(storage.stages, l, u, top, left, args.first_step, false);
  sums.each([&](int i, int j, T sum) { storage.tile.at(i, j) = minus(storage.tile.at(i, j), sum); });
  __syncthreads();
  if constexpr (HAS_DIAGONAL) {
    if (const int c = sums.warp * SIDES_OF_WARP; c < Sums::COLUMNS && left + c < args.right)
      storage.diagonal.template solve<true, true>(storage.tile, c, args.bottom - top, false);
    __syncthreads();
  }
  storage.tile.store(rectangle, top, left);
}

BATCHLA_KERNEL(Arguments, RESIDENT) { update<SOLVES>(args); }
