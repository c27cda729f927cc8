// The arithmetic that the product's kernels share. Types: Stored.
#pragma once
#include "arithmetic.cuh"
#include "batch.cuh"

#include "arguments.cuh"

using T = ComputedOf<Stored>;
using Real = RealOf<Stored>;

// An entry of b as it enters the sums. Where a is conjugated the sums are conjugated instead, as
// conj(a) b = conj(a conj(b)).
INLINE T right_factor(const Arguments& args, Stored x) {
  return args.conjugate_a != args.conjugate_b ? conj(widen(x)) : widen(x);
}

// alpha sum + addend.
template <class V>
INLINE V finish(const Arguments& args, V sum, V addend) {
  if constexpr (IS_COMPLEX<V>) {
    if (args.conjugate_a) sum = conj(sum);
    if (args.alpha_imag != 0) return plus_product(addend, sum, V{Real(args.alpha), Real(args.alpha_imag)});
  }
  return plus_multiple(addend, sum, Real(args.alpha));
}

// One item of `add` and `out`, for kernels that write entries straight from their registers.
struct Results {
  Matrix<Stored> add, out;

  INLINE Results(const Arguments& args, u64 item)
      : add(args.batch.matrix(args.add, item)), out(args.batch.matrix(args.out, item)) {}

  INLINE void write(const Arguments& args, i64 i, i64 j, T sum) const {
    if (i >= args.m || j >= args.n) return;
    const T addend = args.add.data ? widen(load(add.at(i, j))) : T{};
    store(out.at(i, j), narrow<Stored>(finish(args, sum, addend)));
  }
};
