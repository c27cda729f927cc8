// What the fused kernels share. Constants: TASK, an M x N matrix, K right-hand sides at a time, ADJOINT.
#pragma once
#include "lu.cuh"

constexpr int STEPS = lesser(M, N);
constexpr Real WEIGHT = norm_weight<Real>(N);

// Mirrors `Arguments` in mod.rs.
struct Arguments : Operands {
  Reporter reporter;
  i64 columns;

  INLINE void publish(Info verdict, i64 item) const { ::publish(verdict, item, batch, info, reporter); }

  // Factors made for a later solve carry their verdict and norm to it; others are judged at once.
  INLINE void publish_factors(Info verdict, Real a_norm, i64 item) const {
    if (summary.data) *batch.matrix(summary, item).data = {a_norm, verdict, 0};
    else publish(verdict, item);
  }

  INLINE void recall_factors(Info& verdict, Real& a_norm, i64 item) const {
    if (!summary.data) return;
    const Summary known = *batch.matrix(summary, item).data;
    verdict = known.info, a_norm = known.norm;
  }
};
