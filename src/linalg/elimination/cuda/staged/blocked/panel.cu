// Factors the panel from row and column `top` to column `right`, in the registers of a block for each matrix.
// A thread has SLOTS rows of WIDTH columns. Constants: those, and RESIDENT.
//
// The loops over rounds of ROUND steps stay rolled. A round stores its columns and moves the others to the
// left. It has no branches but for the pivot row, so one step's update overlaps the next one's search.
#include "blocked.cuh"

constexpr int ROUND = 4, PACK = PACK_BYTES / sizeof(T);

// A claim to be the pivot. The largest size wins, and among equals the first place, as in LAPACK.
struct alignas(2 * sizeof(Real)) Bid {
  Real size;
  u32 tag;
};

struct Storage {
  alignas(PACK_BYTES) T pivot_row[WIDTH];
  Bid bids[WARP];
};

struct Rows {
  const Arguments& args;
  Storage& storage = shared<Storage>();
  const int lane = threadIdx.x % WARP, warp = warp_index();
  const int rows = args.rows - args.top, width = args.right - args.top, warps = ceil_div(rows, SLOTS* WARP);
  const Matrix<T> matrix{args.matrix().data + args.top, args.pitch, 1};
  int* const order = args.order() + args.top;
  int* const pivots = args.pivots() + args.top;
  // Where each row lies, or -1 if it does not exist.
  int homes[SLOTS];
  // The complement of the place that swaps would have taken it to, and 0 once it has been a pivot.
  u32 tags[SLOTS];
  T a[SLOTS][WIDTH] = {};

  INLINE void load() {
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      const int i = (warp * SLOTS + s) * WARP + lane;
      tags[s] = i < rows ? ~i : 0;
      homes[s] = i >= rows ? -1 : args.top > 0 ? order[i] : i;
    }
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      UNROLL for (int j = 0; j < WIDTH; j += PACK) {
        if (homes[s] < 0 || j >= width) continue;
        const auto pack = *reinterpret_cast<const Pack<T, PACK>*>(matrix.at(homes[s], j));
        UNROLL for (int v = 0; v < PACK; ++v) a[s][j + v] = pack.at[v];
      }
    }
  }

  // The tag of the pivot for a column. There is none, 0, once the rows have run out.
  INLINE u32 find_pivot(int column) {
    Real sizes[SLOTS], largest = 0;
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      sizes[s] = tags[s] ? fmax(abs1(a[s][column]), Real(0)) : 0;
      largest = fmax(largest, sizes[s]);
    }
    largest = group_max<WARP>(largest);
    u32 tag = 0;
    UNROLL for (int s = 0; s < SLOTS; ++s) tag = greater(tag, sizes[s] == largest ? tags[s] : 0);
    tag = group_max<WARP>(tag);
    if (lane == 0) storage.bids[warp] = {largest, tag};
    __syncthreads();
    const Bid bid = storage.bids[lesser(lane, warps - 1)];
    return group_max<WARP>(bid.size == group_max<WARP>(bid.size) ? bid.tag : 0);
  }

  // Step k, whose column is `column` of the LIVE that the registers still have.
  template <int LIVE>
  INLINE void take_step(int k, int column) {
    // In the padding, where all is zero, the row at place k wins and nothing changes.
    const u32 winner = find_pivot(column);
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      if (tags[s] == winner && winner) {
        UNROLL for (int j = column / PACK * PACK; j < LIVE; j += PACK) {
          Pack<T, PACK> pack;
          UNROLL for (int v = 0; v < PACK; ++v) pack.at[v] = a[s][j + v];
          *reinterpret_cast<Pack<T, PACK>*>(storage.pivot_row + j) = pack;
        }
        order[k] = homes[s];
      }
      tags[s] = tags[s] == winner ? 0 : tags[s] == ~u32(k) ? winner : tags[s];
    }
    __syncthreads();
    if (threadIdx.x == 0 && k < lesser(rows, width)) pivots[k] = args.top + ~winner + 1;

    T above[LIVE];
    read_packed<PACK>(above, storage.pivot_row);
    const Divisor<T> pivot(above[column]);
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      const T m = pivot.divide(a[s][column]);
      a[s][column] = tags[s] ? m : a[s][column];
      UNROLL for (int j = column + 1; j < LIVE; ++j)
        a[s][j] = tags[s] ? minus_product(a[s][j], m, above[j]) : a[s][j];
    }
  }

  template <int LIVE>
  INLINE void take_rounds(int start, int end) {
    NO_UNROLL for (int first = start; first < end; first += ROUND) {
      UNROLL for (int column = 0; column < ROUND; ++column) take_step<LIVE>(first + column, column);
      UNROLL for (int s = 0; s < SLOTS; ++s) {
        T done[ROUND];
        UNROLL for (int j = 0; j < ROUND; ++j) done[j] = a[s][j];
        if (homes[s] >= 0) write_packed<PACK>(matrix.at(homes[s], first), done);
        UNROLL for (int j = ROUND; j < LIVE; ++j) a[s][j - ROUND] = a[s][j];
      }
    }
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Rows panel{args};
  if (panel.warp >= panel.warps) return;
  panel.load();
  const int half = round_up(greater(panel.width - WIDTH / 2, 0), ROUND);
  panel.take_rounds<WIDTH>(0, half);
  panel.take_rounds<WIDTH / 2>(half, panel.width);
  UNROLL for (int s = 0; s < SLOTS; ++s) {
    if (panel.tags[s]) panel.order[~panel.tags[s]] = panel.homes[s];
  }
}
