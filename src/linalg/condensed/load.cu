// Finds each matrix's largest entry, or with COPIES takes it to the workspace, where that entry is near 1. A
// matrix that is not finite becomes zero.
#include "pieces.cuh"
//
#include "arguments.cuh"

// The matrix's pack that starts at (top, j). Its loads do not wait for each other.
INLINE Piece read(const LoadArguments& args, const Matrix<Stored>& from, i64 top, i64 j) {
  const bool is_hermitian = args.given == LOWER || args.given == UPPER;
  const int rows = greater<i64>(lesser<i64>((args.given == TRIANGULAR ? j + 1 : args.rows) - top, PACK), 0);
  const int diagonal = greater<i64>(lesser<i64>(j - top, PACK), -1);
  const Stored *direct = from.at(top, j), *mirrored = from.at(j, top);
  Piece piece;
  UNROLL for (int v = 0; v < PACK; ++v, direct += from.row_stride, mirrored += from.column_stride) {
    const bool is_mirrored = is_hermitian && (args.given == UPPER) == (v > diagonal);
    const T x = widen(v < rows ? load_parts(is_mirrored ? mirrored : direct) : Stored{});
    piece.at[v] = is_hermitian && v == diagonal ? from_real<T>(real_part(x)) : is_mirrored != bool(args.conjugates) ? conj(x) : x;
  }
  return piece;
}

BATCHLA_KERNEL(LoadArguments, 1) {
  const Pieces pieces(args.blocks);
  const Matrix<Stored> from = args.part.matrix(args.from, pieces.item);
  Real largest = !COPIES ? 0 : args.states ? args.states[pieces.item].largest_entry() : 1;
  pieces.each(from, args.pitch, args.columns, [&](i64 top, i64 j) {
    Piece piece = read(args, from, top, j);
    UNROLL for (int v = 0; v < PACK; ++v) {
      const T x = piece.at[v];
      if (COPIES) piece.at[v] = is_finite(largest) ? x * scale_of(largest).down : T{};
      else largest = max_part(largest, x);
    }
    if (COPIES) *reinterpret_cast<Piece*>(args.to + pieces.item * args.item_pitch + j * args.pitch + top) = piece;
  });
  if constexpr (!COPIES) {
    largest = group_max<WARP>(largest);
    if (threadIdx.x % WARP == 0) atomicMax(&args.states[pieces.item].largest, bit_cast<u64>(fabs(double(largest))));
  }
}
