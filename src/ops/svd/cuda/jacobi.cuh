// One-sided Jacobi: plane rotations make the columns of X orthogonal. Their norms are then S, their
// directions L, and the rotations' product is conj(Z). Constants: M, N, TASK, TRANSPOSED.
#pragma once
#include "rotation.cuh"
#include "svd.cuh"

constexpr bool HAS_VECTORS = TASK != VALUES, IS_PRODUCT = TASK >= PINV;
// The columns of L.
constexpr int WIDTH = TASK == FULL ? M : N;

using Rotation = JacobiRotation<T, M>;
constexpr Real LIFT = Rotation::LIFT, NEGLIGIBLE = Rotation::NEGLIGIBLE;

// `Inner` is the type of X: `Stored`, or T where it is the R of a tall matrix, transposed. The factor or the
// product that then goes on to be multiplied by Q has that type too.
using Left = Either<IS_PRODUCT, Inner, Stored>;
using Right = Inner;

#include "arguments.cuh"

// The way between a matrix's own scale and Jacobi's.
struct Scaling {
  Scale<Real> inner, outer;

  INLINE T apply(T x) const { return x * inner.down * LIFT; }
  INLINE Real value(Real norm) const { return norm * (1 / LIFT) * inner.up * outer.up; }

  // The pseudo-inverse's singular value, given the largest norm.
  INLINE Real reciprocal(Real norm, Real largest, Real rtol) const {
    return norm > rtol * largest ? LIFT / norm * inner.down * outer.down : 0;
  }
};

// What makes a column a unit vector; zero if too little is left of it.
INLINE Real normaliser(Real squared_norm, Real norm) {
  return squared_norm > TINY<Real> / EPS<Real> ? 1 / norm : 0;
}

// The determinant of an orthogonal Q is sign(q11) times that of the orthogonal Q22 - q21 q12 / (q11 +
// sign(q11)). This is that divisor's reciprocal; it is at most 1, so the elimination needs no pivoting.
INLINE Real elimination_factor(Real pivot) { return 1 / (pivot + copysign(Real(1), pivot)); }
