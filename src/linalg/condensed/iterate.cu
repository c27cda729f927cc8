// A block for each matrix. It sorts the values. First, if the vectors from bisection would not do, it finds
// both again by iteration. Constants: IS_BIDIAGONAL, HAS_VECTORS, and CAPACITY, which is at least n.
#include "bidiagonal_qr.cuh"
#include "state.cuh"
#include "sturm.cuh"
//
#include "arguments.cuh"

constexpr int SIDES = IS_BIDIAGONAL ? 2 : 1;

// plan.rs knows this struct's size.
struct Storage {
  PlaneRotation<Real> rotations[SIDES][CAPACITY];
  Real diagonal[CAPACITY], couplings[CAPACITY];
  Sweep sweep;
};

// Vector j of a side is line j of that side's square in `z`.
template <class Iteration>
INLINE bool converge(Iteration iteration, Storage& storage, Real* z, int n) {
  for (int e = threadIdx.x; HAS_VECTORS && e < SIDES * n * n; e += BLOCK) z[e] = e / n % n == e % n;
  NO_UNROLL for (;;) {
    __syncthreads();
    if (threadIdx.x == 0) storage.sweep = iteration.next();
    __syncthreads();
    const Sweep sweep = storage.sweep;
    if (sweep.is_empty()) return !sweep.has_failed;
    for (int row = threadIdx.x; HAS_VECTORS && row < SIDES * n; row += BLOCK) {
      rotate_row(z + row / n * n * n + row % n, n, storage.rotations[row / n], sweep);
    }
  }
}

BATCHLA_KERNEL(SpectrumArguments, 1) {
  Storage& storage = shared<Storage>();
  const int n = args.n;
  const i64 base = i64(blockIdx.x) * n;
  State& state = args.states[blockIdx.x];
  if (state.is_done) return;
  Real *const values = storage.diagonal, *const z = args.z + i64(blockIdx.x) * args.order * args.z_pitch;
  const Real *const diagonal = args.diagonal + base, *const couplings = args.couplings + base;
  bool is_zero = false;
  for (int k = threadIdx.x; k < n; k += BLOCK) {
    is_zero |= diagonal[k] == 0 && (IS_BIDIAGONAL || (couplings[k] == 0 && (k == 0 || couplings[k - 1] == 0)));
  }
  const bool has_zero_row = __syncthreads_or(is_zero);
  // One scale does not bring a subnormal matrix near 1, where the iterations want it.
  const Scale<Real> rest = scale_of(state.iterates && state.largest_entry() < TINY<Real> ? state.largest_entry() / TINY<Real> : 1);
  for (int k = threadIdx.x; k < n; k += BLOCK) {
    values[k] = state.iterates ? diagonal[k] * rest.down
                               : Real(Tridiagonal<Real, IS_BIDIAGONAL>::flushed(args.shifts[base + k], has_zero_row) * state.unit);
    storage.couplings[k] = couplings[k] * rest.down;
  }
  if (state.iterates) {
    using Iteration = Either<IS_BIDIAGONAL, BidiagonalQr<Real, CAPACITY>, QlIteration<Real>>;
    const bool has_converged = converge(Iteration{values, storage.couplings, storage.rotations[0], n}, storage, z, n);
    if (threadIdx.x == 0) state.has_not_converged = !has_converged;
    // A negative value's sign goes to its left vector.
    NO_UNROLL for (int j = 0; IS_BIDIAGONAL && HAS_VECTORS && j < n; ++j) {
      if (!(values[j] < 0)) continue;
      for (int i = threadIdx.x; i < n; i += BLOCK) z[j * n + i] = -z[j * n + i];
      if (threadIdx.x == 0) state.is_reflected ^= 1;
    }
  }
  __syncthreads();
  const auto key = [&](int j) { return IS_BIDIAGONAL ? -fabs(values[j]) : values[j]; };
  for (int j = threadIdx.x; j < n; j += BLOCK) {
    const int rank = rank_among(j, n, key);
    args.values[base + rank] = (IS_BIDIAGONAL ? fabs(values[j]) : values[j]) * rest.up;
    args.sources[base + rank] = j;
  }
}
