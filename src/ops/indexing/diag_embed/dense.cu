// An output with no gaps. Each block builds an aligned window of it in shared memory and writes that in
// 16-byte pieces, so index arithmetic is spent on the diagonal alone. Constants: PIECES, WRITES,
// IN_FLIGHT, RESIDENT.
#include "embed.cuh"

constexpr int WINDOW = BLOCK * PIECES * PACK_BYTES;

struct Storage {
  Word<PACK_BYTES> pieces[BLOCK * PIECES];
};

// How many of the vectors' entries land before this element of the output.
INLINE u64 entries_before(const Arguments& args, u64 element, u64 start) {
  const u64 within = args.per_matrix.split(element);
  const u64 passed = within > start ? args.per_step.quotient(within - start - 1) + 1 : 0;
  return element * args.length + lesser(passed, args.length);
}

BATCHLA_KERNEL(Arguments, RESIDENT) {
  Storage& window = shared<Storage>();
  char* bytes = reinterpret_cast<char*>(window.pieces);
  const i64 total = args.batch.count * args.per_matrix.value * SIZE;
  const i64 low = i64(blockIdx.x) * WINDOW - i64(reinterpret_cast<u64>(args.out) % PACK_BYTES);
  const u64 start = args.first_row * args.per_row.value + args.first_column;
  const u64 first = entries_before(args, u64(greater<i64>(low, 0)) / SIZE, start);
  const u64 end = entries_before(args, u64(lesser(low + WINDOW, total) + SIZE - 1) / SIZE, start);

  UNROLL for (int k = 0; k < PIECES; ++k) window.pieces[k * BLOCK + threadIdx.x] = {};
  __syncthreads();
  for (u64 base = first + threadIdx.x; base < end; base += BLOCK * IN_FLIGHT) {
    u64 items[IN_FLIGHT], along[IN_FLIGHT];
    int places[IN_FLIGHT];
    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
      items[k] = lesser(base + k * BLOCK, end - 1);
      along[k] = args.per_vector.split(items[k]);
      places[k] = (items[k] * args.per_matrix.value + start + along[k] * args.per_step.value) * SIZE - low;
    }
    i64 offsets[IN_FLIGHT][2];
    args.batch.locate(items, offsets);
    Unit parts[IN_FLIGHT][PARTS];
    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
      const char* entry = args.vector + offsets[k][VECTOR] + i64(along[k]) * args.vector_stride;
      UNROLL for (int p = 0; p < PARTS; ++p) parts[k][p] = read<Unit, KEPT>(entry + p * UNIT);
    }
    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
      UNROLL for (int p = 0; p < PARTS; ++p) {
        const u32 place = places[k] + p * UNIT;
        if (base + k * BLOCK < end && place < WINDOW) write(bytes + place, parts[k][p]);
      }
    }
  }
  __syncthreads();

  if (low >= 0 && low + WINDOW <= total) {
    UNROLL for (int k = 0; k < PIECES; ++k) {
      const int piece = k * BLOCK + threadIdx.x;
      write<WRITES>(args.out + low + piece * PACK_BYTES, window.pieces[piece]);
    }
    return;
  }
  for (int place = threadIdx.x * UNIT; place < WINDOW && low + place < total; place += BLOCK * UNIT) {
    if (low + place >= 0) write(args.out + low + place, read<Unit>(bytes + place));
  }
}
