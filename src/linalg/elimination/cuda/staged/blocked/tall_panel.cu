// As panel.cu, for a panel that outgrows the registers, and is factored where it lies.
#include "blocked.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const int rows = args.rows, right = args.right;
  const Matrix<T> matrix = args.matrix();
  int* const order = args.order();
  // Calls body(i) on this thread's places from `first` on.
  const auto each_row = [&](int first, auto body) {
    for (i64 i = first + threadIdx.x; i < rows; i += BLOCK) body(i);
  };
  if (args.top == 0) each_row(0, [&](int i) { order[i] = i; });

  for (int k = args.top; k < lesser(right, rows); ++k) {
    Real largest = 0;
    u32 best = ~0u;
    each_row(k, [&](int i) {
      const Real size = abs1(*matrix.at(order[i], k));
      if (!(size > largest)) return;
      largest = size;
      best = i;
    });
    const u32 winner = block_first_largest(largest, best, shared<IndexedScratch>());
    if (threadIdx.x == 0) {
      const int place = winner == ~0u ? k : winner, row = order[place];
      order[place] = order[k];
      order[k] = row;
      args.pivots()[k] = place + 1;
    }
    __syncthreads();

    const T* const above = matrix.at(order[k], 0);
    const Divisor<T> pivot(above[k]);
    each_row(k + 1, [&](int i) {
      T* const row = matrix.at(order[i], 0);
      const T m = pivot.divide(row[k]);
      row[k] = m;
      for (int j = k + 1; j < right; ++j) row[j] = minus_product(row[j], m, above[j]);
    });
  }
}
