// Takes vectors from the workspace to a tensor. Those that lead are divided by their phases under the sign
// rule, and those that follow are multiplied by them.
#include "pieces.cuh"
//
#include "arguments.cuh"

BATCHLA_KERNEL(StoreArguments, 1) {
  const Pieces pieces(args.blocks);
  const i64 item = pieces.item;
  const Matrix<Stored> to = args.part.matrix(args.to, item);
  const bool failed = args.states[item].has_failed;
  pieces.each(to, args.pitch, args.columns, [&](i64 top, i64 j) {
    const i64 own = item * args.columns + j, lead = item * args.leading_columns + j;
    const Piece piece = *reinterpret_cast<const Piece*>(args.from + own * args.pitch + top);
    T factor = j < args.leading_columns ? args.phases[lead] : from_real<T>(1);
    factor = args.leads ? conj(factor) : args.weights ? factor * args.weights[own] : factor;
    const i64 place = IS_COMPLEX<T> && args.leads ? args.places[lead] : -1;
    Stored* there = to.at(top, args.ranks ? args.ranks[own] : j);
  UNROLL for (int v = 0; v < PACK; ++v, there += to.row_stride) {
      // Adding zero erases the sign of a zero.
      const T x = (args.conjugates ? conj(piece.at[v]) : piece.at[v]) * factor + T{};
      if (top + v >= args.rows) break;
      store(there, failed ? not_a_number<Stored>() : narrow<Stored>(top + v == place ? from_real<T>(real_part(x)) : x));
    }
  });
}
