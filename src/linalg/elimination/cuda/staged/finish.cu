// Gives each item its verdict, now that all its blocks have reported, and makes a failed one's `out` NaN.
// For FACTOR it also copies the pivots and the row order to the caller's tensors.
#include "staged.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const Summary summary = *args.mine(args.summary).data;
  const Real result = args.mine(args.outcome).data->norm;
  const bool speaks = args.piece() == 0 && threadIdx.x == 0;
  Info info;
  if constexpr (TASK == INVERT) {
    const InverseVerdict<Real> verdict = args.inverse_verdict(args.item());
    if (speaks && args.real.data) *args.batch.address(args.real.as<Real>(), args.item()) = verdict.rcond;
    info = verdict.info;
    // A doubt stands if confirm.cu has upheld it.
    if (info.solve == INFO_ILL_CONDITIONED) info.solve = args.mine(args.outcome).data->info.solve;
  } else {
    info = with_outcome(summary.info, TASK != FACTOR ? u32(result) : is_finite(result) ? SOLVED : OVERFLOWED);
  }
  if (speaks) publish(info, args.item(), args.batch, args.info, args.reporter);

  const bool kept = TASK == FACTOR ? keeps_factors(info) : !info.failed();
  const i64 thread = i64(args.piece()) * BLOCK + threadIdx.x, threads = args.pieces * BLOCK;
  for (i64 i = thread; TASK == FACTOR && i < args.rows; i += threads) {
    if (i < args.columns)
      *args.mine(args.final_pivots).at(0, i) = kept ? *args.mine(args.pivots).at(0, i) : i + 1;
    if (args.final_order.data)
      *args.mine(args.final_order).at(0, i) = kept ? *args.mine(args.order).at(0, i) : i;
  }
  if (kept) return;
  const auto out = args.mine(args.out);
  for (i64 e = thread; e < args.rows * args.columns; e += threads) {
    const bool down = out.runs_down_columns();
    const i64 length = down ? args.rows : args.columns, outer = e / length, inner = e - outer * length;
    store(down ? out.at(inner, outer) : out.at(outer, inner), not_a_number<Stored>());
  }
}
