// Multiplies each chunk's rows of the next level's L by its Q, LANES columns to a block. In a full L, the
// columns that the next level lacks are each chunk's own further columns of Q, and zero elsewhere.
#include "chunk.cuh"

// A reflection's intermediate values can exceed its result's norm, which for the pseudo-inverse is anything.
constexpr Real HEADROOM = 4;

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const u32 panels = (args.outer_columns + LANES - 1) / LANES, number = blockIdx.x / panels;
  const Chunk chunk(args, number);
  const i64 column = i64(blockIdx.x % panels) * LANES + my_column();

  T w[SLOTS], y[SLOTS];
  const Pack<T, PACK>* from = my_reflectors(args, number);
  UNROLL for (int s = 0; s < SLOTS; s += PACK) {
    const Pack<T, PACK> pack = from[s / PACK * BLOCK];
    UNROLL for (int e = 0; e < PACK; ++e) w[s + e] = pack.at[e];
  }
  const Matrix<T> inner = args.part.matrix(args.inner, chunk.item);
  const i64 own = column - args.inner_columns - (chunk.start - chunk.index * N);
  const int unit_row = own >= 0 && own < chunk.rows - N ? N + own : -1;
  UNROLL for (int s = 0; s < SLOTS; ++s) {
    y[s] = from_real<T>(row_of(s) == unit_row ? 1 / HEADROOM : 0);
    if (s < TOP_SLOTS && row_of(s) < N && column < args.inner_columns) {
      y[s] = *inner.at(chunk.index * N + row_of(s), column) * (1 / HEADROOM);
    }
  }
  // A failed matrix arrives as NaN, which the first reflection then spreads over every column.
  if (!is_finite(*inner.at(chunk.index * N, 0))) y[0] = not_a_number<T>();

  NO_UNROLL for (int k = N - 1; k >= 0; --k) {
    Storage::Step& step = storage.steps[k % 2];
    T x[SLOTS];
    broadcast(x, w, k, step);
    start_overlaps(x, y, step);
    const T multiple = overlap_with(my_column(), step);
    UNROLL for (int s = 0; s < SLOTS; ++s) y[s] = minus_product(y[s], multiple, x[s]);
  }

  const Matrix<Outer> outer = args.part.matrix(args.outer, chunk.item);
  if (goes_down(outer)) {
    rearrange<true>(y, storage);
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      const i64 i = down_row(s), j = column - my_column() + down_column(s);
      if (i < chunk.rows && j < args.outer_columns) store(outer.at(chunk.start + i, j), narrow<Outer>(y[s] * HEADROOM));
    }
    return;
  }
  Outer* to = outer.at(chunk.start + my_group(), column);
  const int rows = column < args.outer_columns ? chunk.rows : 0;
  UNROLL for (int s = 0; s < SLOTS; ++s, to += GROUPS * outer.row_stride) {
    if (row_of(s) < rows) store(to, narrow<Outer>(y[s] * HEADROOM));
  }
}
