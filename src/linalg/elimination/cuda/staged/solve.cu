// Solves for a strip of columns with the factors in `a`, by way of the column-major `work`. Strips are
// independent, so one launch can do it all: GATHER `b` (the identity, if it INVERTS), SUBSTITUTE, JUDGE, and
// SCATTER to `out`. The vendor path replaces the second step. With `probes` present, they follow the last
// column of `b`.
//
// With ADJOINT, `a` arrives transposed; CONJUGATE completes that. The inverse solves A^T X^T = I, which keeps
// X A - I small, and has the caller's matrix in `b`. If that is `out`, confirm.cu still needs it, and only a
// later launch, IN_PLACE, scatters.
//
// Policy: ProductLayout. Constants: INVERTS, ADJOINT, BY_COLUMNS (how `a` lies as it arrives), IS_UNMOVED (as
// the flag UNMOVED), RESIDENT.
#include "probe.cuh"
#include "staged.cuh"
#include "sweep.cuh"

struct Strip : Sweeps<T, ProductLayout, !ADJOINT, ADJOINT, BY_COLUMNS> {
  const Arguments& args;
  const int* const order = args.order.data ? args.mine(args.order).data : nullptr;
  Summary& summary = *args.mine(args.summary).data;
  const bool scaled = summary.scaled;
  // Four bits for each of the warp's columns: how often it has been solved again.
  u64 retries = 0;
  static_assert(WARP_COLUMNS <= 16);
  // Whether `storage.sizes` has each column's weighted sum, which is finite if it can be stored.
  bool is_measured = false;

  INLINE Strip(const Arguments& args)
      : Sweeps{int(args.rows), i64(args.piece()) * COLUMNS, args.columns + (args.probes.data ? PROBES : 0),
               args.mine(args.work)},
        args(args) {}

  INLINE int original(int i) const { return order ? order[i] : i; }

  INLINE int retries_of(i64 c) const { return retries >> 4 * (c - first) & 15; }
  INLINE int shift(i64 c) const { return retries_of(c) * SHIFT + first_shift(scaled && !INVERTS); }

  // Calls body(i, c) on this lane's entries of the warp's columns.
  template <class Body>
  INLINE void each_entry(i64 last, Body body) const {
    NO_UNROLL for (i64 c = first; c < lesser(end, last); ++c) {
      _Pragma("unroll 4") for (int i = lane; i < n; i += WARP) body(i, c);
    }
  }

  INLINE void gather() const {
    const auto b = args.mine(args.b);
    const auto probes = args.mine(args.probes);
    each_entry(columns, [&](int i, i64 c) {
      if (INVERTS) *work.at(i, c) = from_real<T>(i == c);
      else if (c < args.columns) *work.at(i, c) = widen(load(b.at(ADJOINT ? i : original(i), c)));
      else *work.at(i, c) = *probes.at(original(i), c - args.columns);
    });
    rescale([&](int i, i64 c) {
      return (scaled && !INVERTS ? args.equilibration()[original(i)].row : 0) - shift(c);
    });
  }

  // Multiplies the caller's columns by 2 to the `exponent(i, c)`, which is zero for nearly every matrix.
  template <class Exponent>
  INLINE void rescale(Exponent exponent) const {
    if (!scaled && !retries) return;
    NO_UNROLL for (i64 c = first; c < lesser(end, args.columns); ++c) {
      NO_UNROLL for (int i = lane; i < n; i += WARP)
        *work.at(i, c) = times_power_of_two(*work.at(i, c), exponent(i, c));
    }
  }

  INLINE void substitute(bool is_from_identity) {
    const Real weight = norm_weight<Real>(n);
    const Window<Input, IS_UNMOVED ? PERMUTED_LINES : STRIDED> factors{args.mine(args.a), n, n, order};
    Real size = 0;
    NO_UNROLL for (int pass = 0; pass < 2; ++pass) {
      // Two lanes measure each column.
      sweep(factors, args.has(CONJUGATE), pass == 0, is_from_identity, [&](int first_column) {
        if (pass == 0) return;
        constexpr int RUN = 4;
        const int c = first_column + lane % SIDES_OF_WARP;
        _Pragma("unroll 2") for (int top = 0; top < ROWS; top += 2 * RUN) {
          T x[RUN];
          storage.tile.read(x, top + lane / SIDES_OF_WARP * RUN, c);
          UNROLL for (int i = 0; i < RUN; ++i) size = plus_result<Stored>(size, x[i], weight);
        }
        const Real other = from_lane<WARP>(size, lane ^ SIDES_OF_WARP);
        if (lane < SIDES_OF_WARP) storage.sizes[c] = size + other;
      });
    }
    is_measured = true;
  }

  // Whether a column needs no closer look.
  INLINE bool is_ordinary(i64 c) const {
    return is_measured && !scaled && shift(c) == 0 && is_finite(storage.sizes[c - left]);
  }

  INLINE bool are_all_ordinary() const {
    const i64 c = first + lane;
    return !__any_sync(ALL_LANES, c < end && !(c < args.columns && is_ordinary(c)));
  }

  INLINE bool has_finite_side(i64 c) const {
    return INVERTS || !in_any_row([&](int i) { return !is_finite(widen(load(args.mine(args.b).at(i, c)))); });
  }

  // Gives whether any of the warp's columns has overflowed and is to be solved again.
  INLINE bool count_retries() {
    if (are_all_ordinary()) return false;
    const u64 before = retries;
    NO_UNROLL for (i64 c = first; c < lesser(end, args.columns); ++c) {
      if (is_ordinary(c)) continue;
      const bool spoiled = in_any_row([&](int i) { return !is_finite(*work.at(i, c)); });
      if (spoiled && shift(c) < RETRIES * SHIFT && has_finite_side(c)) retries += u64(1) << 4 * (c - first);
    }
    return retries != before;
  }

  // Undoes the scaling. Leaves the inverse's norm, or the worst `Outcome` of a solve, in the item's outcome,
  // and what the probes say in the matrix's summary.
  INLINE void judge() const {
    NO_UNROLL for (i64 c = first; c < end && retries; ++c) {
      const bool is_lost = retries_of(c) && !in_any_row([&](int i) { return !is_negligible(*work.at(i, c)); });
      if (is_lost && lane == 0) *work.at(0, c) = not_a_number<T>();
    }
    const Equilibration exponents = args.equilibration();
    rescale([&](int i, i64 c) {
      return shift(c) + (scaled && INVERTS ? exponents[c].column + exponents[original(i)].row : 0);
    });
    const Real weight = norm_weight<Real>(n);
    Real worst = 0;
    const bool is_quick = are_all_ordinary();
    if (INVERTS && is_quick)
      worst = group_max<WARP>(first + lane < end ? storage.sizes[first + lane - left] : Real(0));
    NO_UNROLL for (i64 c = first; c < end && !is_quick; ++c) {
      if (c < args.columns && is_ordinary(c)) {
        if (INVERTS) worst = max_or_nan(worst, storage.sizes[c - left]);
      } else if constexpr (INVERTS) {
        Real sum = 0;
        _Pragma("unroll 4") for (int i = lane; i < n; i += WARP)
          sum = plus_result<Stored>(sum, *work.at(i, c), weight);
        worst = max_or_nan(worst, fabs(group_sum<WARP>(sum)));
      } else if (c < args.columns) {
        if (in_any_row([&](int i) { return !is_representable(*work.at(i, c)); }) && has_finite_side(c))
          worst = OVERFLOWED;
      } else if (in_any_row([&](int i) { return misses(*work.at(i, c), c - args.columns, i); }) &&
                 lane == 0) {
        summary.info.solve = INFO_ILL_CONDITIONED;
      }
    }
    if (lane == 0 && first < args.columns) args.mine(args.outcome).data->raise_norm(worst);
  }

  // A row of the inverse is a column of `work`, in the order of the pivots. A warp reads few rows at a time,
  // which stay in the cache.
  INLINE void write_inverse() const {
    constexpr int HEIGHT = lesser<int>(WARP_COLUMNS, 16 / sizeof(T)), SPAN = 8;
    const int* const places = args.mine(args.places).data;
    const auto out = args.mine(args.out);
    __syncwarp();
    const i64 step = WARP * out.column_stride;
    NO_UNROLL for (int start = lane; start < n; start += SPAN * WARP) {
      u32 own[SPAN];
      UNROLL for (int e = 0; e < SPAN; ++e) own[e] = places[lesser(start + e * WARP, n - 1)];
      const T* from = work.at(0, first);
      Stored* to = out.at(first, start);
      NO_UNROLL for (int rows = end - first; rows > 0; rows -= HEIGHT) {
        T x[HEIGHT][SPAN];
        UNROLL for (int r = 0; r < HEIGHT; ++r) {
          UNROLL for (int e = 0; e < SPAN; ++e) x[r][e] = from[own[e]];
          from += r + 1 < rows ? work.column_stride : 0;
        }
        UNROLL for (int r = 0; r < HEIGHT; ++r, to += out.row_stride) {
          if (r >= rows) break;
          Stored* entry = to;
          UNROLL for (int e = 0; e < SPAN; ++e, entry += step) {
            if (start + e * WARP < n) store(entry, narrow<Stored>(x[r][e]));
          }
        }
      }
    }
  }

  INLINE void scatter() const {
    const auto out = args.mine(args.out);
    __syncwarp();  // x may be b
    each_entry(args.columns, [&](int i, i64 c) {
      store(out.at(ADJOINT ? original(i) : i, c), narrow<Stored>(*work.at(i, c)));
    });
  }
};

BATCHLA_KERNEL(Arguments, RESIDENT) {
  const bool is_in_place = INVERTS && args.mine(args.b).data == args.mine(args.out).data;
  if (args.has(IN_PLACE) && !is_in_place) return;
  Strip strip{args};
  const bool failed = strip.summary.info.failed();
  // The vendor solves for a failed matrix too, so that one is gathered all the same.
  if (failed && !args.has(GATHER)) return;
  NO_UNROLL for (bool is_retry = false;; is_retry = true) {
    const bool is_from_identity = INVERTS && !is_retry && args.has(SUBSTITUTE);
    if (is_retry || (args.has(GATHER) && !is_from_identity)) strip.gather();
    if (failed) return;
    if (is_retry || args.has(SUBSTITUTE)) strip.substitute(is_from_identity);
    if (!args.has(JUDGE) || !__syncthreads_or(strip.count_retries())) break;
  }
  if (args.has(JUDGE)) strip.judge();
  if (!args.has(SCATTER) || is_in_place != args.has(IN_PLACE)) return;
  if constexpr (INVERTS) strip.write_inverse();
  else strip.scatter();
}
