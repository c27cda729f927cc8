// An output with any strides, an element at a time. Constants: PIECES.
#include "embed.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const Pieces<2, PIECES> elements(args.batch, args.per_matrix, blockIdx.x);
  UNROLL for (int k = 0; k < PIECES; ++k) {
    if (!elements.present[k]) break;
    u64 row = elements.columns[k];
    const u64 column = args.per_row.split(row), along = row - args.first_row;
    const bool set = along < args.length && along == column - args.first_column;
    const char* entry = args.vector + elements.offsets[k][VECTOR] + i64(along) * args.vector_stride;
    char* out =
        args.out + elements.offsets[k][OUT] + i64(row) * args.row_stride + i64(column) * args.column_stride;
    UNROLL for (int p = 0; p < PARTS; ++p) {
      write(out + p * UNIT, set ? read<Unit, KEPT>(entry + p * UNIT) : Unit{});
    }
  }
}
