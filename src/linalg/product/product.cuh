// A block's tile of a product, summed in registers from factors that stream through shared memory.
#pragma once
#include "fragments.cuh"

// How most products take their left factor.
struct ConjugatedIf {
  bool conjugates;

  template <class T>
  INLINE T operator()(T x, i64) const {
    return conj_if(conjugates, x);
  }
};

// `Layout` has:
//   ROWS, COLUMNS   of the tile
//   WARP_ROWS       of a warp's part of it
//   DEPTH, STAGES   the terms that arrive together, and how many such stages shared memory holds
//   IN_DOUBLE       whether the sums are taken in double precision
// The flags say how the factors lie in shared memory, which should be as they lie outside it.
template <class T, class Layout, bool LEFT_BY_COLUMNS, bool RIGHT_BY_COLUMNS>
struct Product {
  static constexpr int ROWS = Layout::ROWS, COLUMNS = Layout::COLUMNS, DEPTH = Layout::DEPTH;
  static constexpr int STAGES = Layout::STAGES, WARP_ROWS = Layout::WARP_ROWS, WARPS_DOWN = ROWS / WARP_ROWS;
  static constexpr int WARP_COLUMNS = COLUMNS / (BLOCK / WARP / WARPS_DOWN);
  static_assert(WARP_ROWS * WARP_COLUMNS * BLOCK == ROWS * COLUMNS * WARP && DEPTH % 8 == 0 && STAGES >= 2);

  // The padding puts a fragment's entries in different banks. mod.rs knows this struct's size.
  struct Stage {
    Patch<T, ROWS, DEPTH, LEFT_BY_COLUMNS, LEFT_BY_COLUMNS ? 32 : 4 * sizeof(T)> left;
    Patch<T, DEPTH, COLUMNS, RIGHT_BY_COLUMNS, RIGHT_BY_COLUMNS ? 4 * sizeof(T) : 32> right;
  };
  using Storage = Stage[STAGES];

  // Room for the tile itself.
  template <bool BY_COLUMNS>
  using Result = Patch<T, ROWS, COLUMNS, BY_COLUMNS, BY_COLUMNS ? 16 : 32>;

  const int warp = warp_index();
  const int warp_top = warp % WARPS_DOWN * WARP_ROWS, warp_left = warp / WARPS_DOWN * WARP_COLUMNS;
  Fragments<T, WARP_ROWS, WARP_COLUMNS, Layout::IN_DOUBLE> sums;

  // Adds the tile at (top, left) of a b, from term `first` to the windows' common edge. An entry x in column
  // k of a counts as taken(x, k). It calls `meanwhile` once the first terms are on their way, and ends in a
  // barrier, by which any copies that the caller has started have arrived too.
  template <class A, class B, class Taken, class Meanwhile>
  INLINE void add(Storage& stages, const A& a, const B& b, i64 top, i64 left, i64 first, Taken taken,
                  Meanwhile meanwhile) {
    const bool is_needed = top + warp_top < a.rows && left + warp_left < b.columns;
    auto of_a = decltype(Stage::left)::template feed<false>(a, top, first);
    auto of_b = decltype(Stage::right)::template feed<true>(b, first, left);
    const int count = (a.columns - first + DEPTH - 1) / DEPTH;
    int filled = 0;
    const auto fetch = [&](int turn) {
      if (turn < count) {
        of_a.start_load(stages[filled].left);
        of_b.start_load(stages[filled].right);
      }
      close_copy_group();
      filled = filled == STAGES - 1 ? 0 : filled + 1;
    };
    NO_UNROLL for (int turn = 0; turn < STAGES - 1; ++turn) fetch(turn);
    meanwhile();
    NO_UNROLL for (int turn = 0; turn < count; ++turn) {
      await_copy_groups<STAGES - 2>();
      fetch(turn + STAGES - 1);
      if (!is_needed) continue;
      Stage& stage = stages[filled];
      const i64 term = first + i64(turn) * DEPTH;
      sums.template add<DEPTH>([&](int i, int k) { return taken(stage.left.at(warp_top + i, k), term + k); },
                               [&](int k, int j) { return stage.right.at(k, warp_left + j); });
    }
    close_copy_group();
    await_copy_groups<0>();
  }

  // Sets each sum to entry(i, j).
  template <class Entry>
  INLINE void start(Entry entry) {
    sums.start([&](int i, int j) { return entry(warp_top + i, warp_left + j); });
  }

  // Calls body(i, j, sum) on this thread's entries of the tile.
  template <class Body>
  INLINE void each(Body body) const {
    sums.each([&](int i, int j, T sum) { body(warp_top + i, warp_left + j, sum); });
  }
};
