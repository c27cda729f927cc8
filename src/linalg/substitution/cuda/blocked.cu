// Triangles of any order. A block takes one strip of a matrix's columns, through its own share of `work`.
// Policy: ProductLayout. Constants: UNIT, BY_COLUMNS (how the first pass's triangle lies), RESIDENT.
#include "sides.cuh"
#include "sweep.cuh"

using Strip = Sweeps<T, ProductLayout, UNIT, UNIT, BY_COLUMNS>;
constexpr int COLUMNS = Strip::COLUMNS;

// This thread's share of the verdict on a triangle.
INLINE void inspect(Severity& severity, Matrix<Input> a, int n, bool is_lower) {
  const bool down = a.runs_down_columns();
  bool finite = true;
  NO_UNROLL for (int line = threadIdx.x / WARP; line < n; line += BLOCK / WARP) {
    const int from = is_lower == down ? line + UNIT : 0, to = is_lower == down ? n : line + !UNIT;
    _Pragma("unroll 4") for (int e = from + threadIdx.x % WARP; e < to; e += WARP) {
      const T entry = widen(load(down ? a.at(e, line) : a.at(line, e)));
      finite &= is_finite(entry);
      if (e == line && is_zero(entry)) severity.raise({line + 1, 0});
    }
  }
  if (!finite) severity.raise({INFO_NONFINITE, 0});
}

INLINE Severity judge_matrix(const Arguments& args, i64 matrix) {
  Severity severity;
  if (args.summary.data) {
    severity.raise(args.batch.address(args.summary, args.item_of(matrix))->info);
    return severity;
  }
  // Where there are two passes, they read the same entries.
  inspect(severity, args.factors(matrix, args.forward ? args.forward : args.backward), args.n, args.forward);
  return {block_max(severity.value, shared<BlockScratch>())};
}

BATCHLA_KERNEL(Arguments, RESIDENT) {
  const i64 block = args.first_block + blockIdx.x, matrix = args.first + block / args.pieces;
  const i64 left = block % args.pieces * COLUMNS;
  const i64 count = lesser<i64>(args.columns() - left, COLUMNS);
  const i64 pitch = round_up(args.n, PADDED_TO);
  const Strip strip{int(args.n), 0, count, {args.work + blockIdx.x * pitch * COLUMNS, 1, pitch}};
  // Calls body(c, column, b, x) on the warp's columns, where b(i) and x(i) give entries.
  const auto each_column = [&](auto body) {
    NO_UNROLL for (i64 c = strip.first; c < strip.end; ++c) {
      const Column column = args.column(matrix, left + c);
      const Stored* const side = args.start(args.b, column);
      const auto b = [&](int i) { return widen(load(side + i * args.b.row_stride)); };
      body(int(c - strip.first), column, b, [&](int i) -> T& { return *strip.work.at(i, c); });
    }
  };
  const auto each_row = [&](auto body) {
    _Pragma("unroll 4") for (int i = strip.lane; i < strip.n; i += WARP) body(i);
  };
  const auto is_spoiled = [&](auto entry) {
    return strip.in_any_row([&](int i) { return !is_finite(entry(i)); });
  };

  const Severity verdict = judge_matrix(args, matrix);
  if (verdict.failed() || args.right_sides == 0) {
    each_column([&](int, const Column& column, auto, auto) {
      if (strip.lane == 0) args.report(column, verdict, false);
    });
    return;
  }

  int own_shift = 0;  // lane c has that of the warp's column c
  NO_UNROLL for (bool again = true; __syncthreads_or(again);) {
    each_column([&](int c, const Column&, auto b, auto x) {
      const int shift = from_lane<WARP>(own_shift, c);
      each_row([&](int i) { x(i) = shift ? times_power_of_two(b(i), -shift) : b(i); });
    });
    NO_UNROLL for (int turn = 0; turn < 2; ++turn) {
      const int pass = turn == 0 ? args.forward : args.backward;
      const Window<Input> triangle{args.factors(matrix, pass), args.n, args.n};
      if (pass) strip.sweep(triangle, pass & PASS_CONJUGATED, turn == 0, false, [](int) {});
    }
    again = false;
    each_column([&](int c, const Column&, auto b, auto x) {
      if (!is_spoiled(x) || is_spoiled(b) || strip.lane != c || own_shift == RETRIES * SHIFT) return;
      own_shift += SHIFT;
      again = true;
    });
  }
  each_column([&](int c, const Column& column, auto b, auto x) {
    const int shift = from_lane<WARP>(own_shift, c);
    const bool is_lost = shift && !strip.in_any_row([&](int i) { return !is_negligible(x(i)); });
    if (shift) each_row([&](int i) { x(i) = times_power_of_two(x(i), shift); });
    const bool overflowed = is_spoiled([&](int i) { return as_stored(x(i)); }) && !is_spoiled(b);
    Stored* const out = args.start(args.out, column);
    each_row([&](int i) { store(out + i * args.out.row_stride, narrow<Stored>(x(i))); });
    if (strip.lane == 0) args.report(column, verdict, overflowed || is_lost);
  });
}
