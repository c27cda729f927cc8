// Newton and Schulz's iteration for the polar factor, X <- X (3 I - X^H X) / 2, with X scaled before each
// step.
#pragma once
#include "place.cuh"
#include "state.cuh"

// newton_schulz.rs knows this struct's size.
struct Progress {
  // The square of the scale.
  double scale;
  // The steps that the matrix takes, as far as is known.
  int steps;
  int has_converged;
};

#include "arguments.cuh"

// After the first step, the Gram matrix is kept less the identity, so that a step adds only a small
// correction.
struct Item {
  const NewtonSchulzArguments& args;
  i64 index;

  INLINE Matrix<T> matrix(const Place<T>& place) const { return args.part.matrix(place, index); }
  INLINE Progress& progress() const { return args.progress[index]; }
  INLINE Real shift() const { return args.step > 0; }
  INLINE bool needs_gram() const {
    return args.step == 0 || (progress().steps == args.step && !progress().has_converged);
  }
};
