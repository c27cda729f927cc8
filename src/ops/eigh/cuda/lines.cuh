// A matrix that a group of threads holds in memory, a column to a line: its way in, and the epilogue.
#pragma once
#include "eigh.cuh"
#include "group.cuh"
#include "signs.cuh"

// A line has room for a whole number of these, and starts on a pack.
constexpr int STRIP = 8;
constexpr int PACK = PACK_BYTES / sizeof(T);

// `Members` is a `Group`. `Index` holds the number of entries.
template <class Members, class Index>
struct Lines {
  Members group;
  T* data;
  Index pitch;
  int n;

  INLINE T* operator[](int j) const { return data + j * pitch; }

  // Fills both triangles, and gives the largest entry. A group that is not `present` only keeps in step.
  INLINE Real load(const Arguments& args, i64 item, bool present) const {
    const auto a = args.batch.matrix(args.a, item);
    Real largest = 0;
    Members::each(present ? n : 0, [&](int j) {
      // Neighbouring threads stay on one row.
      const u32 first = args.is_upper ? 0 : j, rows = args.is_upper ? j + 1 : n - j;
      const Stored* from = a.at(0, j);
    NO_UNROLL for (int start = 0; start < n; start += STRIP) {
        Stored strip[STRIP];
        UNROLL for (int s = 0; s < STRIP; ++s, from += a.row_stride) {
          strip[s] = start + s - first < rows ? load_parts(from) : Stored{};
        }
        UNROLL for (int s = 0; s < STRIP; ++s) {
          const int i = start + s;
          const T entry = args.entry(strip[s], i, j);
          largest = max_part(largest, entry);
          if (i - first >= rows) continue;
          (*this)[i][j] = conj(entry);
          (*this)[j][i] = entry;
        }
      }
    });
    return group.largest(largest);
  }

  // Writes all of an item's results. Line j has the vector of values[j]. `results` and `ranks` are scratch.
  INLINE void conclude(const Arguments& args, i64 item, bool present, Outcome outcome, const Real* values,
                       Real* results, int* ranks) const {
    Real top = 0, extreme = 0;
    bool has_indefinite = false;
    Members::each(n, [&](int j) { top = fmax(top, fabs(values[j])); });
    top = group.largest(top);
    Members::each(n, [&](int j) {
      results[j] = args.result(values[j], top, outcome.scale);
      extreme = max_part(extreme, results[j]);
      has_indefinite |= args.is_indefinite(values[j], top);
      if (TASK != FUNCTION) ranks[j] = rank_among(j, n, [&](int k) { return args.key(values[k]); });
      if (TASK == VECTORS) fix_sign_of(j);
    });
    has_indefinite = TASK == FUNCTION && group.any(has_indefinite);
    const Info verdict = args.verdict(outcome, has_indefinite, group.largest(extreme));
    if (!present) return;

    const bool failed = verdict.failed();
    if constexpr (TASK == FUNCTION) {
      store_function(args.batch.matrix(args.vectors, item), results, failed);
    } else {
      const auto to = args.batch.matrix(args.values, item);
      each_own([&](int j) { *to.at(0, ranks[j]) = failed ? not_a_number<Value>() : narrow<Value>(results[j]); });
      NO_UNROLL for (int is_left = 0; HAS_VECTORS && is_left <= args.is_svd; ++is_left) {
        const auto out = args.batch.matrix(is_left ? args.left : args.vectors, item);
        const auto entry = [&](int i, int j) {
          return failed ? not_a_number<Stored>() : args.vector_entry((*this)[j][i], values[j], is_left);
        };
        // Neighbouring threads write near each other.
        each_own([&](int own) {
          if (out.runs_down_columns()) {
            _Pragma("unroll 4") for (int j = 0; j < n; ++j) store(out.at(own, ranks[j]), entry(own, j));
          } else {
            Stored* to = out.at(0, ranks[own]);
            _Pragma("unroll 8") for (int i = 0; i < n; ++i, to += out.row_stride) store(to, entry(i, own));
          }
        });
      }
    }
    if (Members::thread() == 0) publish(verdict, item, args.batch, args.info, args.reporter);
  }

 private:
  // As `Group::each`, with no wait.
  template <class Body>
  INLINE void each_own(Body body) const {
    NO_UNROLL for (int index = Members::thread(); index < n; index += Members::THREADS) body(index);
  }

  INLINE void fix_sign_of(int j) const {
    T* const vector = (*this)[j];
    // Calls body(a strip, its start), from the end. Whole packs meet no other thread's banks.
    const auto each_strip = [&](auto body) {
      NO_UNROLL for (int start = (n - 1) / STRIP * STRIP; start >= 0; start -= STRIP) {
        T strip[STRIP];
        read_packed<PACK>(strip, vector + start);
        body(strip, start);
      }
    };
    for (int i = n; i % STRIP != 0; ++i) vector[i] = T{};
    Real bar = 0;
    each_strip([&](T(&strip)[STRIP], int) { UNROLL for (int s = 0; s < STRIP; ++s) bar = fmax(bar, square(strip[s])); });
    bar *= Real(LEADING_PART);
    int place = 0;
    each_strip([&](T(&strip)[STRIP], int start) {
      UNROLL for (int s = STRIP - 1; s >= 0; --s) place = square(strip[s]) >= bar ? start + s : place;
    });
    const T phase = conj(phase_of(vector[place]));
    each_strip([&](T(&strip)[STRIP], int start) {
      scale(strip, phase);
      write_packed<PACK>(vector + start, strip);
    });
    vector[place] = from_real<T>(real_part(vector[place]));
  }

  // V diag(weights) V^H. One triangle is computed, so it is exactly Hermitian.
  INLINE void store_function(const Matrix<Stored>& out, const Real* weights, bool failed) const {
    each_own([&](int i) {
      NO_UNROLL for (int start = 0; start <= i; start += STRIP) {
        T sums[STRIP] = {};
        _Pragma("unroll 4") for (int k = 0; k < n; ++k) {
          T strip[STRIP];
          read_packed<PACK>(strip, (*this)[k] + start);
          const T weighted = (*this)[k][i] * weights[k];
          UNROLL for (int s = 0; s < STRIP; ++s) sums[s] = plus_dot(sums[s], strip[s], weighted);
        }
        UNROLL for (int s = 0; s < STRIP; ++s) {
          const int j = start + s;
          const T sum = failed ? not_a_number<T>() : j == i ? from_real<T>(real_part(sums[s])) : sums[s];
          if (j < i) store(out.at(j, i), narrow<Stored>(conj(sum)));
          if (j <= i) store(out.at(i, j), narrow<Stored>(sum));
        }
      }
    });
  }
};
