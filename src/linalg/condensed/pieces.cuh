// Between a strided matrix and one in the workspace, whose columns start on packs. A thread moves a few
// packs.
#pragma once
#include "place.cuh"
#include "state.cuh"

constexpr int PACK = PACK_BYTES / sizeof(T), PIECES = 4;
using Piece = Pack<T, PACK>;

// A block's share of an item. tensors.rs gives each item `blocks` of them.
struct Pieces {
  u32 item;
  u64 first;

  INLINE Pieces(u32 blocks) : item(blockIdx.x / blocks), first(u64(blockIdx.x % blocks) * (PIECES * BLOCK)) {}

  // Calls body(first row, column). Where the tensor lies by rows, a warp takes a few packs from each of
  // several columns, so that both sides move whole sectors.
  template <class S, class Body>
  INLINE void each(const Matrix<S>& tensor, u64 pitch, u64 columns, Body body) const {
    const u64 run = tensor.runs_down_columns() ? pitch / PACK : PIECES;
    NO_UNROLL for (int turn = 0; turn < PIECES; ++turn) {
      const u64 piece = first + turn * BLOCK + threadIdx.x, number = piece / run;
      const u64 top = (number / columns * run + piece % run) * PACK;
      if (top < pitch) body(i64(top), i64(number % columns));
    }
  }
};
