// A block for each tile of the Gram matrix, or of the next X. Constants: IS_GRAM and RESIDENT. Policy:
// ProductLayout.
#include "newton_schulz.cuh"
#include "product.cuh"

BATCHLA_KERNEL(NewtonSchulzArguments, RESIDENT) {
  using Sums = Product<T, ProductLayout, !IS_GRAM, true>;
  const i64 m = args.m, n = args.n, rows = IS_GRAM ? n : m;
  const u32 down = (rows + Sums::ROWS - 1) / Sums::ROWS, across = (n + Sums::COLUMNS - 1) / Sums::COLUMNS;
  const Item item{args, blockIdx.x / across / down};
  const i64 top = i64(blockIdx.x / across % down) * Sums::ROWS,
            left = i64(blockIdx.x % across) * Sums::COLUMNS;
  if (IS_GRAM ? top >= left + Sums::COLUMNS || !item.needs_gram() : item.progress().steps <= args.step)
    return;

  const Matrix<T> x = item.matrix(args.x), gram = item.matrix(args.gram), next = item.matrix(args.next);
  const Window<T> whole{x, m, n}, transposed{{x.data, x.column_stride, x.row_stride}, n, m};
  Sums sums;
  sums.add(shared<Sums::Storage>(), IS_GRAM ? transposed : whole, IS_GRAM ? whole : Window<T>{gram, n, n},
           top, left, 0, ConjugatedIf{bool(IS_GRAM)}, [] {});
  const double scale = IS_GRAM ? 1 : item.progress().scale;
  const Real of_x = sqrt(scale) * (3 - scale * item.shift()) / 2, of_product = -sqrt(scale) * scale / 2;
  sums.each([&](int row, int column, T sum) {
    const i64 i = top + row, j = left + column;
    if (i >= rows || j >= n) return;
    if (!IS_GRAM) *next.at(i, j) = plus_multiple(*x.at(i, j) * of_x, sum, of_product);
    else if (i == j) *gram.at(i, j) = from_real<T>(real_part(sum) - item.shift());
    else if (i < j) *gram.at(i, j) = sum, *gram.at(j, i) = conj(sum);
  });
}
