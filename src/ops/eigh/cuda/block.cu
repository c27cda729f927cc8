// A block per matrix of any order, in the workspace: Householder's reduction with a warp for each column, and
// then the QL iteration with a thread for each row. It takes only the orders that no other route can.
#include "lines.cuh"
#include "ql.cuh"
#include "reduction.cuh"

constexpr int WARPS = BLOCK / WARP;
using Members = Group<WARP, WARPS>;

// plan.rs knows the size of this, and of what the kernel takes from the workspace.
struct alignas(PACK_BYTES) Storage {
  BlockScratch of_block;
  Sweep sweep;
};

// Hands out one array after another.
struct Arena {
  char* next;

  template <class Entry>
  INLINE Entry* take(i64 count) {
    Entry* const start = reinterpret_cast<Entry*>(next);
    next += count * sizeof(Entry);
    return start;
  }
};

struct Solver {
  Lines<Members, i64> lines;
  T *products, *phases;
  PlaneRotation<Real>* rotations;
  Real *diagonal, *subdiagonal;
  int n;

  // A matrix that is not finite becomes zero, and so does the room at the end of each line.
  INLINE Outcome load(const Arguments& args, i64 item) const {
    const Real largest = lines.load(args, item, true);
    const Outcome outcome = {scale_of(largest), is_finite(largest), true};
    each_column(0, [&](T* column, int) {
    NO_UNROLL for (int i = threadIdx.x % WARP; i < lines.pitch; i += WARP) {
        column[i] = i < n && outcome.is_finite ? column[i] * outcome.scale.down : T{};
      }
    });
    return outcome;
  }

  // Leaves reflector k in line k. Every warp sums for itself, which saves barriers.
  INLINE void reduce() const {
    T phase = from_real<T>(1);
    NO_UNROLL for (int k = 0; k < n; ++k) {
      T* const u = lines[k];
      Real tail = 0;
      each_row(k + 2, [&](int i) { tail = plus_square(tail, u[i]); });
      const ReductionStep<T> step(k + 1 < n ? u[k + 1] : T{}, group_sum<WARP>(tail));
      if (threadIdx.x == 0) {
        diagonal[k] = real_part(u[k]);
        subdiagonal[k] = step.subdiagonal;
        phases[k] = phase;
      }
      phase = step.phase_after(phase);
      __syncthreads();
      Members::each(n - k - 1, [&](int i) { u[k + 1 + i] = step.reflector(u[k + 1 + i], i == 0); });
      if (step.normaliser != 0) reflect_trailing(u, k + 1);
    }
  }

  // Overwrites the reflectors with Q D, from the last column back.
  INLINE void expand() const {
    NO_UNROLL for (int k = n - 1; k >= 0; --k) {
      Members::each(n, [&](int i) { lines[k][i] = i == k ? phases[k] : T{}; });
      if (k == 0 || is_zero(lines[k - 1][k])) {
        __syncthreads();
        continue;
      }
      const T* const u = lines[k - 1];
      each_column(k, [&](T* column, int) {
        const T factor = dot(u, column, k);
        each_row(k, [&](int i) { column[i] = minus_product(column[i], u[i], factor); });
      });
    }
  }

  // Gives whether it converged.
  INLINE bool iterate(Sweep& published) const {
    QlIteration<Real> iteration{diagonal, subdiagonal, rotations, n};
    NO_UNROLL for (;;) {
      if (threadIdx.x == 0) published = iteration.next();
      __syncthreads();
      const Sweep sweep = published;
      if (sweep.is_empty()) return !sweep.has_failed;
      Members::each(HAS_VECTORS ? n : 0, [&](int i) { rotate_row(lines[0] + i, lines.pitch, rotations, sweep); });
    }
  }

 private:
  // Deals the columns from `first` on to the warps, and waits for them all.
  template <class Body>
  INLINE void each_column(int first, Body body) const {
    NO_UNROLL for (int j = first + warp_index(); j < n; j += WARPS) body(lines[j], j);
    __syncthreads();
  }

  // Deals the rows from `first` on to a warp's lanes.
  template <class Body>
  INLINE void each_row(int first, Body body) const {
    _Pragma("unroll 4") for (int i = first + threadIdx.x % WARP; i < n; i += WARP) body(i);
  }

  // x^H y, from row `first` on.
  INLINE T dot(const T* x, const T* y, int first) const {
    T sum = {};
    each_row(first, [&](int i) { sum = plus_dot(sum, x[i], y[i]); });
    return group_sum<WARP>(sum);
  }

  // A becomes A - u w^H - w u^H, where w = A u - (u^H A u / 2) u.
  INLINE void reflect_trailing(const T* u, int first) const {
    each_column(first, [&](const T* column, int j) {
      const T product = dot(column, u, first);
      if (threadIdx.x % WARP == 0) products[j] = product;
    });
    const Real factor = real_part(dot(u, products, first)) / -2;
    const auto w = [&](int i) { return plus_multiple(products[i], u[i], factor); };
    each_column(first, [&](T* column, int j) {
      const T own_u = conj(u[j]), own_w = conj(w(j));
      each_row(first, [&](int i) { column[i] = minus_product(minus_product(column[i], u[i], own_w), w(i), own_u); });
    });
  }
};

BATCHLA_KERNEL(Arguments, 1) {
  Storage& storage = shared<Storage>();
  const i64 item = args.first + blockIdx.x, pitch = args.pitch;
  Arena arena{args.workspace + blockIdx.x * args.item_bytes};
  const Solver solver{
      {Members{&storage.of_block}, arena.take<T>(args.n * pitch), pitch, args.n},
      arena.take<T>(pitch),
      arena.take<T>(pitch),
      arena.take<PlaneRotation<Real>>(pitch),
      arena.take<Real>(pitch),
      arena.take<Real>(pitch),
      args.n,
  };

  Outcome outcome = solver.load(args, item);
  solver.reduce();
  if (HAS_VECTORS) solver.expand();
  outcome.has_converged = solver.iterate(storage.sweep);
  solver.lines.conclude(args, item, true, outcome, solver.diagonal, solver.subdiagonal, arena.take<int>(pitch));
}
