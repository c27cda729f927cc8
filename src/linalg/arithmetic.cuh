// The arithmetic that orthogonal transformations need, reading the same for real and complex values. Fusing
// is explicit, so that every copy of a loop body rounds alike.
#pragma once
#include "warp.cuh"

template <bool FIRST, class A, class B>
struct Choose {
  using Type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using Type = B;
};
template <bool FIRST, class A, class B>
using Either = typename Choose<FIRST, A, B>::Type;

template <class R>
INLINE Complex<R> operator+(Complex<R> z, Complex<R> w) {
  return {z.re + w.re, z.im + w.im};
}

template <int LANES, class R>
INLINE Complex<R> group_sum(Complex<R> z) {
  return {group_sum<LANES>(z.re), group_sum<LANES>(z.im)};
}

template <class T>
INLINE RealOf<T> real_part(T x) {
  if constexpr (IS_COMPLEX<T>) return x.re;
  else return x;
}

// sum + |x|^2.
template <class T>
INLINE RealOf<T> plus_square(RealOf<T> sum, T x) {
  if constexpr (IS_COMPLEX<T>) return fma(x.im, x.im, fma(x.re, x.re, sum));
  else return fma(x, x, sum);
}

template <class T>
INLINE RealOf<T> square(T x) {
  if constexpr (IS_COMPLEX<T>) return fma(x.im, x.im, x.re * x.re);
  else return x * x;
}

// sum + x y.
template <class T>
INLINE T plus_product(T sum, T x, T y) {
  return minus_product(sum, -x, y);
}

// sum + conj(x) y.
template <class T>
INLINE T plus_dot(T sum, T x, T y) {
  return plus_product(sum, conj(x), y);
}

// The larger of `largest` and the magnitudes of x's parts. NaN beats everything.
template <class T>
INLINE RealOf<T> max_part(RealOf<T> largest, T x) {
  if constexpr (IS_COMPLEX<T>) return max_part(max_part(largest, x.re), x.im);
#if __CUDA_ARCH__ >= 800
  else if constexpr (sizeof(T) == 4) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(largest) : "f"(fabs(x)));
    return largest;
  }
#endif
  else
    return max_or_nan(largest, fabs(x));
}

// x / |x|, for an x that is neither huge nor tiny.
template <class T>
INLINE T phase_of(T x) {
  if constexpr (IS_COMPLEX<T>) return x * (1 / sqrt(square(x)));
  else return copysign(T(1), x);
}

// x^H y.
template <class T, int LENGTH>
INLINE T dot(const T (&x)[LENGTH], const T (&y)[LENGTH]) {
  T sum = conj(x[0]) * y[0];
  UNROLL for (int i = 1; i < LENGTH; ++i) sum = plus_dot(sum, x[i], y[i]);
  return sum;
}

template <class T, int LENGTH>
INLINE RealOf<T> squared_norm(const T (&x)[LENGTH]) {
  RealOf<T> sum = square(x[0]);
  UNROLL for (int i = 1; i < LENGTH; ++i) sum = plus_square(sum, x[i]);
  return sum;
}

template <class T, int LENGTH, class Factor>
INLINE void scale(T (&x)[LENGTH], Factor factor) {
  UNROLL for (int i = 0; i < LENGTH; ++i) x[i] = x[i] * factor;
}

// The place of number j among n, in the ascending order of key(number). Equal ones keep their order.
template <class Key>
INLINE int rank_among(int j, int n, Key key) {
  const auto own = key(j);
  int rank = 0;
  _Pragma("unroll 4") for (int k = 0; k < n; ++k) {
    const auto other = key(k);
    rank += other < own || (other == own && k < j);
  }
  return rank;
}

// 1 / sqrt(x) to an ulp or two, for normal x, with no branch.
INLINE float quick_rsqrt(float x) {
#ifdef __CUDA_ARCH__
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return rsqrt(x);
#endif
}

INLINE double quick_rsqrt(double x) {
#ifdef __CUDA_ARCH__
  double y;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
  const double error = fma(-x * y, y, 1.0);
  return fma(y * error, fma(error, 0.375, 0.5), y);
#else
  return rsqrt(x);
#endif
}

// The same after Newton's step, which removes a bias that would add up over many reflections or rotations.
template <class Real>
INLINE Real inverse_root(Real x) {
  const Real y = quick_rsqrt(x);
  return fma(y * Real(0.5), fma(-x * y, y, Real(1)), y);
}
