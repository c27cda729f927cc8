// Least squares where [A B] fits a group's registers, and M is at least N. Constant: K, the columns of B.
#include "solution.cuh"
#include "whole.cuh"

constexpr int HELD = Cyclic::held(N + K);

// Column-major, with odd pitches. R comes first, then Q^H B, X, and scratch for the singular values.
constexpr int R_PITCH = N | 1, C_PITCH = M | 1;
constexpr int C_START = N * R_PITCH, X_START = C_START + K * C_PITCH, SQUARES_START = X_START + K * R_PITCH;

// fused.rs knows this struct's size.
struct Storage {
  struct Inputs {
    Matrices<M, N> a;
    Matrices<M, K> b;
  };
  union {
    Inputs inputs;
    T systems[MATRICES][(SQUARES_START + N) | 1];
  };
  Cyclic::Exchange exchanges[MATRICES];
  BlockScratch scratch;
};

BATCHLA_KERNEL(LstsqArguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const Batch& batch = args.part.batch;
  const i64 first = i64(blockIdx.x) * MATRICES;
  const bool present = first + Cyclic::my_matrix() < batch.count;
  const i64 item = present ? first + Cyclic::my_matrix() : first;
  storage.inputs.a.start_load(batch, args.a, first);
  storage.inputs.b.load(batch, args.b, first);
  Column a[HELD] = {};
  each_held<M, N + K>([&](int c, int s, int, int j) {
    a[c][s] = widen(j < N ? mine(storage.inputs.a, c, s) : mine(storage.inputs.b, c, s, N));
  });

  T diagonal[HELD];
  Cyclic::factor(a, diagonal, N, storage.exchanges[Cyclic::my_matrix()]);

  T* const own = storage.systems[Cyclic::my_matrix()];
  const Matrix<T> r{own, 1, R_PITCH}, reduced{own + C_START, 1, C_PITCH}, x{own + X_START, 1, R_PITCH};
  __syncthreads();
  each_held<M, N + K>([&](int c, int s, int i, int j) {
    if (j >= N) {
      mine(reduced.data - N * C_PITCH, 1, C_PITCH, c, s) = a[c][s];
    } else if (s < Cyclic::first_slot_below(c) && i < N) {
      mine(r.data, 1, R_PITCH, c, s) = Cyclic::upper(a[c], diagonal[c], c, s);
    }
  });
  Threads::synchronize();

  const Threads group{&storage.scratch};
  const System<Threads, int, (Cyclic::THREADS >= N ? N : 0)> system{
      group, r, reduced, x, reinterpret_cast<Real*>(own + SQUARES_START), N, K, M};
  const int rank = system.solve(present, args.rtol, residuals_of(args, item));
  conclude(args, group, item, present, rank, x, N, K, false);
}
