// Takes the products L U of the steps from `first_step` to `top` out of a rectangle of the matrix. If that is
// the rows of a panel, it then SOLVES for their part of U. A block takes a tile. In the first block of
// steps the rectangle starts from `input`, if it HAS_INPUT, and NaN or Inf in it shows in the summary's norm.
// Policy: ProductLayout. Constants: SOLVES, HAS_INPUT, RESIDENT.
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
  const auto window = [&](i64 rows, i64 columns) {
    return Window<T, PERMUTED_LINES>{matrix, rows, columns, order};
  };
  const auto rectangle = window(args.bottom, args.right);

  const bool reads_input = HAS_INPUT && args.first_step == 0;
  auto of_tile = storage.tile.template feed<false>(rectangle, top, left);
  auto of_diagonal =
      Diagonal<T, ProductLayout, false>::Block::feed<false>(window(args.bottom, args.bottom), top, top);
  Sums sums;
  const auto l = window(args.bottom, args.top), u = window(args.top, args.right);
  sums.add(storage.stages, l, u, top, left, args.first_step, ConjugatedIf{false}, [&] {
    if (reads_input)
      of_tile.start_load_from(storage.tile, args.batch.matrix(args.input, args.first + args.item()), left);
    else of_tile.start_load(storage.tile);
    if constexpr (HAS_DIAGONAL) of_diagonal.start_load(storage.diagonal.block);
  });
  bool finite = true;
  sums.each([&](int i, int j, T sum) {
    finite &= is_finite(storage.tile.at(i, j));
    storage.tile.at(i, j) = minus(storage.tile.at(i, j), sum);
  });
  if (reads_input && !finite) args.summaries[args.item()].raise_norm(not_a_number<double>());
  __syncthreads();
  if constexpr (HAS_DIAGONAL) {
    if (const int c = sums.warp * SIDES_OF_WARP; c < Sums::COLUMNS && left + c < args.right)
      storage.diagonal.template solve<true, true>(storage.tile, c, args.bottom - top, true, false);
    __syncthreads();
  }
  storage.tile.store(rectangle, top, left);
}

BATCHLA_KERNEL(Arguments, RESIDENT) { update<SOLVES>(args); }
