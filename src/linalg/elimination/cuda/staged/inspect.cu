// Reads what the factors in `a` and their pivots say: the row order and its inverse, if `order` and `places`
// are present, and in an item's first block the verdict. GIVEN: they are the caller's. ROUNDED: the caller
// will get them, as `Stored`. With `out` present it also gives the determinant.
#include "determinant.cuh"
#include "staged.cuh"

BATCHLA_KERNEL(Arguments, 1) {
  const int steps = lesser(args.rows, args.columns);
  const auto pivots = args.mine(args.pivots);
  const auto is_bad = [&](int k) { return is_bad_pivot(*pivots.at(0, k), k, args.rows); };
  const i64 place = i64(args.piece()) * BLOCK + threadIdx.x;
  if (args.order.data && place < args.rows) {
    int& row = *args.mine(args.order).at(0, place);
    if (!args.has(UNMOVED))
      row = row_at(place, steps, [&](int k) { return is_bad(k) ? k : *pivots.at(0, k) - 1; });
    if (args.places.data) *args.mine(args.places).at(0, row) = place;
  }
  if (args.piece() != 0 || threadIdx.x >= WARP) return;

  const auto lu = args.mine(args.a);
  const int* const homes = args.homes();
  Breakdown breakdown;
  Determinant product;
  bool bad_pivot = false;
  Real largest_pivot = 0;
  Summary& summary = *args.mine(args.summary).data;
  const bool scaled = summary.scaled;
  constexpr int TOGETHER = 4;
  NO_UNROLL for (int first = threadIdx.x; first < steps; first += TOGETHER * WARP) {
    // All the loads start before the first use.
    T entries[TOGETHER];
    int rows[TOGETHER];
    UNROLL for (int e = 0; e < TOGETHER; ++e) {
      const int k = lesser(first + e * WARP, steps - 1);
      entries[e] = widen(load_parts(lu.at(homes ? homes[k] : k, k)));
      rows[e] = *pivots.at(0, k);
    }
    NO_UNROLL for (int e = 0, k = first; e < TOGETHER && k < steps; ++e, k += WARP) {
      const T pivot = pick(entries, e);
      const int row = pick(rows, e);
      const bool is_bad = is_bad_pivot(row, k, args.rows);
      breakdown.watch(k, args.has(ROUNDED) ? as_stored(pivot) : pivot);
      largest_pivot = fmax(largest_pivot, abs1(pivot));
      if (scaled) product.unscale(args.equilibration()[k]);
      bad_pivot |= is_bad;
      // NaN from an overflow can upset the vendor's pivot search.
      if (is_bad && !args.has(GIVEN)) *pivots.at(0, k) = k + 1;
      product.multiply(is_bad || row == k + 1 ? pivot : -pivot);
    }
  }
  breakdown.merge_group<WARP>();
  product.merge_group<WARP>();
  bad_pivot = __any_sync(ALL_LANES, bad_pivot);
  largest_pivot = group_max<WARP>(largest_pivot);
  if (threadIdx.x != 0) return;

  if (args.has(GIVEN)) {
    summary.info = judge_given_factors(is_finite(summary.norm), bad_pivot, breakdown);
  } else {
    summary.info = with_outcome(judge_factors(summary.norm, breakdown), bad_pivot ? OVERFLOWED : SOLVED);
  }
  const Real norm = summary.scaled ? ldexp(Real(2), summary.scaled_norm_exponent) : Real(summary.norm);
  summary.growth = pivot_growth(largest_pivot, norm, norm_weight<Real>(args.columns));
  if (args.out.data) product.write(summary.info, args, args.item());
}
