// Finds what the sign rule does to each vector, with LANES lanes for each.
#include "pieces.cuh"
#include "signs.cuh"
//
#include "arguments.cuh"

BATCHLA_KERNEL(StoreArguments, 1) {
  const i64 count = args.part.count * args.columns, index = (i64(blockIdx.x) * BLOCK + threadIdx.x) / LANES;
  const T* const vector = args.from + lesser(index, count - 1) * args.pitch;
  // Calls body(squared magnitude, row). The rows after the last are zero.
  const auto each_entry = [&](auto body) {
    _Pragma("unroll 2") for (i64 top = threadIdx.x % LANES * PACK; top < args.pitch; top += LANES * PACK) {
      const Piece piece = *reinterpret_cast<const Piece*>(vector + top);
  UNROLL for (int v = 0; v < PACK; ++v) body(square(piece.at[v]), top + v);
    }
  };
  Real bar = 0;
  each_entry([&](Real size, i64) { bar = fmax(bar, size); });
  bar = group_max<LANES>(bar) * Real(LEADING_PART);
  i64 first = -1;
  each_entry([&](Real size, i64 i) { first = first < 0 && size >= bar ? i : first; });
  const i64 place = args.pitch - greater<u64>(group_max<LANES>(u64(first < 0 ? 0 : args.pitch - first)), 1);
  if (index >= count || threadIdx.x % LANES > 0) return;
  args.places[index] = place;
  args.phases[index] = phase_of(args.conjugates ? conj(vector[place]) : vector[place]);
}
