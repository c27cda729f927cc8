// Jacobi with P pairs of columns in each lane's registers, so that a rotation needs no reduction across
// lanes. G lanes hold a matrix's columns, and the block's warps share its rows. In the odd-even ordering
// each rotation also exchanges its columns, and one column moves to the neighbouring lane per step.
// Constants: G, P, RESIDENT, PADDED (X may have fewer than M rows), IN_SHARED (where the tiles lie).
#include "team.cuh"
#include "tile.cuh"

// A thread has C columns, each of X_ROWS entries of X and then its share of Z.
constexpr int C = 2 * P, X_ROWS = ceil_div(M, W), LENGTH = X_ROWS + (HAS_VECTORS ? ceil_div(N, W) : 0);

// plan.rs knows this struct's size.
struct Storage {
  struct alignas(PACK_BYTES) Partial {
    Pack<Real, 2> of[W > 1 ? W : 1][W > 1 ? P : 1][W > 1 ? WARP : 1];
  } partials[2];
  Inner* x[MATRICES];
  Left* left[MATRICES];
  Right* right[MATRICES];
  alignas(PACK_BYTES) Notes notes[MATRICES];
  alignas(PACK_BYTES) unsigned char tiles[IN_SHARED ? MATRICES * sizeof(Tiles) : 1];
};

// Adds up the warps' values, in the same order in each. Successive calls must alternate their `partial`.
template <int COUNT, class V>
INLINE void sum_over_warps(V (&values)[COUNT], Storage::Partial& partial) {
  if constexpr (W > 1) {
    using Packed = Pack<V, pack_width<V>(COUNT)>;
    constexpr int EACH = sizeof(Packed) / sizeof(V), PACKS = COUNT / EACH;
    Packed* mine = reinterpret_cast<Packed*>(partial.of) + threadIdx.x % WARP;
  UNROLL for (int p = 0; p < PACKS; ++p) {
      Packed pack;
      UNROLL for (int e = 0; e < EACH; ++e) pack.at[e] = values[p * EACH + e];
      mine[(threadIdx.x / WARP * PACKS + p) * WARP] = pack;
    }
    __syncthreads();
    UNROLL for (int index = 0; index < W * PACKS; ++index) {
      const Packed pack = mine[index * WARP];
      UNROLL for (int e = 0; e < EACH; ++e) {
        V& sum = values[index % PACKS * EACH + e];
        sum = index < PACKS ? pack.at[e] : sum + pack.at[e];
      }
    }
  }
}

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

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const i64 first = i64(blockIdx.x) * MATRICES;
  const int count = lesser<i64>(args.part.count - first, MATRICES), rows = PADDED ? args.rows : M;
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, seat = lane % G, base = lane - seat;
  const bool present = lane / G < count;
  const int matrix = present ? lane / G : 0;
  Tiles* tiles = IN_SHARED ? reinterpret_cast<Tiles*>(storage.tiles) : reinterpret_cast<Tiles*>(args.tiles) + first;
  const Team team{tiles[matrix], storage.notes[matrix], present ? warp * G + seat : 1 << 20, rows,
                  JOB == FULL ? rows : N};
  Notes& notes = team.notes;
  if (team.member == 0) {
    storage.x[matrix] = args.part.matrix(args.x, first + matrix).data;
    storage.left[matrix] = args.part.matrix(args.left, first + matrix).data;
    storage.right[matrix] = args.part.matrix(args.right, first + matrix).data;
    notes.largest = notes.strong = notes.inversions = 0;
  }
  __syncthreads();
  each_entry<M, N>(args.x, storage.x, count, rows, N,
                   [&](int m, int i, int j, const Inner* from) { fetch(&tiles[m].left[i][j], from); });
  await_copies();

  // Rows and columns of zeros pad the registers. Such a column is never rotated.
  Columns columns;
  Real largest = 0;
  UNROLL for (int c = 0; c < C; ++c) {
    const int j = seat * C + c;
    UNROLL for (int r = 0; r < LENGTH; ++r) {
      const int i = (r < X_ROWS ? r : r - X_ROWS) * W + warp;
      if (r >= X_ROWS) columns.at[c][r] = from_real<T>(i == j);
      else columns.at[c][r] = i < rows && j < N ? team.tiles.left[i][j] : T{};
      if (r < X_ROWS) largest = max_part(largest, columns.at[c][r]);
    }
  }
  if (present) atomicMax(&notes.largest, top_word(largest));
  __syncthreads();
  largest = from_top_word(notes.largest);
  const Real outer = args.scales ? args.scales[first + matrix] : 1;
  const bool finite = is_finite(largest) && is_finite(outer);
  const Scaling scaling{scale_of(largest), scale_of(outer)};
  UNROLL for (int e = 0; e < C * X_ROWS; ++e) columns.at[e % C][e / C] = scaling.apply(columns.at[e % C][e / C]);

  const u32 my_lanes = ALL_LANES >> (WARP - G) << base;
  bool moving = present && finite;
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
  UNROLL for (int c = 0; c < C; ++c) {
    origins[c] = sweep % 2 ? G * C - 1 - (seat * C + c) : seat * C + c;
    if (present && warp == 0 && origins[c] < N) {
      notes.squares[origins[c]] = finite ? columns.squares[c] : 0;
      if (columns.squares[c] > NEGLIGIBLE) atomicAdd(&notes.strong, 1u);
    }
  }
  __syncthreads();
  int ranks[C] = {}, inversions = 0;
  Real top = 0;
  _Pragma("unroll 8") for (int k = 0; k < N; ++k) {
    const Real other = notes.squares[k];
    top = fmax(top, other);
    UNROLL for (int c = 0; c < C; ++c) {
      ranks[c] += other > columns.squares[c] || (other == columns.squares[c] && k < origins[c]);
      inversions += other < columns.squares[c] && k < origins[c] && origins[c] < N;
    }
  }
  if (JOB == ROTATION && present && warp == 0) atomicAdd(&notes.inversions, u32(inversions));
  UNROLL for (int c = 0; c < C; ++c) {
    if (!present || !finite || origins[c] >= N) continue;
    const Real norm = sqrt(columns.squares[c]), inverse = normaliser(columns.squares[c], norm);
    const Real weight = JOB == PINV ? scaling.reciprocal(norm, sqrt(top), args.rtol) : scaling.value(norm);
    if (warp == 0) notes.weights[ranks[c]] = weight;
    UNROLL for (int r = 0; r < (HAS_VECTORS ? LENGTH : 0); ++r) {
      const int i = (r < X_ROWS ? r : r - X_ROWS) * W + warp;
      const T x = columns.at[c][r];
      if (r < X_ROWS && i < M) team.tiles.left[i][ranks[c]] = (x + T{}) * inverse;
      if (r >= X_ROWS && i < N) team.tiles.right[i][ranks[c]] = conj(x + T{}) * (JOB == PINV ? weight : 1);
    }
  }
  __syncthreads();
  if (team.member == 0) {
    Real extreme = 0;
    NO_UNROLL for (int j = 0; j < (JOB == PINV ? N : 1); ++j) extreme = fmax(extreme, notes.weights[j]);
    const Info info = verdict(JOB, finite, !moving, extreme);
    notes.failed = info.failed();
    publish(info, args.part.first + first + matrix, args.part.batch, args.info, args.reporter);
  }
  __syncthreads();

  if constexpr (!IS_PRODUCT) {
    const Matrix<Value> values = args.part.matrix(args.values, first + matrix);
    team.each(N, [&](int j) {
      *values.at(0, j) = notes.failed ? not_a_number<Value>() : narrow<Value>(notes.weights[j]);
    });
  }
  if constexpr (HAS_VECTORS) {
    team.complete(notes.failed ? WIDTH : notes.strong);
    if constexpr (JOB == ROTATION) team.orient();
    if constexpr (!IS_PRODUCT) team.fix_signs();
    const auto spoil = [&](int m, T x) { return storage.notes[m].failed ? not_a_number<T>() : x; };
    each_entry<M, WIDTH>(args.left, storage.left, args.left.data ? count : 0, rows, team.width,
                         [&](int m, int i, int j, Left* to) {
                           const T x = IS_PRODUCT ? Team::product(tiles[m], i, j) : tiles[m].left[i][j];
                           store(to, narrow<Left>(spoil(m, JOB == PINV ? conj(x) : x)));
                         });
    each_entry<N, N>(args.right, storage.right, !IS_PRODUCT && args.right.data ? count : 0, N, N,
                     [&](int m, int i, int j, Right* to) {
                       store(to, narrow<Right>(spoil(m, tiles[m].right[i][j])));
                     });
  }
}
