// A thread for each column of a matrix, which it holds in registers. After Householder's reduction, the
// tridiagonal matrix goes to bisection, with a thread for each eigenpair, or else to the QL iteration. So
// does one whose vectors from bisection fail their check.
// Constants: WIDTH, which is at least n; LANES and WARPS, of a group; BISECTS; RESIDENT.
#include "bisection.cuh"
#include "column.cuh"
#include "reduction.cuh"
#include "twist.cuh"

using Members = Group<LANES, WARPS>;
using Bisector = Bisection<Tridiagonal<Real, false>, Members::THREADS>;
constexpr int MATRICES = BLOCK / Members::THREADS, PITCH = WIDTH + PACK;
constexpr bool IS_SINGLE = sizeof(Real) == 4, SHAKES = IS_SINGLE && HAS_VECTORS;

// plan.rs knows this struct's size.
struct Scratch {
  // The matrix, then the reflectors, then the eigenvectors.
  alignas(PACK_BYTES) T lines[WIDTH * PITCH];
  T update[WIDTH], tail[WIDTH], phases[WIDTH];
  Real diagonal[WIDTH], subdiagonal[WIDTH];
  PlaneRotation<Real> rotations[WIDTH];
  // The matrix as bisection takes it, its grid, and the values that it finds.
  double entries[WIDTH], squares[WIDTH];
  Real couplings[WIDTH];
  Sample grid[Members::THREADS];
  double shifts[WIDTH];
  int ranks[WIDTH];
  // Of the row after a step's own: its entry of the column, of A x, and of the diagonal.
  alignas(PACK_BYTES) T head;
  T head_product, head_diagonal;
  alignas(PACK_BYTES) Sweep sweep;
  alignas(PACK_BYTES) Complex<Real> of_warp[WARPS];
};

struct Storage {
  Scratch of_matrix[MATRICES];
  BlockScratch of_block;
};

// Groups that share a warp keep in step, so each part runs if any of them needs it, and takes `is_wanted`.
struct Solver {
  Scratch& scratch;
  Lines<Members, int> lines;
  // The order, and this thread's column.
  int n, own;
  Column column;

  // A matrix that is not finite becomes zero.
  INLINE Outcome load(const Arguments& args, i64 item, bool present) {
    const Real largest = lines.load(args, item, present);
    const Outcome outcome = {scale_of(largest), is_finite(largest), true};
    const int rows = present && outcome.is_finite && own < n ? n : 0;
    read_packed<PACK>(column.at, lines[own < n ? own : 0]);
    UNROLL for (int k = 0; k < WIDTH; ++k) column.at[k] = k < rows ? column.at[k] * outcome.scale.down : T{};
    return outcome;
  }

  // Each step takes A to A - u w^H - w u^H, where w = A u - (u^H A u / 2) u. The last finds only an entry. u is a
  // multiple of (lead, x), where x is the column's tail. So A x can be found in the pass that ends the step before.
  INLINE void reduce() {
    T phase = from_real<T>(1), entry = conj(column.at[0]);
    if (own < WIDTH) scratch.tail[own] = own > 1 ? entry : T{};
    Members::synchronize();
    T product = conj(column.dot(scratch.tail, 0));
    NO_UNROLL for (int k = 0;; ++k) {
      if (own == k) {
        scratch.diagonal[k] = real_part(entry);
        scratch.subdiagonal[k] = 0;
        scratch.phases[k] = phase;
      }
      if (k == n - 1) break;
      const T next = conj(column.get(k + 1)), x = own > k + 1 ? entry : T{};
      if (own == k + 1) scratch.head = entry, scratch.head_product = product, scratch.head_diagonal = next;
      // x^H x and x^H A x, side by side.
      const Complex<Real> sums = sum({square(x), real_part(conj(x) * product)});

      const ReductionStep<T> step(scratch.head, sums.re);
      const auto times_u = [&](T by_x, T in_next) { return plus_product(by_x, in_next, step.lead) * step.normaliser; };
      const T head_u = step.reflector(T{}, true), head_p = times_u(scratch.head_product, from_real<T>(real_part(scratch.head_diagonal)));
      const Real of_tail = real_part(times_u(from_real<T>(sums.im), conj(scratch.head_product))) * step.normaliser;
      const Real factor = (of_tail + real_part(conj(head_u) * head_p)) / -2;
      const T u = own > k ? step.reflector(entry, own == k + 1) : T{};
      const T w = own > k ? plus_multiple(times_u(product, next), u, factor) : T{};
      entry = minus_product(minus_product(next, u, conj(plus_multiple(head_p, head_u, factor))), w, conj(head_u));
      phase = step.phase_after(phase);
      if (own == k) scratch.subdiagonal[k] = step.subdiagonal;
      if (own < WIDTH) lines[k][own] = u, scratch.update[own] = w, scratch.tail[own] = own > k + 2 ? entry : T{};
      Members::synchronize();
      if (own > k + 1 && own < n) product = conj(column.update(lines[k], conj(w), scratch.update, conj(u), scratch.tail, k + 2));
    }
    Members::synchronize();
  }

  INLINE bool is_diagonal() const { return !lines.group.any(own < n && scratch.subdiagonal[own] != 0); }

  // Leaves the eigenvalues in `diagonal`, and in `column` this thread's eigenvector. Gives whether that is
  // sound in itself.
  INLINE bool bisect(bool is_wanted) {
    const bool is_active = is_wanted && own < n;
    const Real entry = is_active ? scratch.diagonal[own] : 0, before = is_active && own > 0 ? scratch.subdiagonal[own - 1] : 0;
    const Real row_sum = is_active ? fabs(entry) + before + scratch.subdiagonal[own] : 0, bound = lines.group.largest(row_sum);
    const bool has_zero_row = lines.group.any(is_active && row_sum == 0);
    const Scale<Real> scale = scale_of(2 * bound);
    const Bisector bisector{{scratch.entries, scratch.squares, scratch.couplings, WIDTH}, scratch.grid, n, bound * scale.down};
    if (own < WIDTH) bisector.matrix.set_row(own, n, entry * scale.down, before * scale.down, SHAKES);
    Members::synchronize();
    bisector.sample(own);
    Members::synchronize();
    if (!is_active) return true;

    double shift = bisector.find<HAS_VECTORS>(own);
    scratch.shifts[own] = shift;
    const bool is_sound = !HAS_VECTORS || find_vector(bisector, shift);
    scratch.diagonal[own] = Real(bisector.matrix.flushed(shift, has_zero_row)) * scale.up;
    return is_sound;
  }

  // Leaves the eigenvalues in `diagonal`, and in `column` this thread's column of V^H. Gives whether that
  // converged.
  INLINE bool iterate(bool is_wanted) {
    const bool accumulates = HAS_VECTORS && is_wanted && own < n;
    if (accumulates) {
      UNROLL for (int k = 0; k < WIDTH; ++k) column.at[k] = from_real<T>(k == own);
      NO_UNROLL for (int k = 0; k < n - 2; ++k) column.reflect(lines[k], k + 1);
      UNROLL for (int k = 0; k < WIDTH; ++k) column.at[k] = k < n ? column.at[k] * conj(scratch.phases[k]) : T{};
    }
    QlIteration<Real> iteration{scratch.diagonal, scratch.subdiagonal, scratch.rotations, is_wanted ? n : 0};
    NO_UNROLL for (;;) {
      Members::synchronize();
      if (own == 0) scratch.sweep = iteration.next();
      Members::synchronize();
      const Sweep sweep = scratch.sweep;
      if (!Members::any_in_step(!sweep.is_empty())) return !sweep.has_failed;
      if (accumulates) column.rotate(scratch.rotations, sweep);
    }
  }

  // The eigenvectors take the place of the reflectors.
  INLINE void share_vectors(bool has_iterated) {
    Members::synchronize();
    if (own < n && has_iterated) {
      UNROLL for (int k = 0; k < WIDTH; ++k) lines[k][own] = conj(column.at[k]);
    } else if (own < n) {
      write_packed<PACK>(lines[own], column.at);
    }
    Members::synchronize();
  }

  // Takes from this thread's vector from bisection its parts along those before it that may overlap with it. Gives
  // whether they were small enough for that.
  INLINE bool project(bool is_wanted) {
    int first = is_wanted && !IS_SINGLE ? 0 : own;
    while (is_wanted && first > 0 && scratch.shifts[own] - scratch.shifts[first - 1] < CLOSE) --first;
    Real overlap = 0;
    NO_UNROLL for (int k = first; k < own; ++k) overlap = plus_square(overlap, column.reflect(lines[k], 0));
    Members::synchronize();
    if (first < own) write_packed<PACK>(lines[own], column.at);
    return can_be_projected(overlap);
  }

 private:
  // Over the group. It is also a barrier.
  INLINE Complex<Real> sum(Complex<Real> pair) const {
    pair = group_sum<LANES>(pair);
    if (WARPS > 1 && own % WARP == 0) scratch.of_warp[own / WARP] = pair;
    Members::synchronize();
    if constexpr (WARPS > 1) {
      pair = scratch.of_warp[0];
      UNROLL for (int warp = 1; warp < WARPS; ++warp) pair = pair + scratch.of_warp[warp];
    }
    return pair;
  }

  // It also takes the shake out of the eigenvalue, by the Rayleigh quotient of the matrix without it.
  INLINE bool find_vector(const Bisector& bisector, double& shift) {
    RealColumn z = {};
    Real total = 0;
    twist(bisector.matrix, shift, z, [&](Real entry, int) { total = plus_square(total, entry); });
    const Real normaliser = inverse_root(total);
    Real shaken = 0;
    UNROLL for (int k = 0; k < WIDTH; ++k) {
      const Real entry = k < n ? z.at[k] * normaliser : 0;
      if (SHAKES) shaken = fma(square(entry), Real(shake(k)), shaken);
      column.at[k] = k < n ? scratch.phases[k] * entry : T{};
    }
    shift -= shaken;
    NO_UNROLL for (int k = n - 3; k >= 0; --k) column.reflect(lines[k], k + 1);
    // Otherwise the twist was not at a large entry.
    return total <= 4 * n;
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const int slot = threadIdx.x / Members::THREADS;
  const i64 item = i64(blockIdx.x) * MATRICES + slot;
  const bool present = item < args.batch.count;
  Scratch& scratch = storage.of_matrix[slot];
  const Members group{&storage.of_block};
  Solver solver{scratch, {group, scratch.lines, PITCH, args.n}, args.n, Members::thread()};

  Outcome outcome;
  NO_UNROLL for (bool iterates = !BISECTS;;) {
    outcome = solver.load(args, item, present);
    solver.reduce();
    bool is_sound = true;
    if constexpr (BISECTS) {
      // The iteration leaves a diagonal matrix exactly as it is.
      iterates |= solver.is_diagonal();
      if (Members::any_in_step(!iterates)) is_sound = solver.bisect(!iterates);
    }
    if (Members::any_in_step(iterates)) outcome.has_converged = solver.iterate(iterates);
    if constexpr (HAS_VECTORS) solver.share_vectors(iterates);
    else Members::synchronize();
    if constexpr (!BISECTS || !HAS_VECTORS) break;

    is_sound &= solver.project(!iterates && solver.own < args.n);
    const bool is_lost = group.any(!is_sound);
    Members::synchronize();
    if (!Members::any_in_step(is_lost)) break;
    iterates |= is_lost;
  }
  solver.lines.conclude(args, item, present, outcome, scratch.diagonal, scratch.subdiagonal, scratch.ranks);
}
