// A warp's part of a product whose factors are in shared memory.
//
// Where double precision is quick, every type is multiplied in it, on the matrix units. Single precision then
// keeps its whole range, and is rounded once. The order of a sum does not depend on the sizes.
#pragma once
#include "patch.cuh"
#include "warp.cuh"

#if __CUDA_ARCH__ >= 800
constexpr bool HAS_MATRIX_UNITS = true;
#else
constexpr bool HAS_MATRIX_UNITS = false;
#endif

// c += a b, for a warp's 16 x 8 and 8 x 8 matrices. With g = lane / 4 and t = lane % 4, a lane has
//   a[e] = a(g + 8 (e % 2), t + 4 (e / 2)),  b[e] = b(t + 4 e, g),  c[e] = c(g + 8 (e / 2), 2 t + e % 2).
INLINE void multiply_fragments(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#elif __CUDA_ARCH__ >= 800
  UNROLL for (int e = 0; e < 4; ++e) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[e % 2 * 2]), "+d"(c[e % 2 * 2 + 1])
        : "d"(a[e]), "d"(b[e / 2]));
  }
#endif
}

// ROWS x COLUMNS sums, in fragments that lie over the lanes as above.
template <class T, int ROWS, int COLUMNS, bool IN_DOUBLE>
class Fragments {
  static constexpr int DOWN = ROWS / 16, ACROSS = COLUMNS / 8, PARTS = IS_COMPLEX<T> ? 2 : 1;
  static_assert(ROWS % 16 == 0 && COLUMNS % 8 == 0);
  using Sum = Either<IN_DOUBLE, double, RealOf<T>>;

  const u32 lane = fresh_thread_index() % WARP;
  const int g = lane / 4, t = lane % 4;
  Sum sums[DOWN][ACROSS][PARTS][4] = {};

  // Part 2 is the imaginary part, negated.
  template <int COUNT>
  static INLINE void split(Sum (&parts)[3][COUNT], int e, T x) {
    if constexpr (IS_COMPLEX<T>) {
      parts[0][e] = x.re;
      parts[1][e] = x.im;
      parts[2][e] = -parts[1][e];
    } else {
      parts[0][e] = x;
    }
  }

  // Calls add(sums, a, b) on the real products that make up each fragment.
  template <int COUNT, class A, class B, class Add>
  INLINE void each_product(const A& a, const B (&b)[COUNT], Add add) {
    UNROLL for (int f = 0; f < DOWN * COUNT * PARTS * PARTS; ++f) {
      const int c = f % COUNT, r = f / COUNT % DOWN, term = f / (COUNT * DOWN);
      add(sums[r][c][term % 2], a[r][term / 2], b[c][term % 3]);
    }
  }

 template <int COUNT = COLUMNS, class Self, class Body>
  static INLINE void each_place(Self& self, Body body) {
    UNROLL for (int r = 0; r < DOWN; ++r) {
      UNROLL for (int e = 0; e < COUNT / 2; ++e)
        body(16 * r + self.g + e % 4 / 2 * 8, e / 4 * 8 + 2 * self.t + e % 2, self.sums[r][e / 4], e % 4);
    }
  }

  // These two cannot be lambdas, in which NVRTC 12.1 checks the branch that is not taken.
  static INLINE void put(Sum (&parts)[PARTS][4], int e, T x) {
    if constexpr (IS_COMPLEX<T>) {
      parts[0][e] = x.re;
      parts[1][e] = x.im;
    } else {
      parts[0][e] = x;
    }
  }

  static INLINE T get(const Sum (&parts)[PARTS][4], int e) {
    T sum = from_real<T>(parts[0][e]);
    if constexpr (IS_COMPLEX<T>) sum.im = parts[1][e];
    return sum;
  }

 public:
  // Adds left(i, k) right(k, j), for k under DEPTH and j under COUNT.
  template <int DEPTH, int COUNT = COLUMNS, class Left, class Right>
  INLINE void add(Left left, Right right) {
    if constexpr (HAS_MATRIX_UNITS && IN_DOUBLE) {
      UNROLL for (int k = 0; k < DEPTH; k += 8) {
        Sum a[DOWN][3][4], b[COUNT / 8][3][2];
        UNROLL for (int e = 0; e < 4 * DOWN; ++e)
          split(a[e / 4], e % 4, left(e / 4 * 16 + e % 2 * 8 + g, k + e % 4 / 2 * 4 + t));
        UNROLL for (int e = 0; e < COUNT / 4; ++e)
          split(b[e / 2], e % 2, right(k + e % 2 * 4 + t, e / 2 * 8 + g));
        each_product(a, b, [](auto& c, auto& x, auto& y) { multiply_fragments(c, x, y); });
      }
    } else {
      _Pragma("unroll 4") for (int k = 0; k < DEPTH; ++k) {
        Sum a[DOWN][3][2], b[COUNT / 8][3][2];
        UNROLL for (int e = 0; e < 2 * DOWN; ++e) split(a[e / 2], e % 2, left(8 * e + g, k));
        UNROLL for (int e = 0; e < COUNT / 4; ++e) split(b[e / 2], e % 2, right(k, e / 2 * 8 + 2 * t + e % 2));
        each_product(a, b, [](auto& c, auto& x, auto& y) {
          UNROLL for (int e = 0; e < 4; ++e) c[e] = fma(x[e / 2], y[e % 2], c[e]);
        });
      }
    }
  }

  // Sets each sum to entry(i, j).
  template <class Entry>
  INLINE void start(Entry entry) {
    each_place(*this, [&](int i, int j, auto& parts, int e) { put(parts, e, entry(i, j)); });
  }

  // Calls body(i, j, sum) on this lane's entries, of the first `COUNT` columns.
  template <int COUNT = COLUMNS, class Body>
  INLINE void each(Body body) const {
    each_place<COUNT>(*this, [&](int i, int j, auto& parts, int e) { body(i, j, get(parts, e)); });
  }

  // Drops the first 8 columns, and moves the others to the left.
  INLINE void shift() {
    UNROLL for (int r = 0; r < DOWN; ++r) {
      UNROLL for (int e = 0; e < (ACROSS - 1) * PARTS * 4; ++e) {
        const int c = e / 4 / PARTS, part = e / 4 % PARTS;
        sums[r][c][part][e % 4] = sums[r][c + 1][part][e % 4];
      }
    }
  }
};

template <class T>
INLINE T conj_if(bool conjugates, T x) {
  return conjugates ? conj(x) : x;
}

template <class T>
INLINE T minus(T x, T y) {
  return plus_multiple(x, y, RealOf<T>(-1));
}
