// One eigenvalue of a tridiagonal matrix for each thread. The threads first sample a grid together. Each then
// halves its interval until that holds no other value, and goes on by rational interpolation, with Brent's
// safeguards.
#pragma once
#include "sturm.cuh"

// `Matrix` is a `Tridiagonal`. `grid` has a sample for each of POINTS threads.
template <class Matrix, int POINTS>
struct Bisection {
  using Real = typename Matrix::Coupling;

  Matrix matrix;
  Sample* grid;
  // The values are n, and none has a larger magnitude than `bound`, but for the shake.
  int n;
  double bound;

  // A barrier must follow.
  INLINE void sample(int thread) const { grid[thread] = matrix.at(point(thread)); }

  // Eigenvalue `index`, counted upwards. For a vector, its error must also be small beside the gap to the
  // next.
  template <bool FOR_VECTOR>
  INLINE double find(int index) const {
    int left = -1, right = POINTS;
    NO_UNROLL while (right - left > 1) {
      const int middle = (left + right) / 2;
      if (grid[middle].count > index) right = middle;
      else left = middle;
    }
    // The last three points, newest first. That one is always an end of the interval.
    const float unknown = not_a_number<float>();
    Sample f0 = left < 0 ? Sample{0, unknown, 0} : grid[left];
    Sample f1 = right == POINTS ? Sample{n, unknown, 0} : grid[right], f2 = {0, unknown, 0};
    double low = point(left), high = point(right), x0 = low, x1 = high, x2 = 0;
    bool is_low_next = f0.count == index, is_high_next = f1.count == index + 1;
    // No other eigenvalue lies between these.
    double free_from = 2, free_to = -2;
    double step = high - low, step_before = step;
    NO_UNROLL for (;;) {
      if (is_low_next && low < free_from) free_from = low;
      if (is_high_next && high > free_to) free_to = high;
      const double width = high - low, tolerance = enough<FOR_VECTOR>(low, high, lesser(low - free_from, free_to - high));
      const float g1 = f0.over(f1), g2 = f0.over(f2);
      if (width <= 2 * tolerance || (Matrix::IS_RELATIVE && high < Matrix::FLOOR)) {
        return fmin(fmax(fma(x1 - x0, double(g1 * unscaled_reciprocal(g1 - 1)), x0), low), high);
      }

      // The root of the function (x - r) / (a + b x) through those points.
      const float spacing = float((x1 - x0) * LIFT) * unscaled_reciprocal(float((x2 - x0) * LIFT));
      const float part = (g2 - g1) * unscaled_reciprocal(fma(g2 - 1, spacing, 1 - g1));
      const double toward = (x0 == low ? x1 - x0 : x0 - x1) * part, inward = greater(toward, 1.5 * tolerance);
      const bool is_wide = Matrix::IS_RELATIVE && high > 4 * low;
      const bool interpolates =
          is_low_next && is_high_next && !is_wide && toward > -tolerance && inward < width && 2 * inward < step_before;
      step_before = interpolates ? step : width;
      step = interpolates ? inward : width;

      x2 = x1, x1 = x0, f2 = f1, f1 = f0;
      x0 = interpolates ? (x0 == low ? low + inward : high - inward)
           : is_wide    ? high * (high > 256 * low ? 0x1p-4 : 0x1p-2)
                        : fma(width, 0.5, low);
      f0 = matrix.at(x0);
      if (f0.count > index) high = x0, is_high_next = f0.count == index + 1;
      else low = x0, is_low_next = f0.count == index;
    }
  }

 private:
  // Brings every distance between points into the range of a float.
  static constexpr double LIFT = 0x1p40;

  // Points -1 and POINTS lie outside the spectrum.
  INLINE double point(int index) const {
    const double reach = fma(bound, 1.01, 0x1p-20), part = (index + 1) * (1.0 / (POINTS + 1));
    return Matrix::IS_RELATIVE ? part * reach : fma(part, 2.0, -1.0) * reach;
  }

  // Half the width at which an interval is done. A vector's error is about that of its value over the gap.
  template <bool FOR_VECTOR>
  static INLINE double enough(double low, double high, double gap) {
    const double for_value = (Matrix::IS_RELATIVE ? high : 1) * (EPS<Real> / 16);
    const double possible = Matrix::IS_RELATIVE ? high * 0x1p-53 : fma(greater(-low, high), 0x1p-53, 0x1p-58);
    return greater(FOR_VECTOR ? lesser(gap * EPS<Real>, for_value) : for_value, possible);
  }
};
