// Two-sided Jacobi on a Hermitian matrix within one thread, in the round-robin ordering. A round's rotations
// do not depend on each other, so their latencies overlap.
#pragma once
#include "cyclic.cuh"

// Its largest entry is near 1.
template <class T, int ORDER>
struct HermitianJacobi {
  using Real = RealOf<T>;

  // An entry is left alone once it is negligible beside its two diagonal entries, or under this in square.
  static constexpr Real NEGLIGIBLE = (EPS<Real> * 0x1p-16) * (EPS<Real> * 0x1p-16);

  Real diagonal[ORDER];
  // [row][column], of which only the part under the diagonal is used.
  T lower[ORDER][ORDER];
  // [column][row].
  T vectors[ORDER][ORDER];

  // Leaves the eigenvalues in `diagonal`, and gives whether that converged.
  template <bool ACCUMULATES>
  INLINE bool diagonalise(bool moving) {
    UNROLL for (int e = 0; e < ORDER * ORDER; ++e) {
      vectors[e / ORDER][e % ORDER] = from_real<T>(e / ORDER == e % ORDER);
    }
    NO_UNROLL for (int sweep = 0; moving && (moving = has_work()) && sweep < MAX_SWEEPS; ++sweep) {
      _Pragma("unroll (ORDER <= 5 ? ROUNDS : 1)") for (int round = 0; round < ROUNDS; ++round) {
        UNROLL for (int p = ORDER % 2; p <= ROUNDS / 2; ++p) {
          const int q = p == 0 ? ORDER - 1 : ROUNDS - p;
          // With few pairs there is little to overlap, and skipping gains more.
          if (const bool is_wanted = is_needed(p, q); ORDER > 5 || is_wanted) annihilate<ACCUMULATES>(p, q, is_wanted);
        }
        move_round<ACCUMULATES>();
      }
    }
    return !moving;
  }

 private:
  // This many rows move round, and an even order's last one stays.
  static constexpr int ROUNDS = (ORDER - 1) | 1;

  INLINE bool is_needed(int p, int q) const {
    return square(lower[q][p]) > fma(fabs(diagonal[p] * diagonal[q]), EPS<Real> * EPS<Real> / 4, NEGLIGIBLE);
  }

  INLINE bool has_work() const {
    bool found = false;
    UNROLL for (int q = 1; q < ORDER; ++q) {
      UNROLL for (int p = 0; p < q; ++p) found |= is_needed(p, q);
    }
    return found;
  }

  template <bool ACCUMULATES>
  INLINE void move_round() {
    const HermitianJacobi before = *this;
    const auto source = [](int i) { return i < ROUNDS ? (i + 1) % ROUNDS : i; };
    UNROLL for (int i = 0; i < ORDER; ++i) {
      diagonal[i] = before.diagonal[source(i)];
      UNROLL for (int j = 0; j < ORDER; ++j) {
        if (j < i) lower[i][j] = before.get(source(i), source(j));
        if (ACCUMULATES) vectors[i][j] = before.vectors[source(i)][j];
      }
    }
  }

  INLINE T get(int i, int j) const { return i > j ? lower[i][j] : conj(lower[j][i]); }

  INLINE void set(int i, int j, T entry) {
    if (i > j) lower[i][j] = entry;
    else lower[j][i] = conj(entry);
  }

  template <bool ACCUMULATES>
  INLINE void annihilate(int p, int q, bool is_wanted) {
    const JacobiRotation<T, ORDER> rotation(diagonal[p], diagonal[q], get(p, q), is_wanted);
    // In this form an error in the angle does not reach the eigenvalues.
    const Real coupled = 2 * rotation.c * real_part(conj(rotation.s) * get(p, q));
    const Real shift = fma(-square(rotation.s), diagonal[q] - diagonal[p], coupled);
    diagonal[p] -= shift;
    diagonal[q] += shift;
    lower[q][p] = is_wanted ? T{} : lower[q][p];
    UNROLL for (int k = 0; k < ORDER; ++k) {
      if (k == p || k == q) continue;
      T x[] = {get(k, p)}, y[] = {get(k, q)};
      rotate(x, y, rotation.c, rotation.s);
      set(k, p, x[0]);
      set(k, q, y[0]);
    }
    if (ACCUMULATES) rotate(vectors[p], vectors[q], rotation.c, rotation.s);
  }
};
