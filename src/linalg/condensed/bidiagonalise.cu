// Householder's reduction to an upper bidiagonal matrix. Step k ends the reflection of row k - 1 and reflects
// column k, all in one pass. That pass also leaves row k, r, and the product of the matrix with conj(r), from
// which the next step has the product with its reflector.
#include "trailing.cuh"

// plan.rs knows this struct's size.
struct Storage {
  List row[2], product, column, reflector;
  // Each group's share of the product with conj(r), but for r's first entry.
  List sums[GROUPS];
};

INLINE T sum_of_groups(const Trailing& trailing, Storage& storage, int i) {
  T sum = {};
  _Pragma("unroll 8") for (int group = 0; group < GROUPS; ++group) sum =
      sum + trailing.rows(storage.sums[group])[i];
  return sum;
}

// Reads what the launch before has left. The sum of its blocks' shares takes the first group's place.
INLINE void resume(const Trailing& trailing, Storage& storage, int k) {
  trailing.fetch_column(trailing.rows(storage.column));
  trailing.each_row(k, [&](int i) {
    T* const entry = trailing.rows(storage.row[k % 2]) + i;
    if (k > 0 && i >= k && i < trailing.n) start_copy(entry, trailing.passed(k, 0) + i);
    else *entry = {};
  });
  NO_UNROLL for (int i = trailing.origin + threadIdx.x * PACK; i < trailing.pitch; i += BLOCK * PACK) {
    Piece sum = {};
    _Pragma("unroll (IS_RESIDENT ? 4 : 16)") for (int block = 0; block < trailing.args.blocks_before; ++block) {
      const Piece share = *reinterpret_cast<const Piece*>(trailing.passed(k, 1 + block) + i);
      UNROLL for (int v = 0; v < PACK; ++v) sum.at[v] = sum.at[v] + share.at[v];
    }
    *reinterpret_cast<Piece*>(trailing.rows(storage.sums[0]) + i) = sum;
  }
}

BATCHLA_KERNEL(ReductionArguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const Trailing trailing(args, &storage + 1);
  if (args.states[trailing.item].is_done) return;
  const int n = args.n, first = args.first_step;
  const i64 base = trailing.item * n;
  const bool keeps_lists = trailing.block == 0 && threadIdx.x == 0;
  T *const x = trailing.rows(storage.product), *const u = trailing.rows(storage.reflector);
  T* const column = trailing.rows(storage.column);
  resume(trailing, storage, first);
  T left_phase = first > 0 ? args.left_phases[base + first - 1] : from_real<T>(1);
  bool is_reflected = keeps_lists && args.states[trailing.item].is_reflected;
  await_copies();

  NO_UNROLL for (int k = first; k < trailing.end_step(); ++k) {
    // With w the reflector of r as a column, A becomes A - x w^T, where x = A conj(w).
    const T* const r = trailing.rows(storage.row[k % 2]);
    const ReductionStep<T> right = trailing.step_of(r, k, n);
    trailing.each_row(k, [&](int i) {
      const T a = trailing.own_column(k, column)[i], sum = k == first ? trailing.rows(storage.sums[0])[i] : sum_of_groups(trailing, storage, i);
      const T product = x[i] = i >= k ? plus_dot(sum, right.lead, a) * right.normaliser : T{};
      column[i] = minus_product(a, product, right.reflector(T{}, true));
    });
    NO_UNROLL for (int j = threadIdx.x; trailing.block == 0 && k > 0 && j < args.right_pitch; j += BLOCK) {
      args.right_reflectors[(base + k - 1) * args.right_pitch + j] = j >= k && j < n ? right.reflector(r[j], j == k) : T{};
    }
    __syncthreads();

    const ReductionStep<T> left = trailing.step_of(column, k, args.pitch);
    trailing.publish(k, left, column, k, u);
    if (keeps_lists) {
      const T right_phase = right.phase_after(conj(left_phase));
      left_phase = left.phase_after(conj(right_phase));
      args.diagonal[base + k] = left.subdiagonal;
      args.couplings[base + (k > 0 ? k - 1 : n - 1)] = right.subdiagonal;
      args.left_phases[base + k] = left_phase;
      args.right_phases[base + k] = right_phase;
      is_reflected ^= (left.normaliser != 0) ^ (right.normaliser != 0) ^ (real_part(left.phase) < 0);
    }
    __syncthreads();

    T* const next_r = IS_RESIDENT ? trailing.rows(storage.row[1 - k % 2]) : trailing.passed(k + 1, 0);
    trailing.with_slice(k, [&](const Slice& whole) {
      const Common xs(whole, x), us(whole, u);
      Piece share[PACKS] = {};
      trailing.each_column(k, whole, [&](int j, const Slice& slice) {
        Piece a[PACKS], sums = {};
        slice.each_pack([&](int s) { a[s] = slice.read(trailing.column(j), s); });
        const T w = right.reflector(r[j], false);
        slice.each_pack([&](int s) {
          const Piece product = xs.get(whole, s), reflector = us.get(whole, s);
          UNROLL for (int v = 0; v < PACK; ++v) {
            a[s].at[v] = minus_product(a[s].at[v], product.at[v], w);
            sums.at[v] = plus_dot(sums.at[v], reflector.at[v], a[s].at[v]);
          }
        });
        const T corner = from_lane<LANES>(pick(a[0].at, k % PACK), 0), dot = trailing.total(sums);
        const T entry = minus_product(corner, u[k], dot), weight = j > k + 1 && slice.end > 0 ? entry : T{};
        if (slice.end > 0 && threadIdx.x % LANES == 0) next_r[j] = entry;
        slice.each_pack([&](int s) {
          const Piece reflector = us.get(whole, s);
          UNROLL for (int v = 0; v < PACK; ++v) {
            a[s].at[v] = minus_product(a[s].at[v], reflector.at[v], dot);
            share[s].at[v] = plus_dot(share[s].at[v], weight, a[s].at[v]);
          }
          slice.write(trailing.column(j), s, a[s]);
        });
      });
      whole.each_pack([&](int s) { whole.write(trailing.rows(storage.sums[threadIdx.x / LANES]), s, share[s]); });
    });
    __syncthreads();
  }
  if (!IS_RESIDENT) {
    trailing.each_row(first, [&](int i) { trailing.passed(first + 1, 1 + trailing.block)[i] = sum_of_groups(trailing, storage, i); });
  }
  if (keeps_lists) args.states[trailing.item].is_reflected = is_reflected;
}
