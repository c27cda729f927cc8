// The kernels around cuSOLVER's work, which is all in double precision on column-major workspace.
#pragma once
#include "svd.cuh"

using Wide = Either<IS_COMPLEX<T>, Complex<double>, double>;

#include "arguments.cuh"

constexpr bool BY_GRAM = sizeof(Real) < sizeof(double);
// The entries that one block moves.
constexpr int SHARE = 8 * BLOCK;

template <class To, class From>
INLINE To convert(From x) {
  if constexpr (IS_COMPLEX<To>) return {RealOf<To>(x.re), RealOf<To>(x.im)};
  else return To(x);
}

// This block's item, in a launch that gives each item `entries`, and the first of them that it takes.
struct Share {
  i64 item, start;

  INLINE Share(i64 entries) {
    const u32 blocks = (entries + SHARE - 1) / SHARE;
    item = blockIdx.x / blocks, start = i64(blockIdx.x % blocks) * SHARE;
  }

  // Calls body(row, column), along the rows of a tensor that lies that way in memory. Sizes fit 31 bits.
  template <class Body>
  INLINE void each(u32 rows, u32 columns, i64 row_stride, i64 column_stride, Body body) const {
    const bool by_columns = runs_down_columns(row_stride, column_stride);
    const u32 line = by_columns ? rows : columns, lines = by_columns ? columns : rows;
    const i64 first_line = start / line;
    const u32 skipped = start - first_line * line;
    _Pragma("unroll 4") for (u32 e = skipped + threadIdx.x; e < skipped + SHARE; e += BLOCK) {
      const i64 outer = first_line + e / line, inner = e % line;
      if (outer < lines) body(by_columns ? inner : outer, by_columns ? outer : inner);
    }
  }
};
