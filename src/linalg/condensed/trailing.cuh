// What the two reductions share. A step reads and writes each trailing column once, in the registers of a
// group of lanes. With IS_RESIDENT, one block copies the trailing matrix to shared memory and takes all the
// steps that remain. Otherwise a launch takes one step, and several blocks share a matrix, so that none has
// to wait for another. Policy: ColumnLayout, with the LANES of a group and the SLOTS of each. Constants:
// RESIDENT, and RESIDENT_PITCH, between the columns in shared memory, or else 0.
#pragma once
#include "reduction.cuh"
#include "state.cuh"
#include "tile.cuh"
//
#include "arguments.cuh"

constexpr int LANES = ColumnLayout::LANES, SLOTS = ColumnLayout::SLOTS, PACK = PACK_BYTES / sizeof(T);
constexpr int ROWS = LANES * SLOTS, PACKS = SLOTS / PACK, GROUPS = BLOCK / LANES;
constexpr bool IS_RESIDENT = RESIDENT_PITCH > 0;
using Piece = Pack<T, PACK>;

// A vector in shared memory, which has the rows from the launch's origin on.
struct alignas(PACK_BYTES) List {
  T at[ROWS];
};

// A lane's rows of a column in one step. They are dealt a pack at a time, from the pack that has the step's
// own row.
struct Slice {
  // Of this lane's first pack. No lane has more than `live` packs before the end, and that is a constant.
  int first, end, live;

  INLINE int row(int p) const { return first + p * LANES * PACK; }
  INLINE Piece read(const T* column, int p) const {
    return row(p) < end ? *reinterpret_cast<const Piece*>(column + row(p)) : Piece{};
  }
  INLINE void write(T* column, int p, Piece piece) const {
    if (row(p) < end) *reinterpret_cast<Piece*>(column + row(p)) = piece;
  }

  template <class Body>
  INLINE void each_pack(Body body) const {
    UNROLL for (int p = 0; p < PACKS; ++p) {
      if (p < live) body(p);
    }
  }
};

// A slice of a vector that every column meets. It stays in shared memory if the registers are too few.
struct Common {
  static constexpr bool IS_HELD = SLOTS * sizeof(T) <= 128;

  const T* memory;
  Piece held[IS_HELD ? PACKS : 1];

  INLINE Common(const Slice& slice, const T* vector) : memory(vector) {
    if (IS_HELD) slice.each_pack([&](int p) { held[IS_HELD ? p : 0] = slice.read(vector, p); });
  }

  INLINE Piece get(const Slice& slice, int p) const { return IS_HELD ? held[IS_HELD ? p : 0] : slice.read(memory, p); }
};

struct Trailing {
  const ReductionArguments& args;
  const int n = args.n, pitch = args.pitch, origin = args.first_step / PACK * PACK;
  const int block = blockIdx.x % u32(args.blocks);
  // Every other launch goes through the items backwards, and so starts on what the cache still has.
  const i64 item = args.first + (args.first_step % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x) / u32(args.blocks);
  // Column j starts as number j + 1 of these, and reflector k ends as number k.
  T* const lines = args.matrix + item * (n + 1) * pitch;
  T* resident;

  // `room` follows the kernel's storage. `await_copies` must follow.
  INLINE Trailing(const ReductionArguments& arguments, void* room) : args(arguments), resident(static_cast<T*>(room)) {
    if constexpr (IS_RESIDENT) {
      const u32 packs = (pitch - origin) / PACK;
      _Pragma("unroll 4") for (u32 e = threadIdx.x; e < packs * (n - args.first_step); e += BLOCK) {
        const int j = args.first_step + e / packs, i = origin + e % packs * PACK;
        start_copy(reinterpret_cast<Piece*>(column(j) + i), reinterpret_cast<const Piece*>(lines + (j + 1) * pitch + i));
      }
    }
  }

  INLINE int end_step() const { return IS_RESIDENT ? n : args.first_step + 1; }
  INLINE T* column(int j) const {
    return IS_RESIDENT ? resident + ((j - args.first_step) * RESIDENT_PITCH - origin) : lines + (j + 1) * pitch;
  }
  // Column k, in step k. A launch of one step reads it along with the lists, into `room`.
  INLINE const T* own_column(int k, const T* room) const { return IS_RESIDENT ? column(k) : room; }
  INLINE void fetch_column(T* room) const {
    if (!IS_RESIDENT) each_row(args.first_step, [&](int i) { start_copy(room + i, column(args.first_step) + i); });
  }
  INLINE T* rows(List& list) const { return list.at - origin; }

  // In the workspace: list `index` of those that step k takes from the step before.
  INLINE T* passed(int k, int index) const {
    return args.passed + ((item * 2 + k % 2) * (args.most_blocks + 1) + index) * pitch;
  }

  // Calls body(row) from the pack of row k to the end, with a thread for each.
  template <class Body>
  INLINE void each_row(int k, Body body) const {
    NO_UNROLL for (int i = k / PACK * PACK + threadIdx.x; i < pitch; i += BLOCK) body(i);
  }

  // The sum of term(row) over some rows. Every warp sums for itself, which saves barriers.
  template <class Term>
  static INLINE Real sum(int first, int end, Term term) {
    Real total = 0;
    _Pragma("unroll 4") for (int i = first + threadIdx.x % WARP; i < end; i += WARP) total += term(i);
    return group_sum<WARP>(total);
  }

  // The step that clears x after row `head`.
  static INLINE ReductionStep<T> step_of(const T* x, int head, int end) {
    return {head < end ? x[head] : T{}, sum(head + 1, end, [&](int i) { return square(x[i]); })};
  }

  // Writes that step's reflector to `list` from the pack of row k on, and whole to line k of the workspace.
  INLINE void publish(int k, const ReductionStep<T>& step, const T* x, int head, T* list) const {
    NO_UNROLL for (int i = threadIdx.x; i < pitch; i += BLOCK) {
      const T u = i >= head ? step.reflector(x[i], i == head) : T{};
      if (i >= k / PACK * PACK) list[i] = u;
      if (block == 0) lines[k * pitch + i] = u;
    }
  }

  // Calls body(slice) in a branch for the height that is left, so that finished rows cost nothing.
  template <class Body>
  INLINE void with_slice(int k, Body body) const {
    constexpr int HEIGHTS = lesser(PACKS, IS_RESIDENT ? 4 : 2), STEP = ceil_div(PACKS, HEIGHTS);
    const int top = k / PACK * PACK;
    branch_on<HEIGHTS>((pitch - top - 1) / (STEP * LANES * PACK), [&](int height) {
      body(Slice{top + int(threadIdx.x % LANES) * PACK, pitch, (height + 1) * STEP});
    });
  }

  // Calls body(j, slice) for this group's columns after k. A group past the last one keeps in step with no rows.
  template <class Body>
  INLINE void each_column(int k, const Slice& slice, Body body) const {
    constexpr int IN_WARP = WARP / LANES;
    NO_UNROLL for (int left = k + 1 + block * GROUPS + warp_index() * IN_WARP; left < n; left += args.blocks * GROUPS) {
      const int j = left + threadIdx.x % WARP / LANES;
      body(lesser(j, n - 1), Slice{slice.first, j < n ? pitch : 0, slice.live});
    }
  }

  // The sum over a group of what its lanes have summed by the place in a pack.
  static INLINE T total(Piece sums) {
    UNROLL for (int v = 1; v < PACK; ++v) sums.at[0] = sums.at[0] + sums.at[v];
    return group_sum<LANES>(sums.at[0]);
  }
};
