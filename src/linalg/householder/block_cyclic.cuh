// Householder QR of a matrix that lies in a group's registers, with both rows and columns dealt to its
// threads. A reflection is H = I - w w^H, so w has a squared norm of 2, or is zero.
#pragma once
#include "group.cuh"
#include "reflector.cuh"

// `Layout` has:
//   ROW_LANES      the neighbouring lanes that share a column. Rows are dealt to them a pack at a time
//   COLUMN_LANES   the sets of those that columns are dealt to, one at a time
//   SLOTS          the entries of one column that a thread holds
// A thread's share of a matrix is an array of `Column`s. Zeros pad it. layout.rs knows the sizes here.
template <class T, class Layout>
struct BlockCyclic {
  using Real = RealOf<T>;
  static constexpr int ROW_LANES = Layout::ROW_LANES, COLUMN_LANES = Layout::COLUMN_LANES,
                       SLOTS = Layout::SLOTS;
  static constexpr int THREADS = ROW_LANES * COLUMN_LANES, MATRICES = BLOCK / THREADS;
  static constexpr int PACK = PACK_BYTES / sizeof(T), ROWS = ROW_LANES * SLOTS;
  using Threads = Group<lesser(THREADS, WARP), ceil_div(THREADS, WARP)>;
  using Column = T[SLOTS];

  // Columns in shared memory. The padding spreads neighbouring columns and matrices over the banks.
  template <int COUNT>
  struct Columns {
    alignas(PACK_BYTES) T at[COUNT | 1][ROWS + PACK];
  };

  // Steps alternate between its two columns, so that one barrier serves each.
  struct Exchange {
    alignas(PACK_BYTES) T at[COLUMN_LANES > 1 ? 2 * ROWS + ROW_LANES * PACK : PACK];
  };

  static constexpr int held(int columns) { return ceil_div(columns, COLUMN_LANES); }

  static INLINE int my_matrix() { return threadIdx.x / THREADS; }
  static INLINE int row_lane() { return threadIdx.x % ROW_LANES; }
  static INLINE int column_lane() { return threadIdx.x % THREADS / ROW_LANES; }
  static constexpr int first_row(int s) { return s / PACK * ROW_LANES * PACK + s % PACK; }
  static INLINE int row_of(int s) { return row_lane() * PACK + first_row(s); }
  static INLINE int column_of(int c) { return c * COLUMN_LANES + column_lane(); }

  // In every thread's column c, the slots before the first are above the diagonal, and those from the second
  // on are below it.
  static constexpr int first_slot(int c) { return c * COLUMN_LANES / (ROW_LANES * PACK) * PACK; }
  static constexpr int first_slot_below(int c) {
    return ceil_div((c + 1) * COLUMN_LANES, ROW_LANES * PACK) * PACK;
  }

  // This thread's rows of a column in memory, from slot `first` on.
  static INLINE void read(Column& x, const T* column, int first = 0) {
    UNROLL for (int s = 0; s < SLOTS; s += PACK) {
      if (s < first) continue;
      const auto pack = *reinterpret_cast<const Pack<T, PACK>*>(column + row_of(0) + first_row(s));
      UNROLL for (int e = 0; e < PACK; ++e) x[s + e] = pack.at[e];
    }
  }

  static INLINE void write(T* column, const Column& x, int first = 0) {
    UNROLL for (int s = 0; s < SLOTS; s += PACK) {
      if (s < first) continue;
      Pack<T, PACK> pack;
      UNROLL for (int e = 0; e < PACK; ++e) pack.at[e] = x[s + e];
      *reinterpret_cast<Pack<T, PACK>*>(column + row_of(0) + first_row(s)) = pack;
    }
  }

  // Takes w (w^H y) from y, if that is `wanted`, and gives the multiple of w. w is zero before slot `first`.
  static INLINE T reflect(Column& y, const Column& w, int first = 0, bool wanted = true) {
    const T dot = column_dot(w, y, first), multiple = wanted ? dot : T{};
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      if (s >= first) y[s] = minus_product(y[s], multiple, w[s]);
    }
    return multiple;
  }

  // Clears the first `steps` columns below the diagonal, and reflects the other columns too. Each of those
  // then has R above the diagonal and its reflector from there down. R's diagonal goes to `diagonal`.
  template <int HELD>
  static INLINE void factor(Column (&a)[HELD], T (&diagonal)[HELD], int steps, Exchange& exchange) {
    UNROLL for (int c = 0; c < HELD; ++c) {
      const int first = first_slot(c);
      diagonal[c] = T{};
      NO_UNROLL for (int owner = 0; owner < lesser(COLUMN_LANES, steps - c * COLUMN_LANES); ++owner) {
        const int k = c * COLUMN_LANES + owner;
        T* const published = exchange.at + k % 2 * ROWS;
        Column w;
        if (THREADS <= WARP || threadIdx.x / WARP == owner * ROW_LANES / WARP) {
          const bool is_mine = column_lane() == owner;
          const T entry = make_reflector(w, a[c], c, k, is_mine);
          if (is_mine) {
            diagonal[c] = entry;
            UNROLL for (int s = 0; s < SLOTS; ++s) {
              if (s >= first) a[c][s] = s >= first_slot_below(c) || row_of(s) >= k ? w[s] : a[c][s];
            }
            if (COLUMN_LANES > 1) write(published, w, first);
          }
        }
        if constexpr (COLUMN_LANES > 1) {
          Threads::synchronize();
          read(w, published, first);
          reflect(a[c], w, first, column_lane() > owner);
        }
        UNROLL for (int later = 0; later < HELD; ++later) {
          if (later > c) reflect(a[later], w, first);
        }
      }
    }
  }

  // After `factor`, the entry of R in slot s of column c.
  static INLINE T upper(const Column& column, T diagonal, int c, int s) {
    if (s < first_slot(c)) return column[s];
    if (s >= first_slot_below(c)) return T{};
    return row_of(s) < column_of(c) ? column[s] : row_of(s) == column_of(c) ? diagonal : T{};
  }

  // After `factor`, the reflector of column c.
  static INLINE void take_reflector(Column& w, const Column& column, int c) {
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      const bool is_above = s < first_slot(c) || (s < first_slot_below(c) && row_of(s) < column_of(c));
      w[s] = is_above ? T{} : column[s];
    }
  }

  // Multiplies a diagonal matrix by the first STEPS reflections. fetch(w, c, k) gives reflector k, which came
  // from some thread's column c. It changes only the rows and columns from k on.
  template <int STEPS, int HELD, class Fetch>
  static INLINE void form_q(Column (&q)[HELD], Fetch fetch) {
    UNROLL for (int c = held(STEPS) - 1; c >= 0; --c) {
      NO_UNROLL for (int k = lesser(STEPS, (c + 1) * COLUMN_LANES) - 1; k >= c * COLUMN_LANES; --k) {
        Column w;
        fetch(w, c, k);
        UNROLL for (int later = 0; later < HELD; ++later) {
          if (later >= c) reflect(q[later], w, first_slot(c));
        }
      }
    }
  }

 private:
  // A column whose squared norm is between this and its reciprocal needs no scaling.
  static constexpr Real SAFE = sizeof(Real) == 4 ? 0x1p-60 : 0x1p-600;

  // x^H y over the slots from `first` on, in every lane of the column.
  static INLINE T column_dot(const Column& x, const Column& y, int first) {
    constexpr int CHAINS = SLOTS > 8 && !IS_COMPLEX<T> ? 2 : 1;
    T sums[CHAINS] = {};
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      if (s >= first) sums[s % CHAINS] = plus_dot(sums[s % CHAINS], x[s], y[s]);
    }
    const T sum = CHAINS > 1 ? sums[0] + sums[CHAINS - 1] : sums[0];
    return group_sum<ROW_LANES>(sum);
  }

  // Sets w to the reflector that clears this thread's column c below row k, and gives what is left in that row.
  // The whole warp takes part, but only the lanes of column k, for which it `is_mine`, get a result.
  static INLINE T make_reflector(Column& w, const Column& column, int c, int k, bool is_mine) {
    const int first = first_slot(c), below = first_slot_below(c);
    T corner{};
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      w[s] = s >= below || (s >= first && row_of(s) > k) ? column[s] : T{};
      if (s >= first && s < below) corner = row_of(s) == k ? column[s] : corner;
    }
    corner = from_lane<ROW_LANES>(corner, k / PACK % ROW_LANES);
    Real tail = real_part(column_dot(w, w, first));

    // Only the reflector is scaled, so columns of any sizes keep their own accuracy.
    Scale<Real> scaling{1, 1};
    const Real squared_norm = plus_square(tail, corner);
    const bool is_extreme = is_mine && !(squared_norm > SAFE && squared_norm < 1 / SAFE);
    if (Threads::any_in_step(is_extreme)) {
      Real largest = max_part(Real(0), corner);
      UNROLL for (int s = 0; s < SLOTS; ++s) largest = max_part(largest, w[s]);
      largest = group_max<ROW_LANES>(largest);
      if (is_extreme) scaling = scale_of(largest);
      scale(w, scaling.down);
      corner = corner * scaling.down;
      tail = real_part(column_dot(w, w, first));
    }

    const Reflector<T> reflector(corner, tail);
    const bool reflects = tail != 0;
    const Real factor = reflects ? inverse_root(plus_square(tail, reflector.lead) * Real(0.5)) : 0;
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      if (s >= first) w[s] = (s < below && row_of(s) == k ? reflector.lead : w[s]) * factor;
    }
    return (reflects ? reflector.phase * -reflector.norm : corner) * scaling.up;
  }
};
