// A stand-in for cuSOLVER's getrf and getrs in single precision, so that the code around them runs in CI.
// Like the real getrs, it overwrites `info` with 0; and it answers NaN with a pivot that is out of range.
#include <algorithm>
#include <cmath>
#include <cstddef>

namespace {

struct Matrix {
  float* data;
  std::ptrdiff_t pitch;

  float& operator()(int i, int j) const { return data[j * pitch + i]; }
};

}  // namespace

extern "C" {

int emulator_cusolver_calls;

int cusolverDnCreate(void** handle) { return *handle = &emulator_cusolver_calls, 0; }
int cusolverDnSetStream(void*, void*) { return 0; }
int cusolverDnSgetrf_bufferSize(void*, int m, int, float*, int, int* elements) { return *elements = m, 0; }

int cusolverDnSgetrf(void*, int m, int n, float* data, int pitch, float* scratch, int* pivots, int* info) {
  ++emulator_cusolver_calls;
  const Matrix a{data, pitch};
  std::fill_n(scratch, m, NAN);
  *info = 0;
  for (int k = 0; k < std::min(m, n); ++k) {
    int row = k;
    for (int i = k; i < m; ++i) row = std::fabs(a(i, k)) > std::fabs(a(row, k)) ? i : row;
    pivots[k] = std::isnan(a(row, k)) ? 1 << 30 : row + 1;
    for (int j = 0; j < n; ++j) std::swap(a(k, j), a(row, j));
    if (a(k, k) == 0) {
      *info = *info ? *info : k + 1;
      continue;
    }
    for (int i = k + 1; i < m; ++i) a(i, k) /= a(k, k);
    for (int j = k + 1; j < n; ++j) {
      if (const float u = a(k, j); u != 0) {
        for (int i = k + 1; i < m; ++i) a(i, j) -= a(i, k) * u;
      }
    }
  }
  return 0;
}

int cusolverDnSgetrs(void*, int transposed, int n, int columns, float* data, int pitch, const int* pivots,
                     float* b, int b_pitch, int* info) {
  ++emulator_cusolver_calls;
  const Matrix a{data, pitch};
  const auto entry = [&](int i, int j) { return transposed ? a(j, i) : a(i, j); };
  for (float* x = b; x < b + std::ptrdiff_t(columns) * b_pitch; x += b_pitch) {
    for (int k = 0; pivots && !transposed && k < n; ++k) std::swap(x[k], x[pivots[k] - 1]);
    for (int k = 0; k < n; ++k) {
      if (transposed) x[k] /= a(k, k);
      for (int i = k + 1; x[k] != 0 && i < n; ++i) x[i] -= entry(i, k) * x[k];
    }
    for (int k = n - 1; k >= 0; --k) {
      if (!transposed) x[k] /= a(k, k);
      for (int i = 0; x[k] != 0 && i < k; ++i) x[i] -= entry(i, k) * x[k];
    }
    for (int k = n - 1; pivots && transposed && k >= 0; --k) std::swap(x[k], x[pivots[k] - 1]);
  }
  return *info = 0, 0;
}
}
