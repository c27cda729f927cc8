// Factors the panel from row and column `top` to column `right`, in the registers of a block for each matrix.
// A thread has SLOTS rows of WIDTH columns. Constants: those, and RESIDENT.
//
// The loop over rounds of ROUND steps stays rolled. Each stores its columns and moves the others to the left.
#include "blocked.cuh"

constexpr int ROUND = sizeof(T) == 4 ? 8 : 4, ROUNDS = WIDTH / ROUND, PACK = PACK_BYTES / sizeof(T);
constexpr u32 NOWHERE = ~0u;

struct Storage {
  alignas(PACK_BYTES) T pivot_row[WIDTH];
  Real sizes[WARP];
  u32 places[WARP];
};

// A row's claim to be the pivot. The largest wins, and among equals the first, as in LAPACK.
struct Bid {
  Real size;
  u32 place;

  INLINE Bid best_of_warp() const {
    const Real largest = group_max<WARP>(size);
    return {largest, ~group_max<WARP>(size == largest ? ~place : 0)};
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Storage& storage = shared<Storage>();
  const int lane = threadIdx.x % WARP, warp = warp_index();
  const int top = args.top, rows = args.rows - top, width = args.right - top, steps = lesser(rows, width);
  const int warps = ceil_div(rows, SLOTS * WARP);
  if (warp >= warps) return;
  const Matrix<T> matrix = args.matrix();
  int* const order = args.order() + top;
  int* const pivots = args.pivots() + top;

  // Where each row lies, and where swaps would have taken it. One that does not exist has a negative place.
  int homes[SLOTS], places[SLOTS];
  T a[SLOTS][ROUNDS][ROUND] = {};
  UNROLL for (int s = 0; s < SLOTS; ++s) {
    const int i = (warp * SLOTS + s) * WARP + lane;
    places[s] = i < rows ? i : -1;
    homes[s] = top > 0 && i < rows ? order[i] : i;
  }
  UNROLL for (int s = 0; s < SLOTS; ++s) {
    UNROLL for (int q = 0; q < ROUNDS; ++q) {
      if (places[s] >= 0 && q * ROUND < width) read_packed<PACK>(a[s][q], matrix.at(homes[s], top + q * ROUND));
    }
  }

  NO_UNROLL for (int first = 0; first < width; first += ROUND) {
    const auto is_left = [&](int q) { return q == 0 || first + q * ROUND < width; };
    UNROLL for (int b = 0; b < ROUND; ++b) {
      const int k = first + b;
      if (k >= steps) break;
      Bid bid{0, NOWHERE};
      UNROLL for (int s = 0; s < SLOTS; ++s) {
        const Bid own{fmax(abs1(a[s][0][b]), Real(0)), u32(places[s])};
        const bool wins = (places[s] >= k) & ((own.size > bid.size) | ((own.size == bid.size) & (own.place < bid.place)));
        bid = {wins ? own.size : bid.size, wins ? own.place : bid.place};
      }
      bid = bid.best_of_warp();
      if (lane == 0) {
        storage.sizes[warp] = bid.size;
        storage.places[warp] = bid.place;
      }
      __syncthreads();
      const int bidder = lesser(lane, warps - 1);
      const int winner = Bid{storage.sizes[bidder], storage.places[bidder]}.best_of_warp().place;
      UNROLL for (int s = 0; s < SLOTS; ++s) {
        if (places[s] == winner) {
          UNROLL for (int q = 0; q < ROUNDS; ++q) {
            if (is_left(q)) write_packed<PACK>(storage.pivot_row + q * ROUND, a[s][q]);
          }
        }
        places[s] = places[s] == winner ? k : places[s] == k ? winner : places[s];
      }
      __syncthreads();
      if (threadIdx.x == 0) pivots[k] = top + winner + 1;

      const Divisor<T> pivot(storage.pivot_row[b]);
      UNROLL for (int s = 0; s < SLOTS; ++s) {
        if (places[s] > k) a[s][0][b] = pivot.divide(a[s][0][b]);
      }
      UNROLL for (int q = 0; q < ROUNDS; ++q) {
        if (!is_left(q)) break;
        T above[ROUND];
        read_packed<PACK>(above, storage.pivot_row + q * ROUND);
        UNROLL for (int s = 0; s < SLOTS; ++s) {
          UNROLL for (int j = q == 0 ? b + 1 : 0; j < ROUND; ++j) {
            if (places[s] > k) a[s][q][j] = minus_product(a[s][q][j], a[s][0][b], above[j]);
          }
        }
      }
    }
    UNROLL for (int s = 0; s < SLOTS; ++s) {
      if (places[s] >= 0) write_packed<PACK>(matrix.at(homes[s], top + first), a[s][0]);
      UNROLL for (int j = 0; j < WIDTH - ROUND; ++j) a[s][j / ROUND][j % ROUND] = a[s][j / ROUND + 1][j % ROUND];
    }
  }
  UNROLL for (int s = 0; s < SLOTS; ++s) {
    if (places[s] >= 0) order[places[s]] = homes[s];
  }
}
