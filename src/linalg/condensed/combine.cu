// L diag(weights) Z^T, with a block for each tile. For a Hermitian result Z is conj(L), and one triangle is
// computed. Constant: RESIDENT. Policy: ProductLayout.
#include "place.cuh"
#include "product.cuh"
#include "state.cuh"
//
#include "arguments.cuh"

using Sums = Product<T, ProductLayout, true, false>;
constexpr int HEIGHT = Sums::ROWS, WIDTH = Sums::COLUMNS;

BATCHLA_KERNEL(CombineArguments, RESIDENT) {
  const i64 m = args.m, n = args.n;
  const u32 down = (m + HEIGHT - 1) / HEIGHT, across = (n + WIDTH - 1) / WIDTH,
            item = blockIdx.x / across / down;
  const i64 top = i64(blockIdx.x / across % down) * HEIGHT, left = i64(blockIdx.x % across) * WIDTH;
  if (args.is_hermitian && left >= top + HEIGHT) return;
  const Matrix<T> l = args.part.matrix(args.left, item), z = args.part.matrix(args.right_transposed, item);
  const T* const weights = args.weights + item * n;

  // L conj(L)^T is the conjugate of conj(L) L^T.
  const auto weighted = [&](T x, i64 k) {
    return conj_if(args.is_hermitian, x) * (k < n ? real_part(weights[k]) : 0);
  };
  Sums sums;
  sums.add(shared<Sums::Storage>(), Window<T>{l, m, n}, Window<T>{z, n, n}, top, left, 0, weighted, [] {});

  const Matrix<Stored> out = args.part.matrix(args.out, item);
  const bool failed = args.states[item].has_failed;
  sums.each([&](int row, int column, T sum) {
    const i64 i = top + row, j = left + column;
    if (i >= m || j >= n || (args.is_hermitian && j > i)) return;
    if (args.is_hermitian) sum = i == j ? from_real<T>(real_part(sum)) : conj(sum);
    const T x = failed ? not_a_number<T>() : conj_if(args.conjugates, sum);
    if (args.is_hermitian && j < i) store(out.at(j, i), narrow<Stored>(conj(x)));
    store(out.at(i, j), narrow<Stored>(x));
  });
}
