// What the pairs kernel does after Jacobi's sweeps: sort the columns, give the verdict and store
// the results. It also fills the tiles before them. Constant: PADDED (X may have fewer than M rows).
#pragma once
#include "partial_sums.cuh"
#include "tile.cuh"
#include "tile_group.cuh"
#include "traverse.cuh"

// tiled.rs knows this struct's size.
struct Storage {
  PartialSums<Real, ColumnLayout::PAIRS> partials[2];
  Inner* x[MATRICES];
  Left* left[MATRICES];
  Right* right[MATRICES];
  alignas(PACK_BYTES) Scratch scratch[MATRICES];
  alignas(PACK_BYTES) unsigned char tiles[IN_SHARED ? MATRICES * sizeof(Tiles) : 1];
};

// The word that holds a value's exponent, and back.
INLINE u32 top_word(float x) { return bit_cast<u32>(x); }
INLINE u32 top_word(double x) { return bit_cast<u64>(x) >> 32; }
INLINE Real from_top_word(u32 word) {
  return sizeof(Real) == 4 ? Real(bit_cast<float>(word)) : Real(bit_cast<double>(u64(word) << 32));
}

template <class S>
INLINE void fetch(T* to, const S* from) {
  if constexpr (IN_SHARED && !IS_HALF<S>) {
    if (is_aligned(from)) return start_copy(to, from);
  }
  *to = widen(load(from));
}

struct Epilogue {
  const JacobiArguments& args;
  Storage& storage;
  const i64 first = i64(blockIdx.x) * MATRICES;
  const int count = lesser<i64>(args.part.count - first, MATRICES), rows = PADDED ? args.rows : M;
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const bool present = lane / LANES < count;
  const int matrix = present ? lane / LANES : 0;
  Tiles* const tiles =
      IN_SHARED ? reinterpret_cast<Tiles*>(storage.tiles) : reinterpret_cast<Tiles*>(args.tiles) + first;
  Scratch& scratch = storage.scratch[matrix];
  const TileGroup group{tiles[matrix], scratch, present ? warp * LANES + lane % LANES : 1 << 20, rows,
                        TASK == FULL ? rows : N};
  bool finite = false;
  Scaling scaling{};

  INLINE double rtol() const { return TASK == PINV ? cut_off(args, first + matrix) : 0; }

  // Copies X to the left tile.
  INLINE void load() const {
    if (group.member == 0) {
      storage.x[matrix] = args.part.matrix(args.x, first + matrix).data;
      storage.left[matrix] = args.part.matrix(args.left, first + matrix).data;
      storage.right[matrix] = args.part.matrix(args.right, first + matrix).data;
      scratch.largest = scratch.strong = scratch.inversions = 0;
    }
    __syncthreads();
    each_entry<M, N>(args.x, storage.x, count, rows, N,
                     [&](int m, int i, int j, const Inner* from) { fetch(&tiles[m].left[i][j], from); });
    await_copies();
  }

  // Sets `finite` and `scaling`, from the largest entry that each thread has seen.
  INLINE void find_scale(Real largest) {
    if (present) atomicMax(&scratch.largest, top_word(largest));
    __syncthreads();
    largest = from_top_word(scratch.largest);
    const Real outer = args.scales ? args.scales[first + matrix] : 1;
    finite = is_finite(largest) && is_finite(outer);
    scaling = {scale_of(largest), scale_of(outer)};
  }

  // Ranks this lane's columns by their squared norms, with ties going by the columns' `origins`, and keeps
  // their weights. For each it calls place(c, rank, the factor for L, the factor for Z).
  template <int COUNT, class Place>
  INLINE void sort(const Real (&squares)[COUNT], const int (&origins)[COUNT], Place place) const {
    UNROLL for (int c = 0; c < COUNT; ++c) {
      if (present && warp == 0 && origins[c] < N) {
        scratch.squares[origins[c]] = finite ? squares[c] : 0;
        if (squares[c] > NEGLIGIBLE) atomicAdd(&scratch.strong, 1u);
      }
    }
    __syncthreads();
    int ranks[COUNT] = {}, inversions = 0;
    Real top = 0;
    _Pragma("unroll (COUNT > 6 ? 2 : 8)") for (int k = 0; k < N; ++k) {
      const Real other = scratch.squares[k];
      top = fmax(top, other);
      UNROLL for (int c = 0; c < COUNT; ++c) {
        ranks[c] += other > squares[c] || (other == squares[c] && k < origins[c]);
        inversions += other < squares[c] && k < origins[c] && origins[c] < N;
      }
    }
    if (TASK == ROTATION && present && warp == 0) atomicAdd(&scratch.inversions, u32(inversions));
    const Real cut = rtol();
    UNROLL for (int c = 0; c < COUNT; ++c) {
      if (!present || !finite || origins[c] >= N) continue;
      const Real norm = sqrt(squares[c]);
      const Real weight = TASK == PINV ? scaling.reciprocal(norm, sqrt(top), cut) : scaling.value(norm);
      if (warp == 0) scratch.weights[ranks[c]] = weight;
      if (HAS_VECTORS) place(c, ranks[c], normaliser(squares[c], norm), TASK == PINV ? weight : 1);
    }
  }

  // Gives the verdict, stores the values, and completes the sorted factors in the tiles.
  INLINE void conclude(bool converged) const {
    __syncthreads();
    if (group.member == 0) {
      Real extreme = 0;
      NO_UNROLL for (int j = 0; j < (TASK == PINV ? N : 1); ++j) extreme = fmax(extreme, scratch.weights[j]);
      const Info info = verdict(TASK, finite, converged, extreme, rtol());
      scratch.failed = info.failed();
      publish(info, args.part.first + first + matrix, args.part.batch, args.info, args.reporter);
    }
    __syncthreads();
    if constexpr (!IS_PRODUCT) {
      const Matrix<Value> values = args.part.matrix(args.values, first + matrix);
      group.each(N, [&](int j) {
        *values.at(0, j) = scratch.failed ? not_a_number<Value>() : narrow<Value>(scratch.weights[j]);
      });
    }
    if constexpr (HAS_VECTORS) group.complete(scratch.failed ? WIDTH : scratch.strong);
    if constexpr (TASK == ROTATION) group.orient();
    if constexpr (HAS_VECTORS && !IS_PRODUCT) group.fix_signs();
  }

  // left_entry(tiles, i, j) is an entry of L, or of the product.
  template <class LeftEntry>
  INLINE void store(LeftEntry left_entry) const {
    if constexpr (HAS_VECTORS) {
      const auto spoil = [&](int m, T x) { return storage.scratch[m].failed ? not_a_number<T>() : x; };
      each_entry<M, WIDTH>(args.left, storage.left, args.left.data ? count : 0, rows, group.width,
                           [&](int m, int i, int j, Left* to) {
                             const T x = left_entry(tiles[m], i, j);
                             ::store(to, narrow<Left>(spoil(m, TASK == PINV ? conj(x) : x)));
                           });
      each_entry<N, N>(args.right, storage.right, !IS_PRODUCT && args.right.data ? count : 0, N, N,
                       [&](int m, int i, int j, Right* to) {
                         ::store(to, narrow<Right>(spoil(m, tiles[m].right[i][j])));
                       });
    }
  }
};
