// A block for each matrix decides whether it takes this step, and at what scale.
#include "newton_schulz.cuh"

// The largest scale that leaves every singular value above half of the largest, as stability asks, squared.
constexpr double MOST_SCALE = 2.25;
// The variance of the squared singular values over their squared mean. It is n / m for a Gaussian matrix.
// Past this, the SVD is likely to be quicker.
constexpr double MOST_SPREAD = 0.55;

BATCHLA_KERNEL(NewtonSchulzArguments, 1) {
  const Item item{args, blockIdx.x};
  if (!item.needs_gram()) return;
  struct Norms {
    double trace, squares, largest_sum;
  };
  auto& of_warp = shared<Norms[BLOCK / WARP]>();
  const int n = args.n, warp = threadIdx.x / WARP;
  const Matrix<T> gram = item.matrix(args.gram);
  Norms norms = {};
  NO_UNROLL for (int j = warp; j < n; j += BLOCK / WARP) {
    Real sum = 0, squares = 0;
    for (int i = threadIdx.x % WARP; i < n; i += WARP) sum += abs1(*gram.at(i, j)), squares += square(*gram.at(i, j));
    norms = {norms.trace + real_part(*gram.at(j, j)), norms.squares + group_sum<WARP>(squares),
             fmax(norms.largest_sum, double(group_sum<WARP>(sum)))};
  }
  if (threadIdx.x % WARP == 0) of_warp[warp] = norms;
  __syncthreads();
  if (threadIdx.x > 0) return;
  NO_UNROLL for (int other = 1; other < BLOCK / WARP; ++other) {
    const Norms more = of_warp[other];
    norms = {norms.trace + more.trace, norms.squares + more.squares, fmax(norms.largest_sum, more.largest_sum)};
  }

  // A step leaves no singular value above 1, and squares their distance from it.
  const double mean = norms.trace / n + item.shift(), bound = args.step == 0 ? norms.largest_sum : 1;
  const bool is_last = args.step > 0 && norms.squares <= sqrt(double(n)) * EPS<Real> / 4;
  const bool goes_on = args.step > 0 || norms.squares < (1 + MOST_SPREAD) * n * mean * mean;
  item.progress() = {is_last ? 1 : fmin(1 / mean, MOST_SCALE / bound), args.step + goes_on, is_last};
}
