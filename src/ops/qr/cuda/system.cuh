// The least-squares solution of least norm of R X = C, for an upper triangular R, by one group.
//
// The singular values lie between 1 / |R^-1| and |R|, in the Frobenius norm. Where that shows them all to be
// above the cut-off, X comes by substitution. Elsewhere Jacobi rotations of the rows of [R C] make those of R
// orthogonal. Their norms are then the singular values, and X = R^H S^-2 C over those that are kept.
#pragma once
#include "rotation.cuh"
#include "verdict.cuh"

// The sum over a group, with the same bits in each thread.
template <int LANES, int WARPS>
INLINE Real total(const Group<LANES, WARPS>& group, Real value) {
  value = group_sum<LANES>(value);
  if constexpr (WARPS > 1) {
    Real* const of_warp = reinterpret_cast<Real*>(group.scratch->of_warp);
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = 0;
  UNROLL for (int warp = 0; warp < WARPS; ++warp) value += of_warp[warp];
    __syncthreads();
  }
  return value;
}

// `rank` is negative for an R that is not finite, or on which Jacobi did not converge.
enum Failure : int { NOT_FINITE = -1, NOT_CONVERGED = -2 };

// All of it lies in memory, and is overwritten. Groups that share a warp go through every step together, and
// those that a step is not for have nothing to do in it. ORDER is n, where that is a constant.
template <class Threads, class Index, int ORDER = 0>
struct System {
  Threads group;
  // R is n x n, and what lies below its diagonal is scratch. X is n x k. C has k columns of `rows` entries, of
  // which those from n on only add to the residuals.
  Matrix<T> r, c, x;
  // Scratch for n values.
  Real* squares;
  Index n, k, rows;

  // Gives the rank. emit(j, squared norm) takes each column's residual, in the group's first thread.
  template <class Emit>
  INLINE int solve(bool present, Real rtol, Emit emit) const {
    Real largest = 0;
    each_upper(present, [&](T& entry) { largest = max_part(largest, entry); });
    largest = group.largest(largest);
    const bool is_sound = present && is_finite(largest);
    const Real down = scale_of(largest).down;
    Real squared_norm = 0;
    each_upper(is_sound, [&](T& entry) {
      entry = entry * down;
      squared_norm = plus_square(squared_norm, entry);
    });
    const Real norm = sqrt(total(group, squared_norm));

    const bool is_full = exceeds(is_sound, rtol * norm), is_doubtful = is_sound && !is_full;
    int rank = is_sound ? int(n) : NOT_FINITE;
    const Real lift = scale_of(norm).down * Rotation::LIFT;
    if (Threads::any_in_step(is_doubtful)) {
      const bool converged = orthogonalise(is_doubtful, norm > 0 ? lift : 0);
      const int kept = cut_off(is_doubtful, rtol);
      if (is_doubtful) rank = converged ? kept : NOT_CONVERGED;
    }

    NO_UNROLL for (Index j = 0; j < k; ++j) {
      // A kept row counts for nothing, unless it is not finite.
      double sum = 0;
      each(is_sound, rows, [&](Index i) {
        const bool is_left = i >= n || (is_doubtful && squares[i] == 0);
        sum += square(*c.at(i, j) * Real(is_left));
      });
      const Real residual = total(group, Real(sum));
      if (is_sound && Threads::thread() == 0) emit(j, residual);
    }
    each(present && !is_sound, n * k, [&](Index e) { *x.at(e % n, e / n) = not_a_number<T>(); });
    substitute(is_full, down);
    if (Threads::any_in_step(is_doubtful)) combine(is_doubtful, down, lift);
    return rank;
  }

 private:
  using Rotation = JacobiRotation<T, 48>;
  // Long sums are taken in runs, so that their rounding stays under the rotations' tolerance.
  static constexpr int RUN = 32;

  template <class Body>
  static INLINE void each(bool is_active, Index count, Body body) {
    Threads::each(is_active ? count : 0, body);
  }

  template <class Body>
  INLINE void each_upper(bool is_active, Body body) const {
    each(is_active, n, [&](Index i) {
      _Pragma("unroll 4") for (Index j = i; j < n; ++j) body(*r.at(i, j));
    });
  }

  // Whether the smallest singular value is surely above `bar`. A thread finds a column of bar R^-1, and keeps it
  // in registers, or else in the row of the same number, before the diagonal. A zero on the diagonal gives NaN.
  INLINE bool exceeds(bool is_active, Real bar) const {
    Real sum = 0;
    each(is_active, n, [&](Index j) {
      if constexpr (ORDER > 0 && ORDER <= 16) {
        T column[ORDER];
        UNROLL for (int i = 0; i < ORDER; ++i) column[i] = from_real<T>(i == j ? bar : 0);
        UNROLL for (int l = ORDER - 1; l >= 0; --l) {
          const T entry = column[l] * reciprocal(*r.at(l, l));
          sum = plus_square(sum, entry);
          UNROLL for (int i = 0; i < l; ++i) column[i] = minus_product(column[i], *r.at(i, l), entry);
        }
        return;
      }
      const T last = reciprocal(*r.at(j, j)) * bar;
      sum = plus_square(sum, last);
      // From the end in every thread, so that a warp reads one entry of R at a time.
      NO_UNROLL for (Index i = n - 2; i >= 0; --i) {
        if (i >= j) continue;
        T dot = *r.at(i, j) * last;
        _Pragma("unroll 4") for (Index l = i + 1; l < j; ++l) dot = plus_product(dot, *r.at(i, l), *r.at(j, l));
        const T entry = -(dot * reciprocal(*r.at(i, i)));
        *r.at(j, i) = entry;
        sum = plus_square(sum, entry);
      }
    });
    const bool is_small = total(group, sum) < Real(0.25);
    return is_active && is_small;
  }

  // R has been multiplied by `down`.
  INLINE void substitute(bool is_active, Real down) const {
    each(is_active, n * k, [&](Index e) { *c.at(e % n, e / n) = *c.at(e % n, e / n) * down; });
    NO_UNROLL for (Index step = n - 1; step >= 0; --step) {
      each(is_active, n * k, [&](Index e) {
        const Index i = e % n, j = e / n;
        if (i > step) return;
        const T solved = Divisor<T>(*r.at(step, step)).divide(*c.at(step, j));
        if (i == step) *x.at(i, j) = solved;
        else *c.at(i, j) = minus_product(*c.at(i, j), *r.at(i, step), solved);
      });
    }
  }

  struct Products {
    Real first, second;
    T across;
  };

  INLINE Products products(Index p, Index q) const {
    Products sums{};
    NO_UNROLL for (Index start = 0; start < n; start += RUN) {
      Products run{};
      _Pragma("unroll 4") for (Index j = start; j < lesser<Index>(n, start + RUN); ++j) {
        const T u = *r.at(p, j), v = *r.at(q, j);
        run = {plus_square(run.first, u), plus_square(run.second, v), plus_dot(run.across, u, v)};
      }
      sums = {sums.first + run.first, sums.second + run.second, sums.across + run.across};
    }
    return sums;
  }

  // Makes rows p and q of R orthogonal. Gives whether that calls for another sweep.
  INLINE bool rotate(Index p, Index q) const {
    const Products sums = products(p, q);
    if (!Rotation::is_needed(sums.first, sums.second, sums.across)) return false;
    const Rotation rotation(sums.first, sums.second, sums.across, true);
    const auto turn = [&](const Matrix<T>& matrix, Index columns) {
      _Pragma("unroll 2") for (Index j = 0; j < columns; ++j) {
        const T u = *matrix.at(p, j), v = *matrix.at(q, j);
        *matrix.at(p, j) = minus_product(u * rotation.c, conj(rotation.s), v);
        *matrix.at(q, j) = plus_product(v * rotation.c, rotation.s, u);
      }
    };
    turn(r, n);
    turn(c, k);
    return rotation.is_large;
  }

  // Multiplies R by `lift`, and sweeps in the round-robin ordering, a thread to a pair. Gives whether that
  // converged.
  INLINE bool orthogonalise(bool is_active, Real lift) const {
    each(is_active, n, [&](Index i) {
      NO_UNROLL for (Index j = 0; j < n; ++j) *r.at(i, j) = j < i ? T{} : *r.at(i, j) * lift;
    });
    // Row `rounds` stays in its place, and the others move round. It does not exist if n is odd.
    const Index pairs = (n + 1) / 2, rounds = 2 * pairs - 1;
    bool moving = is_active;
    NO_UNROLL for (int sweep = 0; sweep < MAX_SWEEPS && Threads::any_in_step(moving); ++sweep) {
      bool moved = false;
      NO_UNROLL for (Index round = 0; round < rounds; ++round) {
        each(moving, pairs, [&](Index pair) {
          const Index p = (round + pair) % rounds, q = pair == 0 ? rounds : (round + rounds - pair) % rounds;
          if (q < n) moved |= rotate(p, q);
        });
      }
      moving = group.any(moved);
    }
    return !moving;
  }

  // Sets `squares` to the squared singular values, with zero for those that are dropped. Gives the others' count.
  INLINE int cut_off(bool is_active, Real rtol) const {
    Real top = 0, kept = 0;
    each(is_active, n, [&](Index i) {
      squares[i] = products(i, i).first;
      top = fmax(top, squares[i]);
    });
    const Real bar = fmax(group.largest(top) * rtol * rtol, Rotation::NEGLIGIBLE);
    each(is_active, n, [&](Index i) {
      if (squares[i] > bar) kept += 1;
      else squares[i] = 0;
    });
    return total(group, kept);
  }

  // R has been multiplied by `down`, and then by `lift`.
  INLINE void combine(bool is_active, Real down, Real lift) const {
    each(is_active, n, [&](Index i) {
      const bool is_kept = squares[i] > 0;
      const Real weight = is_kept ? lift / squares[i] : 0;
      NO_UNROLL for (Index j = 0; j < n; ++j) *r.at(i, j) = *r.at(i, j) * weight;
      NO_UNROLL for (Index j = 0; j < k; ++j) *c.at(i, j) = *c.at(i, j) * (is_kept ? down : 0);
    });
    each(is_active, n * k, [&](Index e) {
      T sum{};
      _Pragma("unroll 4") for (Index i = 0; i < n; ++i) sum = plus_dot(sum, *r.at(i, e % n), *c.at(i, e / n));
      *x.at(e % n, e / n) = sum;
    });
  }
};
