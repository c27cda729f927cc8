// Jacobi with P pairs of columns in each lane's registers, so that a rotation needs no reduction across
// lanes. G lanes hold a matrix's columns, and the block's warps share its rows. In the odd-even ordering
// each rotation also exchanges its columns, and one column moves to the neighbouring lane per step.
// Constants: RESIDENT, and frame.cuh's.
#include "frame.cuh"

// A thread has C columns, each of X_ROWS entries of X and then its share of Z.
constexpr int C = 2 * P, X_ROWS = ceil_div(M, W), LENGTH = X_ROWS + (HAS_VECTORS ? ceil_div(N, W) : 0);

struct Columns {
  T at[C][LENGTH];
  // Exact at the start of a sweep, and updated by each rotation.
  Real squares[C];

  INLINE void measure(Storage::Partial& partial) {
    UNROLL for (int c = 0; c < C; ++c) {
      squares[c] = 0;
      UNROLL for (int i = 0; i < X_ROWS; ++i) squares[c] = plus_square(squares[c], at[c][i]);
    }
    sum_over_warps(squares, partial);
  }

  // Rotates and exchanges columns (ODD, ODD + 1) and so on, the last with column 0 unless that `rests`. A
  // matrix that is not `moving` is only exchanged. Gives whether another sweep is needed.
  template <int ODD>
  INLINE bool step(bool moving, bool rests, Storage::Partial& partial) {
    constexpr int PAIRS = ODD && G == 1 ? P - 1 : P, CHAINS = X_ROWS >= 16 && sizeof(T) == sizeof(Real) ? 2 : 1;
    T overlaps[P] = {};
    UNROLL for (int p = 0; p < PAIRS; ++p) {
      T sums[CHAINS] = {};
      UNROLL for (int i = 0; i < X_ROWS; ++i) {
        sums[i % CHAINS] = plus_overlap(sums[i % CHAINS], at[2 * p + ODD][i], at[(2 * p + ODD + 1) % C][i]);
      }
      overlaps[p] = CHAINS > 1 ? sums[0] + sums[CHAINS - 1] : sums[0];
    }
    sum_over_warps(overlaps, partial);
    bool moved = false;
    UNROLL for (int p = 0; p < PAIRS; ++p) {
      const int x = 2 * p + ODD, y = (x + 1) % C;
      const bool idle = y == 0 && rests;
      const Real xx = squares[x], yy = squares[y];
      const bool wanted = moving & !idle & Rotation::is_needed(xx, yy, overlaps[p]);
      const Rotation rotation(xx, yy, overlaps[p], wanted);
      moved |= rotation.is_large;
      squares[x] = idle ? xx : yy + rotation.shift, squares[y] = idle ? yy : xx - rotation.shift;
      const Real across = idle ? 0 : rotation.c;
      const T x_own = idle ? from_real<T>(1) : rotation.s, y_own = idle ? x_own : -conj(rotation.s);
      UNROLL for (int i = 0; i < LENGTH; ++i) {
        const T u = at[x][i], v = at[y][i];
        at[x][i] = plus_product(v * across, x_own, u), at[y][i] = plus_product(u * across, y_own, v);
      }
    }
    return moved;
  }

  INLINE void take_first_from(int lane) {
    if constexpr (G > 1) {
      UNROLL for (int i = 0; i < LENGTH; ++i) at[0][i] = from_lane<WARP>(at[0][i], lane);
      squares[0] = from_lane<WARP>(squares[0], lane);
    }
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  Frame frame{args, storage};
  Tiles& tiles = frame.team.tiles;
  const int warp = frame.warp, seat = frame.lane % G, base = frame.lane - seat;
  frame.load();

  // Rows and columns of zeros pad the registers. Such a column is never rotated.
  Columns columns;
  Real largest = 0;
  UNROLL for (int c = 0; c < C; ++c) {
    const int j = seat * C + c;
    UNROLL for (int r = 0; r < LENGTH; ++r) {
      const int i = (r < X_ROWS ? r : r - X_ROWS) * W + warp;
      if (r >= X_ROWS) columns.at[c][r] = from_real<T>(i == j);
      else columns.at[c][r] = i < frame.rows && j < N ? tiles.left[i][j] : T{};
      if (r < X_ROWS) largest = max_part(largest, columns.at[c][r]);
    }
  }
  frame.find_scale(largest);
  UNROLL for (int e = 0; e < C * X_ROWS; ++e) columns.at[e % C][e / C] = frame.scaling.apply(columns.at[e % C][e / C]);

  const u32 my_lanes = ALL_LANES >> (WARP - G) << base;
  bool moving = frame.present && frame.finite;
  int sweep = 0;
  NO_UNROLL for (;; ++sweep) {
    columns.measure(storage.partials[1]);
    if (!__any_sync(ALL_LANES, moving) || sweep == MAX_SWEEPS) break;
    bool moved = false;
    NO_UNROLL for (int round = 0; round < G * P; ++round) {
      moved |= columns.step<0>(moving, false, storage.partials[0]);
      columns.take_first_from(base + (seat + 1) % G);
      moved |= columns.step<1>(moving, seat == G - 1, storage.partials[1]);
      columns.take_first_from(base + (seat + G - 1) % G);
    }
    moving = __ballot_sync(ALL_LANES, moved) & my_lanes;
    if (W > 1) __syncthreads();
  }

  // Each sweep reverses the columns. Ties go by where a column began, and zeros lose their signs below, so
  // that the sweeps which a matrix sits out for its neighbours leave no trace.
  int origins[C];
  UNROLL for (int c = 0; c < C; ++c) origins[c] = sweep % 2 ? G * C - 1 - (seat * C + c) : seat * C + c;
  frame.sort(columns.squares, origins, [&](int c, int rank, Real left, Real right) {
    UNROLL for (int r = 0; r < LENGTH; ++r) {
      const int i = (r < X_ROWS ? r : r - X_ROWS) * W + warp;
      const T x = columns.at[c][r] + T{};
      if (r < X_ROWS && i < M) tiles.left[i][rank] = x * left;
      if (r >= X_ROWS && i < N) tiles.right[i][rank] = conj(x) * right;
    }
  });
  frame.conclude(!moving);
  frame.store([](const Tiles& tiles, int i, int j) { return IS_PRODUCT ? Team::product(tiles, i, j) : tiles.left[i][j]; });
}
