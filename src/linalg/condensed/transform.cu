// The back-transformation: vectors of the condensed matrix, in registers, pass through one side's reflectors.
// Policy: CyclicLayout. Constants: IS_BIDIAGONAL, the vectors HELD by a thread, the reflectors in a BATCH,
// RESIDENT.
//
// The first launch takes the vectors from bisection, and projects them as twist.cuh says. The second takes
// those of the matrices that have been through the iteration instead.
#include "block_cyclic.cuh"
#include "state.cuh"
#include "tile.cuh"
#include "twist.cuh"
//
#include "arguments.cuh"

using Cyclic = BlockCyclic<T, CyclicLayout>;
constexpr int SLOTS = Cyclic::SLOTS, PACK = Cyclic::PACK, ROWS = Cyclic::ROWS,
              WIDTH = HELD * Cyclic::COLUMN_LANES;
using Piece = Pack<T, PACK>;

// plan.rs knows this struct's size.
struct Storage {
  alignas(PACK_BYTES) T batch[BATCH][ROWS + PACK];
  BlockScratch scratch;
};

struct Slab {
  const TransformArguments& args;
  Storage& storage = shared<Storage>();
  const int side = args.first_side + blockIdx.x % u32(args.sides);
  const Side& own_side = side ? args.right : args.left;
  const u32 slab = blockIdx.x / u32(args.sides);
  const int n = args.n, slabs = ceil_div(own_side.width, WIDTH), left = slab % slabs * WIDTH;
  const i64 item = slab / slabs;
  const Real* const z = args.z + item * args.order * args.z_pitch;

  INLINE int column_of(int c) const { return left + Cyclic::column_of(c); }

  // Entry i of bisection's vector j, before it is normalised.
  INLINE const Real& bisected(int i, int j) const {
    return z[(IS_BIDIAGONAL ? args.order - 2 * n + 2 * i + 1 - side : i) * args.z_pitch + j];
  }
  INLINE Real normaliser(int j) const { return args.normalisers[(item * 2 + side) * n + j]; }

  // Beyond n, the vectors continue as the identity.
  INLINE void read(Cyclic::Column& y, int j) const {
    const int own = lesser(j, n - 1);
    const Real* const from =
        args.has_iterated ? z + (side * n + args.sources[item * n + own]) * n : &bisected(0, own);
    const int stride = args.has_iterated ? 1 : (IS_BIDIAGONAL ? 2 : 1) * args.z_pitch, rows = j < n ? n : 0;
    const Real factor = args.has_iterated ? 1 : normaliser(own);
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      const int i = Cyclic::row_of(s);
      y[s] = from_real<T>(i < rows ? from[i * stride] * factor : i == j);
    }
  }

  // The first vector that vector j may overlap with.
  INLINE int first_close(int j) const {
    if (sizeof(Real) == 8) return 0;
    const double *const shifts = args.shifts + item * n, close = CLOSE * (IS_BIDIAGONAL ? shifts[j] : 1);
    int first = j;
    while (first > 0 && fabs(shifts[j] - shifts[first - 1]) < close) --first;
    return first;
  }

  // Gives whether that was enough.
  INLINE bool project(Cyclic::Column (&y)[HELD]) const {
    // The block takes the vectors that any of its own need, counted back from n.
    u32 depth = 0, end = 0;
    for (int j = left + threadIdx.x; j < lesser(left + WIDTH, n); j += BLOCK) {
      if (const int first = first_close(j); first < j) depth = greater<u32>(depth, n - first), end = j;
    }
    if (!__syncthreads_or(end)) return true;
    depth = block_max(depth, storage.scratch), end = block_max(end, storage.scratch);
    Real overlaps[HELD] = {};
    NO_UNROLL for (int start = n - depth; start < end; start += BATCH) {
      const int own = start + threadIdx.x % BATCH;
      const Real factor = own < end ? normaliser(own) : 0;
      _Pragma("unroll 4") for (int i = threadIdx.x / BATCH; i < ROWS; i += BLOCK / BATCH) {
        storage.batch[threadIdx.x % BATCH][i] = from_real<T>(i < n && own < end ? bisected(i, own) * factor : 0);
      }
      __syncthreads();
      NO_UNROLL for (int k = 0; k < lesser<int>(BATCH, end - start); ++k) {
        Cyclic::Column w;
        Cyclic::read(w, storage.batch[k]);
        UNROLL for (int c = 0; c < HELD; ++c) {
          overlaps[c] = plus_square(overlaps[c], Cyclic::reflect(y[c], w, 0, start + k < column_of(c) && column_of(c) < n));
        }
      }
      __syncthreads();
    }
    bool is_enough = true;
    UNROLL for (int c = 0; c < HELD; ++c) is_enough &= can_be_projected(overlaps[c]);
    return is_enough;
  }

  // Reflector k is zero before row k, so each quarter of them has a loop that leaves out more slots.
  INLINE void reflect(Cyclic::Column (&y)[HELD]) const {
    constexpr int PACKS = SLOTS / PACK, PHASES = lesser(PACKS, 4), STEP = PACKS / PHASES * PACK;
    const T* const reflectors = own_side.reflectors + item * own_side.lines * own_side.pitch;
    NO_UNROLL for (int end = own_side.steps; end > 0;) {
      const int start = (end - 1) / BATCH * BATCH;
      _Pragma("unroll 4") for (u32 e = threadIdx.x; e < (end - start) * (ROWS / PACK); e += BLOCK) {
        const int k = e / (ROWS / PACK), i = e % (ROWS / PACK) * PACK;
        Piece* const to = reinterpret_cast<Piece*>(storage.batch[k] + i);
        if (i < own_side.pitch) start_copy(to, reinterpret_cast<const Piece*>(reflectors + (start + k) * own_side.pitch + i));
        else *to = {};
      }
      await_copies();
      branch_on<PHASES>(start / (STEP * Cyclic::ROW_LANES), [&](int phase) {
        NO_UNROLL for (int k = end - start - 1; k >= 0; --k) {
          Cyclic::Column w;
          Cyclic::read(w, storage.batch[k], phase * STEP);
          UNROLL for (int c = 0; c < HELD; ++c) Cyclic::reflect(y[c], w, phase * STEP);
        }
      });
      __syncthreads();
      end = start;
    }
  }
};

BATCHLA_KERNEL(TransformArguments, RESIDENT) {
  const Slab slab{args};
  const Side& side = slab.own_side;
  // In the first launch, another block may set this at any time.
  volatile int& iterates = args.states[slab.item].iterates;
  if (bool(__syncthreads_or(iterates)) != bool(args.has_iterated) || args.states[slab.item].is_done) return;

  Cyclic::Column y[HELD];
  UNROLL for (int c = 0; c < HELD; ++c) slab.read(y[c], slab.column_of(c));
  if (!args.has_iterated && !slab.project(y)) iterates = true;
  UNROLL for (int s = 0; s < SLOTS; ++s) {
    const T phase = Cyclic::row_of(s) < args.n ? side.phases[slab.item * args.n + Cyclic::row_of(s)] : from_real<T>(1);
    UNROLL for (int c = 0; c < HELD; ++c) y[c][s] = phase * real_part(y[c][s]);
  }
  slab.reflect(y);
  UNROLL for (int c = 0; c < HELD; ++c) {
    T* const to = side.vectors + (slab.item * side.width + slab.column_of(c)) * side.pitch;
    UNROLL for (int s = 0; s < SLOTS; s += PACK) {
      Piece piece;
      UNROLL for (int v = 0; v < PACK; ++v) piece.at[v] = y[c][s + v];
      if (slab.column_of(c) < side.width && Cyclic::row_of(s) < side.pitch) *reinterpret_cast<Piece*>(to + Cyclic::row_of(s)) = piece;
    }
  }
}
