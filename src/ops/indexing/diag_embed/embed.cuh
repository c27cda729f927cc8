// What the two kernels share. Constants: an element is PARTS words of UNIT bytes, which is its alignment.
#pragma once
#include "memory.cuh"
#include "walk.cuh"

using Unit = Word<UNIT>;
constexpr int SIZE = UNIT * PARTS;

enum { VECTOR, OUT };

// Mirrors `Arguments` in cuda.rs.
struct Arguments {
  Walk<2> batch;
  const char* vector;
  char* out;
  u64 length;  // of a vector
  i64 vector_stride, row_stride, column_stride;
  u64 first_row, first_column;
  IntegerDivisor per_matrix, per_row, per_step, per_vector;  // m n, n, n + 1 and length
};
