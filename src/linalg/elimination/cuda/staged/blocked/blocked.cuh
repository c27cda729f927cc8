// What the kernels of the blocked factorization share. Type: Stored, which is computed in too.
#pragma once
#include "patch.cuh"
#include "solves.cuh"

#include "arguments.cuh"

struct Arguments : BlockedArguments {
  INLINE i64 item() const { return blockIdx.x / u32(down * across); }
  INLINE Matrix<T> matrix() const { return {matrices + item() * rows * pitch, pitch, 1}; }
  INLINE int* order() const { return orders + item() * rows; }
  INLINE int* pivots() const { return swaps + item() * steps; }
};
