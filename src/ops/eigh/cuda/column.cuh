// A thread's column of WIDTH entries, in registers. It meets vectors in shared memory CHUNK entries at a
// time, and skips the chunks where those are zero. So no loop over the steps is unrolled, and no register has
// a run-time index. Constants: WIDTH, CHUNK.
#pragma once
#include "lines.cuh"
#include "ql.cuh"

struct Column {
  T at[WIDTH];

  INLINE T get(int k) const {
    T strip[STRIP];
    branch_on<WIDTH / STRIP>(k / STRIP, [&](int fixed) {
    UNROLL for (int s = 0; s < STRIP; ++s) strip[s] = at[fixed * STRIP + s]; });
    // By the bits of k. Comparisons with it would become a run-time index.
    UNROLL for (int half = STRIP / 2; half > 0; half /= 2) {
      UNROLL for (int s = 0; s < half; ++s) {
        const T first = strip[s], second = strip[s + half];
        strip[s] = k & half ? second : first;
      }
    }
    return strip[0];
  }

  // u^H times this, for a u that is zero before entry `from`.
  INLINE T dot(const T* u, int from) const {
    T sums[4] = {};
    each_entry(u, from, [&](int k, T entry) { sums[k % 4] = plus_dot(sums[k % 4], entry, at[k]); });
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  // Takes away u times one factor and w times another, and then gives `dot` with x. All in one pass.
  INLINE T update(const T* u, T of_u, const T* w, T of_w, const T* x, int from) {
    T sums[4] = {};
    each_chunk(from, [&](int start) {
      UNROLL for (int k = start; k < start + CHUNK; k += PACK) {
        T us[PACK], ws[PACK], xs[PACK];
        read_packed<PACK>(us, u + k), read_packed<PACK>(ws, w + k), read_packed<PACK>(xs, x + k);
        UNROLL for (int v = 0; v < PACK; ++v) {
          at[k + v] = minus_product(minus_product(at[k + v], us[v], of_u), ws[v], of_w);
          sums[(k + v) % 4] = plus_dot(sums[(k + v) % 4], xs[v], at[k + v]);
        }
      }
    });
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  // By I - u u^H. Gives the multiple of u that it took.
  INLINE T reflect(const T* u, int from) {
    const T factor = dot(u, from);
#ifdef __CUDA_ARCH__
    // There are no registers to keep u in, so it is read again.
    asm volatile("" ::: "memory");
#endif
    each_entry(u, from, [&](int k, T entry) { at[k] = minus_product(at[k], entry, factor); });
    return factor;
  }

  INLINE void rotate(const PlaneRotation<Real>* rotations, Sweep sweep) {
    UNROLL for (int start = WIDTH - STRIP; start >= 0; start -= STRIP) {
      if (start >= sweep.last || start + STRIP <= sweep.first) continue;
      UNROLL for (int k = lesser(start + STRIP, WIDTH - 1) - 1; k >= start; --k) {
        if (u32(k - sweep.first) < u32(sweep.last - sweep.first)) rotations[k].apply(at[k], at[k + 1]);
      }
    }
  }

 private:
  template <class Body>
  static INLINE void each_chunk(int from, Body body) {
    UNROLL for (int start = 0; start < WIDTH; start += CHUNK) {
      if (start + CHUNK >= WIDTH || start + CHUNK > from) body(start);
    }
  }

  template <class Body>
  static INLINE void each_entry(const T* u, int from, Body body) {
    each_chunk(from, [&](int start) {
      T chunk[CHUNK];
      read_packed<PACK>(chunk, u + start);
      UNROLL for (int k = 0; k < CHUNK; ++k) body(start + k, chunk[k]);
    });
  }
};

// A vector of the tridiagonal matrix, as `twist` takes it. Only one stretch's code is unrolled, which keeps the compile
// short, and the entries move round to meet it.
struct RealColumn {
  Real at[WIDTH];

  template <bool ASCENDS, bool READS, bool WRITES, class Body>
  INLINE void each(Body body) {
    constexpr int STRETCH = WIDTH > 48 && WIDTH % 16 == 0 && sizeof(Real) == 4 ? 16 : 8;
    const auto place = [](int step) { return ASCENDS ? step : WIDTH - 1 - step; };
    NO_UNROLL for (int start = 0; start < WIDTH; start += STRETCH) {
      Real held[STRETCH];
      UNROLL for (int s = 0; s < STRETCH; ++s) body(held[s] = READS ? at[place(s)] : 0, place(start + s));
      UNROLL for (int s = 0; s < WIDTH; ++s) at[place(s)] = s + STRETCH < WIDTH ? at[place(s + STRETCH)] : held[s % STRETCH];
    }
  }
};
