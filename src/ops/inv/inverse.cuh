// What the inverse's kernels share.
#pragma once
#include "pivot.cuh"

using T = ComputedOf<Stored>;
using Real = RealOf<Stored>;
using Verdict = InverseVerdict<Real>;

constexpr Real WEIGHT = norm_weight<Real>(N);

// Mirrors `Arguments` in mod.rs.
struct Arguments {
  Batch batch;
  Operand<Stored> a, out;
  Operand<int> info;
  Operand<Real> rcond;
  Reporter reporter;

  INLINE void publish(const Verdict& verdict, i64 item) const {
    if (item >= batch.count) return;
    if (rcond.data) *batch.matrix(rcond, item).data = verdict.rcond;
    ::publish(verdict.info, item, batch, info, reporter);
  }
};
