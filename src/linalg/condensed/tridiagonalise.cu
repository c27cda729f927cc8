// Householder's reduction of a Hermitian matrix. Step k ends the update A - u w^H - w u^H of the step before,
// finds its own u, and leaves p = A u, all in one pass.
#include "trailing.cuh"

// plan.rs knows this struct's size.
struct Storage {
  List reflectors[2], products, update, column;
};

BATCHLA_KERNEL(ReductionArguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const Trailing trailing(args, &storage + 1);
  const int n = args.n, first = args.first_step;
  const i64 base = trailing.item * n;
  const bool keeps_lists = trailing.block == 0 && threadIdx.x == 0;
  T *const p = trailing.rows(storage.products), *const w = trailing.rows(storage.update);
  T* const column = trailing.rows(storage.column);
  trailing.fetch_column(column);
  _Pragma("unroll 4") for (int i = trailing.origin + threadIdx.x; i < args.pitch; i += BLOCK) {
    const bool exists = first > 0 && i >= first && i < n;
    p[i] = exists ? trailing.passed(first, 0)[i] : T{};
    trailing.rows(storage.reflectors[first % 2])[i] =
        exists ? trailing.lines[(first - 1) * args.pitch + i] : T{};
  }
  T phase = first > 0 ? args.left_phases[base + first] : from_real<T>(1);
  await_copies();

  NO_UNROLL for (int k = first; k < trailing.end_step(); ++k) {
    const T* const u = trailing.rows(storage.reflectors[k % 2]);
    T* const next_u = trailing.rows(storage.reflectors[1 - k % 2]);
    const Real factor = trailing.sum(k, n, [&](int i) { return real_part(conj(u[i]) * p[i]); }) / -2;
    const T own_u = conj(u[k]), own_w = conj(plus_multiple(p[k], u[k], factor));
    trailing.each_row(k, [&](int i) {
      const T update = w[i] = i >= k ? plus_multiple(p[i], u[i], factor) : T{};
      column[i] = minus_product(minus_product(trailing.own_column(k, column)[i], u[i], own_w), update, own_u);
    });
    __syncthreads();

    const ReductionStep<T> step = trailing.step_of(column, k + 1, n);
    trailing.publish(k, step, column, k + 1, next_u);
    if (keeps_lists) {
      args.diagonal[base + k] = real_part(column[k]);
      args.couplings[base + k] = step.subdiagonal;
      if (k == 0) args.left_phases[base] = phase;
      phase = step.phase_after(phase);
      if (k + 1 < n) args.left_phases[base + k + 1] = phase;
    }
    __syncthreads();

    trailing.with_slice(k, [&](const Slice& whole) {
      const Common us(whole, u), ws(whole, w), next_us(whole, next_u);
      trailing.each_column(k, whole, [&](int j, const Slice& slice) {
        Piece a[PACKS], sums = {};
        slice.each_pack([&](int s) { a[s] = slice.read(trailing.column(j), s); });
        const T u_j = conj(u[j]), w_j = conj(w[j]);
        slice.each_pack([&](int s) {
          const Piece x = us.get(whole, s), y = ws.get(whole, s), z = next_us.get(whole, s);
          UNROLL for (int v = 0; v < PACK; ++v) {
            a[s].at[v] = minus_product(minus_product(a[s].at[v], x.at[v], w_j), y.at[v], u_j);
            sums.at[v] = plus_dot(sums.at[v], a[s].at[v], z.at[v]);
          }
          slice.write(trailing.column(j), s, a[s]);
        });
        const T product = trailing.total(sums);
        if (slice.end > 0 && threadIdx.x % LANES == 0) (IS_RESIDENT ? p : trailing.passed(k + 1, 0))[j] = product;
      });
    });
    if (IS_RESIDENT) __syncthreads();
  }
}
