// Elimination by several panels, in rounds of B steps with one barrier each. The panel that holds a round's
// columns leads it: on a copy of those alone it finds the pivots and multipliers. Meanwhile the others take
// the steps of the round before, and the leader catches up in the next.
#pragma once
#include "panel.cuh"

// panel.cuh says what a `Method` is.
template <class Method>
struct Rounds {
  using T = typename Method::Entry;
  using Column = typename Method::Column;
  static constexpr int R = Method::R, STEPS = Method::STEPS;
  // Finished columns are skipped this many at a time.
  static constexpr int SEGMENT = 8;

  Method& p;
  // The steps that this panel has taken.
  int taken = 0;

  INLINE void run() {
    NO_UNROLL for (int k = 0; k < STEPS + B; k += B) {
      if (k > 0 && !p.leads(k - B)) {
        each_step(k - B, [&](int b) { p.retire(k - B + b, p.step(k - B + b).row); });
      }
      if (k < STEPS && p.leads(k)) lead(k);
      else catch_up(lesser(k, STEPS));
      __syncthreads();
    }
  }

 private:
  template <class Body>
  static INLINE void each_step(int k, Body body) {
    UNROLL for (int b = 0; b < B; ++b) {
      if (STEPS % B == 0 || b < STEPS % B || k + b < STEPS) body(b);
    }
  }

  // Slot r's is at [r * G]. Three rounds' are in use at a time.
  INLINE T* multipliers(u32 k) const { return p.storage.exchange.multipliers[k % (3 * B)] + p.lane; }

  INLINE void read_multipliers(Column& m, const T* from) const {
    UNROLL for (int r = 0; r < R; ++r) m[r] = from[r * G];
  }

  INLINE void eliminate(Column& column, const Column& m, int row) const {
    const T above = p.entry(column, row);
    UNROLL for (int r = 0; r < R; ++r) column[r] = minus_product(column[r], m[r], above);
  }

  INLINE void lead(int k) {
    const u32 own_round = u32(k) / (B * PANELS);
    Column columns[B];
    branch_on<C / B>(own_round, [&](int round) {
      UNROLL for (int b = 0; b < B; ++b) p.copy_column(columns[b], round * B + b);
    });
    if (k > 0) {
      UNROLL for (int b = 0; b < B; ++b) {
        Column m;
        read_multipliers(m, multipliers(k - B) + b * R * G);
        UNROLL for (int c = 0; c < B; ++c) eliminate(columns[c], m, p.row_in(p.step(k - B + b).row));
      }
    }
    int rows[B] = {};
    each_step(k, [&](int b) {
      const int choice = p.choose(columns[b]);
      rows[b] = p.row_in(choice);
      p.retire(k + b, choice);
      p.finish_column(k + b, choice, p.entry(columns[b], rows[b]), columns[b]);
      UNROLL for (int r = 0; r < R; ++r) multipliers(k)[(b * R + r) * G] = columns[b][r];
      UNROLL for (int c = b + 1; c < B; ++c) eliminate(columns[c], columns[b], rows[b]);
    });
    // The steps that this panel is behind by leave these columns as they are.
    if constexpr (Method::REPLACES) {
      branch_on<C / B>(own_round, [&](int round) {
        UNROLL for (int e = 0; e < B * R; ++e) p.a[e % R][round * B + e / R] = p.replacement(e % R, rows[e / R], T{});
      });
    }
  }

  INLINE void catch_up(int end) {
    if (taken == end || p.is_done_before(C)) return;
    int next = p.step(taken).row;
    NO_UNROLL for (; taken < end; ++taken) {
      const u32 row = p.row_in(next);
      Column m;
      read_multipliers(m, multipliers(taken));
      next = p.step(lesser(taken + 1, end - 1)).row;
      branch_on<R>(row / G, [&](int slot) {
        UNROLL for (int first = 0; first < C; first += SEGMENT) {
          if (first + SEGMENT < C && p.is_done_before(first + SEGMENT)) continue;
          UNROLL for (int j = first; j < lesser(first + SEGMENT, C); ++j) {
            const T above = from_lane<G>(p.a[slot][j], row);
            UNROLL for (int r = 0; r < R; ++r) p.a[r][j] = minus_product(p.a[r][j], m[r], above);
          }
        }
      });
    }
  }
};
