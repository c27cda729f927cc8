// One step of Householder's reduction of a Hermitian matrix to a real tridiagonal one, A = Q D T D^H Q^H.
// Q is the product of the reflections I - u u^H, and D is a diagonal of phases.
#pragma once
#include "reflector.cuh"

// For the part (head, x) of a column that lies under the diagonal. The matrix's largest entry is near 1.
template <class T>
struct ReductionStep {
  using Real = RealOf<T>;

  // The entry of T, which is not negative, and the phase that was taken from it.
  Real subdiagonal;
  T phase;
  // u is (lead, x) times `normaliser`. That is zero where x is too small to matter.
  T lead = {};
  Real normaliser = 0;

  // `tail` is the squared norm of x.
  INLINE ReductionStep(T head, Real tail) {
    if (tail > TINY<Real> / EPS<Real>) {
      const Reflector<T> reflector(head, tail);
      subdiagonal = reflector.norm;
      phase = -reflector.phase;
      lead = reflector.lead;
      normaliser = inverse_root(plus_square(tail, lead) * Real(0.5));
    } else {
      phase = diagonal_phase(head);
      subdiagonal = real_part(conj(phase) * head);
    }
  }

  // An entry of u, from the column's.
  INLINE T reflector(T entry, bool is_head) const { return (is_head ? lead : entry) * normaliser; }

  // The next entry of D.
  INLINE T phase_after(T previous) const { return phase_of(previous * phase); }
};
