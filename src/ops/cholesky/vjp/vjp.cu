// The gradient of a Cholesky factor, with a lane for each column. Type: T. Constants: N, LANES.
#include "arithmetic.cuh"
#include "tile.cuh"

#include "arguments.cuh"

using Matrices = Tile<T, BLOCK / LANES, N, N, N>;

struct Storage {
  Matrices factors, g;
};

BATCHLA_KERNEL(SquareArguments, 1) {
  Storage& tiles = shared<Storage>();
  const i64 first = i64(blockIdx.x) * (BLOCK / LANES);
  tiles.factors.start_load(args.batch, args.x, first);
  tiles.g.load(args.batch, args.g, first);

  // A lane with no column follows the last, and writes nothing.
  const bool has_column = threadIdx.x % LANES < N;
  const int own = lesser<int>(threadIdx.x % LANES, N - 1);
  const T* const factor = tiles.factors.matrix(threadIdx.x / LANES);
  T* const matrix = tiles.g.matrix(threadIdx.x / LANES);
  T* const own_row = matrix + own * Matrices::ROW_PITCH;
  const auto in_own_column = [&](int i) -> T& { return matrix[i * Matrices::ROW_PITCH + own]; };
  T column[N] = {}, row[N];
  const auto read_row = [&](int k) {
    read_packed<Matrices::READ_WIDTH>(row, factor + k * Matrices::ROW_PITCH);
  };

  // C, of which each lane finds its column from the diagonal down, and takes the rest from its row.
  UNROLL for (int k = 0; k < N; ++k) {
    const T half = in_own_column(k) * RealOf<T>(0.5);
    read_row(k);
    UNROLL for (int i = 0; i <= k; ++i) column[i] = plus_dot(column[i], row[i], half);
  }
  const RealOf<T> own_reciprocal = reciprocal(real_part(factor[own * (Matrices::ROW_PITCH + 1)]));
  const auto publish = [&] {
    __syncwarp();
    UNROLL for (int i = 0; i < N; ++i) {
      if (has_column) in_own_column(i) = column[i];
    }
    __syncwarp();
  };

  // Y = L^-H C, and then L^-H Y^H, which is Hermitian and so is Y L^-1.
  NO_UNROLL for (int turn = 0; turn < 2; ++turn) {
    publish();
    read_packed<Matrices::READ_WIDTH>(row, own_row);
    UNROLL for (int i = 0; i < N; ++i) {
      column[i] = turn == 1 || i < own ? conj(row[i]) : i == own ? from_real<T>(real_part(column[i])) : column[i];
    }
    UNROLL for (int k = N - 1; k >= 0; --k) {
      read_row(k);
      column[k] = column[k] * from_lane<LANES>(own_reciprocal, k);
      UNROLL for (int i = 0; i < k; ++i) column[i] = minus_product(column[i], conj(row[i]), column[k]);
    }
  }
  publish();
  tiles.g.store(args.batch, args.out, first);
}
