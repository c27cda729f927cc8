// What the launches on one matrix tell each other.
#pragma once
#include "arithmetic.cuh"

using T = ComputedOf<Stored>;
using Real = RealOf<Stored>;

// It starts as zeros.
struct State {
  // The bits of the largest entry as a double. The workspace has the matrix divided by that entry's scale.
  u64 largest;
  // What bisection's values are yet to be multiplied by.
  double unit;
  // Whether the iteration is to take the place of bisection, and whether it ran out of sweeps.
  int iterates;
  short has_not_converged;
  // Whether the results are in place already, so that the matrix is not to be decomposed.
  short is_done;
  // For a real SVD, whether the two factors have determinants of different signs.
  int is_reflected;
  // The operation's verdict.
  int has_failed;

  INLINE Real largest_entry() const { return bit_cast<double>(largest); }
};
static_assert(sizeof(State) == 32, "mod.rs states this size");
