// Elimination with a matrix's rows in registers. The matrix is cut into PANELS panels of C columns, and each
// panel is held by G lanes (a whole warp, where there are several): lane l has rows l, l + G, ... in its R
// slots. Rows never move. Each step writes its update one register to the left, so the pivot column is
// always a[.][0] and the loop over steps stays rolled: small code, quick to compile.
//
// The panel that holds column k leads step k. The others rotate on every step, so a panel's turn comes when
// its columns are back in their first places.
#pragma once
#include "pivot.cuh"

// The leading 24 bits of a magnitude, rounded up so that only zero gives zero, with ones around them.
INLINE u32 leading_bits(float x) { return (bit_cast<u32>(x) + 127) | 0x8000007f; }
INLINE u32 leading_bits(double x) {
  const u64 bits = bit_cast<u64>(x);
  return (u32(bits >> 32) + lesser(u32(bits), 1u) + 127) | 0x8000007f;
}
template <class R>
INLINE u32 leading_bits(Complex<R> z) {
  return leading_bits(abs1(z));
}

template <class T, int ROWS, int COLUMNS, int G, int PANELS, int C>
struct Panel {
  using Real = RealOf<T>;
  static constexpr int R = ceil_div(ROWS, G), THREADS = G * PANELS, MATRICES = BLOCK / THREADS;
  static constexpr int STEPS = lesser(ROWS, COLUMNS);
  static_assert(G * R <= 128, "a pivot key has 7 bits for the row");
  static_assert(PANELS == 1 || (G == WARP && MATRICES == 1));

  struct alignas(lesser<int>(2 * sizeof(T), PACK_BYTES)) Step {
    T pivot;
    int row;
  };

  // Between panels: each step's multipliers (two buffers, so that one barrier a step is enough), and the
  // parts of the row sums.
  union alignas(PACK_BYTES) Exchange {
    T multipliers[2][PANELS > 1 ? R * G : 1];
    Real sums[PANELS][PANELS > 1 ? R * G : 1];
  };

  // cuda/panel.rs knows this struct's size.
  struct Storage {
    alignas(PACK_BYTES) Step steps[STEPS][MATRICES];
    Exchange exchange;
  };

  Storage& storage;
  const int lane = threadIdx.x % G, group = threadIdx.x / G, thread = threadIdx.x % THREADS;
  const int matrix = PANELS > 1 ? 0 : group, panel = PANELS > 1 ? group : 0;
  u32 tags[R];  // the complement of a slot's row, and 0 once that has been a pivot
  T a[R][C];

  INLINE Panel(Storage& storage) : storage(storage) {
    UNROLL for (int r = 0; r < R; ++r) tags[r] = has_row(r) ? ~row_of(r) : 0;
  }

  INLINE int row_of(int r) const { return r * G + lane; }
  INLINE bool has_row(int r) const { return (r + 1) * G <= ROWS || row_of(r) < ROWS; }
  INLINE bool has_column(int j) const { return (PANELS - 1) * C + j < COLUMNS || panel * C + j < COLUMNS; }
  INLINE bool is_live(int r) const { return tags[r] != 0; }
  INLINE bool leads(int k) const { return PANELS == 1 || u32(k - panel * C) < C; }
  INLINE Step& step(int k) const { return storage.steps[k][matrix]; }
  INLINE T& multiplier(int k, int r) const { return storage.exchange.multipliers[k % 2][row_of(r)]; }
  INLINE void synchronize() const { PANELS > 1 ? __syncthreads() : __syncwarp(); }

  // Fills the registers, with zeros past the matrix's edges, and gives each row's weighted sum.
  template <class Tile>
  INLINE void read(Tile& tile, Real (&sums)[R]) {
    using S = typename Tile::Element;
    constexpr int WIDTH = lesser(Tile::READ_WIDTH, pack_width<S>(C));
    constexpr Real WEIGHT = norm_weight<Real>(COLUMNS);
    UNROLL for (int r = 0; r < R; ++r) {
      const S* row = tile.matrix(matrix) + row_of(r) * Tile::ROW_PITCH + panel * C;
      sums[r] = 0;
      UNROLL for (int j = 0; j < C; j += WIDTH) {
        S entries[WIDTH] = {};
        if (has_row(r) && has_column(j)) read_packed<WIDTH>(entries, row + j);
        UNROLL for (int v = 0; v < WIDTH; ++v) {
          a[r][j + v] = widen(entries[v]);
          sums[r] = plus_quick_modulus(sums[r], a[r][j + v], WEIGHT);
        }
      }
      if (is_sound<T>(sums[r]) || !has_row(r)) continue;
      sums[r] = 0;
      NO_UNROLL for (int j = 0; j < C && has_column(j); ++j) sums[r] = plus_modulus(sums[r], widen(row[j]), WEIGHT);
    }
    add_across_panels(sums);
  }

  INLINE void add_across_panels(Real (&sums)[R]) const {
    if constexpr (PANELS > 1) {
      UNROLL for (int r = 0; r < R; ++r) storage.exchange.sums[panel][row_of(r)] = sums[r];
      __syncthreads();
      UNROLL for (int r = 0; r < R; ++r) {
        sums[r] = 0;
        UNROLL for (int p = 0; p < PANELS; ++p) sums[r] += storage.exchange.sums[p][row_of(r)];
      }
      __syncthreads();
    }
  }

  INLINE Real largest(const Real (&sums)[R]) const {
    Real largest = 0;
    UNROLL for (int r = 0; r < R; ++r) largest = max_or_nan(largest, has_row(r) ? sums[r] : 0);
    return group_max<G>(largest);
  }

  // This lane's bid for the pivot: the row packed under the magnitude, so that an integer maximum decides.
  INLINE u32 bid() const {
    u32 key = 0;
    UNROLL for (int r = 0; r < R; ++r) key = greater(key, leading_bits(a[r][0]) & tags[r]);
    return key;
  }

  // A live row whose leading entry is the largest, to within 2^-13.
  INLINE int find_pivot() const { return ~group_max<G>(bid()) & 127; }

  // LAPACK's choice: the largest exactly, and among equals the first by `place`, the order that swapping
  // would have left the rows in. Gives the row plus 256 times its place.
  INLINE int find_exact_pivot(const int (&place)[R]) const {
    Real sizes[R];
    UNROLL for (int r = 0; r < R; ++r) sizes[r] = is_live(r) ? abs1(a[r][0]) : 0;
    const Real best = largest(sizes);
    u32 key = 0;
    UNROLL for (int r = 0; r < R; ++r) {
      if (is_live(r) && !(sizes[r] < best)) key = greater(key, ~u32(place[r] << 8 | row_of(r)));
    }
    return ~group_max<G>(key);
  }

  INLINE void retire(int row) {
    UNROLL for (int r = 0; r < R; ++r) tags[r] = row_of(r) == row ? 0 : tags[r];
  }

  // Entry j of `row`, on every lane.
  INLINE T entry(u32 row, int j) const {
    T column[R];
    UNROLL for (int r = 0; r < R; ++r) column[r] = a[r][j];
    return from_lane<G>(pick(column, row / G), row % G);
  }

  // Calls `body` with a function that gives the entries of `row` in this panel.
  template <class Body>
  INLINE void with_row(u32 row, Body body) {
    if constexpr (G == WARP) with_slot(from_lane<WARP>(row / G, 0), row, body);
    else body([&](int j) { return entry(row, j); });
  }

  // Subtracts m[r] times the pivot row p(.) from each row. Column 0 drops out; column WIDTH - 1 is free.
  template <int WIDTH = C, class PivotRow>
  INLINE void eliminate(const T (&m)[R], PivotRow p) {
    UNROLL for (int j = 1; j < WIDTH; ++j) {
      const T pivot_entry = p(j);
      UNROLL for (int r = 0; r < R; ++r) a[r][j - 1] = minus_product(a[r][j], m[r], pivot_entry);
    }
  }

 private:
  // Where the whole warp agrees on the slot, one branch takes the place of a select for each entry.
  template <int SLOT = 0, class Body>
  INLINE void with_slot(u32 slot, u32 row, Body body) {
    if (SLOT == R - 1 || slot == SLOT) {
      body([&](int j) { return from_lane<G>(a[SLOT][j], row); });
      keep_apart<SLOT>();
    } else if constexpr (SLOT < R - 1) {
      with_slot<SLOT + 1>(slot, row, body);
    }
  }
};
