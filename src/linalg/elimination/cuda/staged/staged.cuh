// What the staged kernels share. Sizes are arguments, so each is compiled once for a dtype.
#pragma once
#include "lu.cuh"

constexpr int WARPS = BLOCK / WARP;

struct Arguments : StagedArguments {
  INLINE i64 item() const { return first + blockIdx.x / u32(pieces); }
  INLINE int piece() const { return blockIdx.x % u32(pieces); }
  INLINE bool has(int flag) const { return flags & flag; }

  template <class S>
  INLINE Matrix<S> mine(const Operand<S>& operand) const {
    return batch.matrix(operand, item());
  }

  // Where the factors' rows lie, or null if each is in its place.
  INLINE const int* homes() const { return has(UNMOVED) ? mine(order).data : nullptr; }

  INLINE Equilibration equilibration() const { return {mine(exponents).data, 1}; }

  // Once the inverse has been measured.
  INLINE InverseVerdict<Real> inverse_verdict(i64 item) const {
    const Summary& matrix = *batch.address(summary, item);
    const Real weight = norm_weight<Real>(rows);
    if (rows == 0) return {matrix.info, weight, weight, weight, 0};
    return {matrix.info, Real(matrix.norm), Real(batch.address(outcome, item)->norm), weight, matrix.growth};
  }
};
