// L diag(weights) Z^T, with a block for each tile. For a Hermitian result Z is conj(L), and one triangle is
// computed. Constant: RESIDENT. Policy: ProductLayout.
#include "place.cuh"
#include "product.cuh"
#include "state.cuh"
#include "traverse.cuh"
//
#include "arguments.cuh"

using Storage = Product<T, ProductLayout>;
constexpr int HEIGHT = Storage::COLUMNS, WIDTH = Storage::ROWS, DEPTH = Storage::DEPTH;

BATCHLA_KERNEL(CombineArguments, RESIDENT) {
  Storage& tiles = shared<Storage>();
  const i64 m = args.m, n = args.n;
  const u32 down = (m + HEIGHT - 1) / HEIGHT, across = (n + WIDTH - 1) / WIDTH,
            item = blockIdx.x / across / down;
  const i64 top = i64(blockIdx.x / across % down) * HEIGHT, left = i64(blockIdx.x % across) * WIDTH;
  if (args.is_hermitian && left >= top + HEIGHT) return;
  const Matrix<T> l = args.part.matrix(args.left, item), z = args.part.matrix(args.right_transposed, item);
  const T* const weights = args.weights + item * n;

  T sums[Storage::SLOTS][Storage::WARP_COLUMNS] = {};
  for (i64 k = 0; k < n; k += DEPTH) {
    for_tile<HEIGHT, DEPTH>(l, top, k, m, n, [&](int i, int c, const T* x, bool exists) {
      tiles.right[c][i] = exists ? -(*x * real_part(weights[k + c])) : T{};
    });
    for_tile<DEPTH, WIDTH>(z, k, left, n, n, [&](int c, int j, const T* x, bool exists) {
      tiles.left[c][j] = !exists ? T{} : args.is_hermitian ? conj(*x) : *x;
    });
    __syncthreads();
    tiles.subtract_from(sums);
    __syncthreads();
  }

  const Matrix<Stored> out = args.part.matrix(args.out, item);
  const bool failed = args.states[item].has_failed;
  UNROLL for (int r = 0; r < Storage::WARP_COLUMNS; ++r) {
    UNROLL for (int c = 0; c < Storage::SLOTS; ++c) {
      const i64 i = top + threadIdx.x / WARP * Storage::WARP_COLUMNS + r, j = left + threadIdx.x % WARP + c * WARP;
      if (i >= m || j >= n || (args.is_hermitian && j > i)) continue;
      const T sum = args.is_hermitian && i == j ? from_real<T>(real_part(sums[c][r])) : sums[c][r];
      const T x = failed ? not_a_number<T>() : args.conjugates ? conj(sum) : sum;
      if (args.is_hermitian && j < i) store(out.at(j, i), narrow<Stored>(conj(x)));
      store(out.at(i, j), narrow<Stored>(x));
    }
  }
}
