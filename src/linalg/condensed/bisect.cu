// A thread for each value of the condensed matrix, and for its vector, which lies in the workspace.
// Constants: IS_BIDIAGONAL, HAS_VECTORS, and CAPACITY, which is at least the tridiagonal matrix's order.
#include "bisection.cuh"
#include "state.cuh"
#include "twist.cuh"
//
#include "arguments.cuh"

using Bisector = Bisection<Tridiagonal<Real, IS_BIDIAGONAL>, BLOCK>;
constexpr bool SHAKES = sizeof(Real) == 4 && HAS_VECTORS;

// plan.rs knows this struct's size.
struct Storage {
  alignas(PACK_BYTES) double squares[CAPACITY], diagonal[IS_BIDIAGONAL ? 2 : CAPACITY];
  Real couplings[CAPACITY];
  Sample grid[BLOCK];
  BlockScratch scratch;
};

// Neighbouring threads have neighbouring entries of a row. Each run is read while the one before is worked
// on.
struct Vector {
  Real* data;
  int pitch, order;

  template <bool ASCENDS, bool READS, bool WRITES, class Body>
  INLINE void each(Body body) const {
    Real ahead[RUN];
    const auto read = [&](int start) {
    UNROLL for (int k = 0; k < RUN; ++k) ahead[k] = READS && u32(start) < u32(order) ? data[(start + k) * pitch] : 0;
    };
    read(ASCENDS ? 0 : order - RUN);
    NO_UNROLL for (int start = ASCENDS ? 0 : order - RUN; u32(start) < u32(order); start += ASCENDS ? RUN : -RUN) {
      Real held[RUN];
      UNROLL for (int k = 0; k < RUN; ++k) held[k] = ahead[k];
      read(start + (ASCENDS ? RUN : -RUN));
      UNROLL for (int step = 0; step < RUN; ++step) {
        const int k = ASCENDS ? step : RUN - 1 - step;
        body(held[k], start + k);
        if (WRITES) data[(start + k) * pitch] = held[k];
      }
    }
  }
};

// Its rows are the padding, and then those of the right and the left vector in turn. Zeros on the bidiagonal matrix's
// diagonal get values of their own, far above the least coupling, so that its singular values stay apart.
INLINE void set_golub_kahan(const Bisector& bisector, int row, const Real* diagonal, const Real* couplings, Real down) {
  using Matrix = Tridiagonal<Real, true>;
  const int place = row - (bisector.matrix.order - 2 * bisector.n), k = (place - 1) / 2;
  if (place <= 0) return bisector.matrix.set(row, 0, 0);
  if (place % 2 == 0) return bisector.matrix.set(row, 0, fmax(double(couplings[k] * down), Matrix::LEAST));
  const double entry = diagonal[k] * down, least = Matrix::LEAST * 256 * fma(shake(k), 0x1p24, 1.0);
  bisector.matrix.set(row, 0, fmax(SHAKES ? fma(entry, shake(k), entry) : entry, least));
}

BATCHLA_KERNEL(SpectrumArguments, 1) {
  Storage& storage = shared<Storage>();
  const int n = args.n, blocks = ceil_div(n, BLOCK), own = blockIdx.x % blocks * BLOCK + threadIdx.x;
  const i64 item = blockIdx.x / blocks;
  const Real *const diagonal = args.diagonal + item * n, *const couplings = args.couplings + item * n;
  State& state = args.states[item];
  if (state.is_done) return;

  Real bound = 0;
  bool is_coupled = false;
  for (int k = threadIdx.x; k < n; k += BLOCK) {
    const Real before = k > 0 ? couplings[k - 1] : 0, after = couplings[k];
    bound = fmax(bound, fabs(diagonal[k]) + (IS_BIDIAGONAL ? fmax(before, after) : before + after));
    is_coupled |= after != 0;
  }
  // The iteration leaves a diagonal matrix exactly as it is.
  if (!__syncthreads_or(is_coupled)) {
    if (own == 0) state.iterates = true;
    return;
  }
  bound = block_max(bound, storage.scratch);
  const Scale<Real> scale = scale_of(2 * bound);
  const Bisector bisector{{storage.diagonal, storage.squares, storage.couplings, args.order, IS_BIDIAGONAL ? args.order - n : 0},
                          storage.grid, n, bound * scale.down};
  for (int k = threadIdx.x; k < args.order; k += BLOCK) {
    if (IS_BIDIAGONAL) set_golub_kahan(bisector, k, diagonal, couplings, scale.down);
    else bisector.matrix.set_row(k, n, k < n ? diagonal[k] * scale.down : 0, k > 0 && k < n ? couplings[k - 1] * scale.down : 0, SHAKES);
  }
  __syncthreads();
  bisector.sample(threadIdx.x);
  __syncthreads();
  if (own >= n) return;

  // Singular values descend.
  const double shift = bisector.find<HAS_VECTORS>(IS_BIDIAGONAL ? n - 1 - own : own);
  args.shifts[item * n + own] = shift;
  if (own == 0) state.unit = scale.up;
  if constexpr (HAS_VECTORS) {
    const Vector vector{args.z + item * args.order * args.z_pitch + own, args.z_pitch, args.order};
    double even = 0, odd = 0;
    twist(bisector.matrix, shift, vector, [&](Real entry, int k) {
      const double squared = IS_BIDIAGONAL || k < n ? square(entry) : 0;
      if (IS_BIDIAGONAL && k % 2) odd += squared;
      else even += squared;
    });
    args.normalisers[item * 2 * n + own] = inverse_root(IS_BIDIAGONAL ? odd : even);
    if (IS_BIDIAGONAL) args.normalisers[(item * 2 + 1) * n + own] = inverse_root(even);
    // The twist must be at a large entry. A singular value must be in range, and then has halves of one length.
    const bool is_balanced = shift > 2 * bisector.matrix.FLOOR && fabs(even - odd) < odd / 1024;
    if (!(even + odd <= 4 * args.order && (!IS_BIDIAGONAL || is_balanced))) state.iterates = true;
  }
}
