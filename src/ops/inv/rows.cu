// Rows in registers: Gauss-Jordan with implicit pivoting. A matrix is cut into PANELS panels of C columns,
// and each panel is held by G lanes (a whole warp, where there are several panels).
//
// Step k turns column k into a column of the inverse, in place. Rows stay where they are and the pivot row
// is left unscaled, so at the end the row that was pivot k, divided by that pivot, is row k of the inverse,
// and column k belongs at that row's original index.
//
// Constants: N, G, PANELS, C, SHUFFLE (how the pivot row travels: by shuffle, or through shared memory),
// RESIDENT.
#include "inverse.cuh"
#include "tile.cuh"

constexpr int R = ceil_div(N, G), MATRICES = BLOCK / (G * PANELS);
constexpr Real WEIGHT = norm_weight(N);
static_assert(PANELS == 1 || (G == WARP && MATRICES == 1));

using Rows = Panel<T, G, R, C>;
using Matrices = Tile<Stored, MATRICES, N, N, N>;

struct alignas(2 * sizeof(T) > PACK_BYTES ? PACK_BYTES : 2 * sizeof(T)) Step {
  T pivot;
  int row;
};

// Between panels: each step's multipliers (two buffers, so that one barrier a step is enough), and the
// parts of the row sums.
union alignas(PACK_BYTES) Exchange {
  T multipliers[2][R][G];
  Real sums[PANELS][R][G];
};

struct Storage {
  Matrices tile;
  typename Rows::Buffer pivot_rows[SHUFFLE ? 1 : MATRICES * PANELS];
  Step steps[N][MATRICES];
  unsigned char step_of_row[N][MATRICES];
  Pack<char, PACK_BYTES> exchange[PANELS > 1 ? sizeof(Exchange) / PACK_BYTES : 1];
};

struct Inverter {
  Storage& storage = shared<Storage>();
  Exchange& exchange = *reinterpret_cast<Exchange*>(storage.exchange);
  const int group = threadIdx.x / G, matrix = PANELS > 1 ? 0 : group, panel = PANELS > 1 ? group : 0;
  Rows rows{int(threadIdx.x % G), N};

  INLINE bool has_row(int r) const { return (r + 1) * G <= N || rows.row_of(r) < N; }
  INLINE bool has_column(int j) const { return (PANELS - 1) * C + j < N || panel * C + j < N; }

  // Gives the matrix's norm. Rows and columns past N are zero, and stay so.
  INLINE Real read() {
    constexpr int WIDTH =
        PANELS == 1 ? Matrices::READ_WIDTH : lesser(Matrices::READ_WIDTH, pack_width<Stored>(C));
    Real sums[R];
    UNROLL for (int r = 0; r < R; ++r) {
      const Stored* row = storage.tile.matrix(matrix) + rows.row_of(r) * Matrices::ROW_PITCH + panel * C;
      sums[r] = 0;
      UNROLL for (int j = 0; j < C; j += WIDTH) {
        Stored entries[WIDTH] = {};
        if (has_row(r) && has_column(j)) read_packed<WIDTH>(entries, row + j);
        UNROLL for (int v = 0; v < WIDTH; ++v) {
          rows.a[r][j + v] = widen(entries[v]);
          sums[r] = plus_modulus(sums[r], rows.a[r][j + v], WEIGHT);
        }
      }
    }
    return largest_row_sum(sums);
  }

  INLINE Real largest_row_sum(Real (&sums)[R]) {
    if constexpr (PANELS > 1) {
      UNROLL for (int r = 0; r < R; ++r) exchange.sums[panel][r][rows.lane] = sums[r];
      __syncthreads();
      UNROLL for (int r = 0; r < R; ++r) {
        sums[r] = 0;
        UNROLL for (int p = 0; p < PANELS; ++p) sums[r] += exchange.sums[p][r][rows.lane];
      }
      __syncthreads();
    }
    Real largest = 0;
    UNROLL for (int r = 0; r < R; ++r) largest = max_or_nan(largest, has_row(r) ? sums[r] : 0);
    return group_max<G>(largest);
  }

  // Calls `body` with a function that gives the entries of `row` in this panel.
  template <class Body>
  INLINE void with_row(int row, Body body) {
    if constexpr (SHUFFLE) {
      body([&](int j) { return rows.entry(row, j); });
    } else {
      T entries[C];
      rows.publish(row, storage.pivot_rows[group].at);
      read_packed<Rows::WIDTH>(entries, storage.pivot_rows[group].at);
      body([&](int j) { return entries[j]; });
    }
  }

  // What each row must lose of the pivot row, which itself loses nothing.
  INLINE void find_multipliers(int k, int row, T pivot, T (&m)[R]) {
    const T scale = reciprocal(pivot);
    UNROLL for (int r = 0; r < R; ++r) m[r] = rows.row_of(r) == row ? T{} : rows.a[r][0] * scale;
    if (rows.lane == 0) storage.steps[k][matrix] = {pivot, row};
  }

  INLINE T inverse_entry(int r, int row, T m) const { return rows.row_of(r) == row ? from_real<T>(1) : -m; }

  INLINE void step_alone(int k) {
    const int row = rows.find_pivot();
    rows.retire(row);
    with_row(row, [&](auto pivot_row) {
      T m[R], last[R];
      find_multipliers(k, row, pivot_row(0), m);
      UNROLL for (int r = 0; r < R; ++r) last[r] = inverse_entry(r, row, m[r]);
      rows.eliminate(m, pivot_row, last);
    });
  }

  // The panel that holds column k leads. All panels rotate on every step, so a panel's turn comes when its
  // columns are back in their first places.
  INLINE void step_together(int k) {
    const bool leads = u32(k - panel * C) < C;
    T m[R], last[R];
    if (leads) {
      const int row = rows.find_pivot();
      find_multipliers(k, row, rows.entry(row, 0), m);
      UNROLL for (int r = 0; r < R; ++r) exchange.multipliers[k % 2][r][rows.lane] = m[r];
    }
    __syncthreads();
    const int row = storage.steps[k][0].row;
    UNROLL for (int r = 0; r < R; ++r) m[r] = exchange.multipliers[k % 2][r][rows.lane];
    rows.retire(row);
    with_row(row, [&](auto pivot_row) {
      const T leading = pivot_row(0);
      UNROLL for (int r = 0; r < R; ++r) {
        last[r] = leads ? inverse_entry(r, row, m[r]) : minus_product(rows.a[r][0], m[r], leading);
      }
      rows.eliminate(m, pivot_row, last);
    });
  }

  INLINE void synchronize() const { PANELS > 1 ? __syncthreads() : __syncwarp(); }

  // Scales and unscrambles the inverse into the tile.
  INLINE Verdict finish(Real a_norm) {
    synchronize();
    for (int k = threadIdx.x % (G * PANELS); k < N; k += G * PANELS) {
      storage.step_of_row[storage.steps[k][matrix].row][matrix] = k;
    }
    synchronize();
    Stored* const result = storage.tile.matrix(matrix);
    Breakdown breakdown;
    Stored* result_row[R];
    T scale[R];
    Real sums[R];
    UNROLL for (int r = 0; r < R; ++r) {
      const int k = has_row(r) ? storage.step_of_row[rows.row_of(r)][matrix] : 0;
      const T pivot = storage.steps[k][matrix].pivot;
      breakdown.watch(k, pivot);
      result_row[r] = result + k * Matrices::ROW_PITCH, scale[r] = reciprocal(pivot), sums[r] = 0;
    }
    UNROLL for (int j = 0; j < C; ++j) {
      if (!has_column(j)) continue;
      const int column = storage.steps[panel * C + j][matrix].row;
      UNROLL for (int r = 0; r < R; ++r) {
        const T x = rows.a[r][(j + PANELS * C - N) % C] * scale[r];
        sums[r] = plus_result(sums[r], x, WEIGHT);
        if (has_row(r)) result_row[r][column] = narrow<Stored>(x);
      }
    }
    breakdown.merge_group<G>();
    const Verdict verdict(a_norm, breakdown, largest_row_sum(sums), WEIGHT);
    __syncwarp();
    if (verdict.info.failed()) {
      NO_UNROLL for (int e = threadIdx.x % (G * PANELS); e < Matrices::MATRIX_PITCH; e += G * PANELS) {
        result[e] = not_a_number<Stored>();
      }
    }
    return verdict;
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Inverter inverter;
  const i64 first = i64(blockIdx.x) * MATRICES, item = first + inverter.matrix;
  inverter.storage.tile.load(args.batch, args.a, first);
  const Real a_norm = inverter.read();
  NO_UNROLL for (int k = 0; k < N; ++k) {
    if constexpr (PANELS == 1) inverter.step_alone(k);
    else inverter.step_together(k);
  }
  const Verdict verdict = inverter.finish(a_norm);
  inverter.storage.tile.store(args.batch, args.out, first);
  if (threadIdx.x % (G * PANELS) == 0 && item < args.batch.count) verdict.publish(item, args, args.reporter);
}
