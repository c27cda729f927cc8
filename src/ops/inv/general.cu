// Any n: a block per matrix, Gauss-Jordan on a copy in the workspace. Warps take rows; lanes run along them.
#include "inverse.cuh"

constexpr int WARPS = BLOCK / WARP;

// One block's part of the workspace.
struct Scratch {
  i64 n;
  T* a;  // n x n
  T *pivot_row, *column;
  int* origin;

  INLINE Scratch(char* memory, i64 n)
      : n(n),
        a(reinterpret_cast<T*>(memory)),
        pivot_row(a + n * n),
        column(pivot_row + n),
        origin(reinterpret_cast<int*>(column + n)) {}
};

// The largest over rows of what `add(sum, i, j)` sums along a row.
template <class Add>
INLINE Real largest_row_sum(i64 n, Add add) {
  Real largest = 0;
  for (i64 i = threadIdx.x / WARP; i < n; i += WARPS) {
    Real sum = 0;
    for (i64 j = threadIdx.x % WARP; j < n; j += WARP) sum = add(sum, i, j);
    largest = max_or_nan(largest, group_sum<WARP>(sum));
  }
  return block_max(largest, shared<BlockScratch>());
}

// Saves column k, and gives the first row from k down with its largest entry.
INLINE int find_pivot(const Scratch& s, int k) {
  Real largest = -1;
  u32 row = k;
  for (int i = threadIdx.x; i < s.n; i += BLOCK) {
    const T x = s.column[i] = s.a[i * s.n + k];
    if (i >= k && abs1(x) > largest) largest = abs1(x), row = i;
  }
  const bool wins = largest == block_max(greater<Real>(largest, 0), shared<BlockScratch>());
  const u32 winner = block_max(wins ? ~row : 0, shared<BlockScratch>());
  return winner ? ~winner : k;
}

INLINE Breakdown invert(const Scratch& s) {
  const i64 n = s.n;
  Breakdown breakdown;
  for (int i = threadIdx.x; i < n; i += BLOCK) s.origin[i] = i;
  for (int k = 0; k < n; ++k) {
    const int row = find_pivot(s, k);
    breakdown.watch(k, s.column[row]);
    if (breakdown.rank) break;
    const T scale = reciprocal(s.column[row]);
    for (int j = threadIdx.x; j < n; j += BLOCK) {
      s.pivot_row[j] = j == k ? scale : s.a[row * n + j] * scale;
      s.a[row * n + j] = s.a[k * n + j];
    }
    if (threadIdx.x == 0) swap_if(true, s.origin[k], s.origin[row]);
    __syncthreads();
    for (int i = threadIdx.x / WARP; i < n; i += WARPS) {
      const T m = s.column[i == row ? k : i];
      for (int j = threadIdx.x % WARP; j < n; j += WARP) {
        T& x = s.a[i * n + j];
        x = i == k ? s.pivot_row[j] : minus_product(j == k ? T{} : x, m, s.pivot_row[j]);
      }
    }
    __syncthreads();
  }
  return breakdown;
}

BATCHLA_KERNEL(Arguments, 1) {
  const i64 n = args.n;
  const Real weight = norm_weight(n);
  const Scratch s(args.workspace + blockIdx.x * args.workspace_pitch, n);
  for (i64 item = blockIdx.x; item < args.batch.count; item += gridDim.x) {
    const auto a = args.batch.matrix(args.a, item), out = args.batch.matrix(args.out, item);
    const Real a_norm = largest_row_sum(n, [&](Real sum, i64 i, i64 j) {
      return plus_modulus(sum, s.a[i * n + j] = widen(load(a.at(i, j))), weight);
    });
    const Breakdown breakdown = is_finite(a_norm) ? invert(s) : Breakdown{};
    const Real x_norm =
        largest_row_sum(n, [&](Real sum, i64 i, i64 j) { return plus_result(sum, s.a[i * n + j], weight); });
    const Verdict verdict(a_norm, breakdown, x_norm, weight);
    for (i64 i = threadIdx.x / WARP; i < n; i += WARPS) {
      for (i64 j = threadIdx.x % WARP; j < n; j += WARP) {
        if (verdict.info.failed()) store(out.at(i, j), not_a_number<Stored>());
        else store(out.at(i, s.origin[j]), narrow<Stored>(s.a[i * n + j]));
      }
    }
    if (threadIdx.x == 0) verdict.publish(item, args, args.reporter);
    __syncthreads();
  }
}
