// A stand-in for cuSOLVER's getrf and getrs in complex128, so that the code around them runs in CI.
// Like the real getrs, it overwrites `info` with 0; and it answers NaN with a pivot that is out of range. A
// handle works only in the context that made it, and, as in CUDA 12.0, not on the per-thread stream.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>

#include "streams.h"

extern "C" {
int cuCtxGetId(void* context, uint64_t* id);
int emulator_enqueue(void* stream, const Streams::Work& work);
int emulator_cusolver_calls;
}

namespace {

using Entry = std::complex<double>;

struct Matrix {
  Entry* data;
  std::ptrdiff_t pitch;

  Entry& operator()(int i, int j) const { return data[j * pitch + i]; }
};

double size(Entry x) { return std::fabs(x.real()) + std::fabs(x.imag()); }

void factor(int m, int n, Matrix a, Entry* scratch, int* pivots, int* info) {
  std::fill_n(scratch, m, NAN);
  *info = 0;
  for (int k = 0; k < std::min(m, n); ++k) {
    int row = k;
    for (int i = k; i < m; ++i) row = size(a(i, k)) > size(a(row, k)) ? i : row;
    pivots[k] = std::isnan(size(a(row, k))) ? 1 << 30 : row + 1;
    for (int j = 0; j < n; ++j) std::swap(a(k, j), a(row, j));
    if (a(k, k) == 0.0) {
      *info = *info ? *info : k + 1;
      continue;
    }
    for (int i = k + 1; i < m; ++i) a(i, k) /= a(k, k);
    for (int j = k + 1; j < n; ++j) {
      if (const Entry u = a(k, j); u != 0.0) {
        for (int i = k + 1; i < m; ++i) a(i, j) -= a(i, k) * u;
      }
    }
  }
}

void solve(bool transposed, int n, int columns, Matrix a, const int* pivots, Entry* b, int b_pitch) {
  const auto entry = [&](int i, int j) { return transposed ? a(j, i) : a(i, j); };
  for (Entry* x = b; x < b + std::ptrdiff_t(columns) * b_pitch; x += b_pitch) {
    for (int k = 0; pivots && !transposed && k < n; ++k) std::swap(x[k], x[pivots[k] - 1]);
    for (int k = 0; k < n; ++k) {
      if (transposed) x[k] /= a(k, k);
      for (int i = k + 1; x[k] != 0.0 && i < n; ++i) x[i] -= entry(i, k) * x[k];
    }
    for (int k = n - 1; k >= 0; --k) {
      if (!transposed) x[k] /= a(k, k);
      for (int i = 0; x[k] != 0.0 && i < k; ++i) x[i] -= entry(i, k) * x[k];
    }
    for (int k = n - 1; pivots && transposed && k >= 0; --k) std::swap(x[k], x[pivots[k] - 1]);
  }
}

uint64_t current_context() {
  uint64_t id = 0;
  return cuCtxGetId(nullptr, &id), id;
}

struct Handle {
  uint64_t context = current_context();
  void* stream = nullptr;

  int enqueue(const Streams::Work& work) const {
    constexpr int EXECUTION_FAILED = 6;
    ++emulator_cusolver_calls;
    const bool is_per_thread = reinterpret_cast<uintptr_t>(stream) == 2;
    return context != current_context() || is_per_thread || emulator_enqueue(stream, work) ? EXECUTION_FAILED
                                                                                           : 0;
  }
};

}  // namespace

extern "C" {

int cusolverDnCreate(Handle** handle) { return *handle = new Handle, 0; }
int cusolverDnSetStream(Handle* handle, void* stream) { return handle->stream = stream, 0; }
int cusolverDnZgetrf_bufferSize(Handle*, int m, int, Entry*, int, int* elements) { return *elements = m, 0; }

int cusolverDnZgetrf(Handle* handle, int m, int n, Entry* a, int pitch, Entry* scratch, int* pivots,
                     int* info) {
  return handle->enqueue([=] { return factor(m, n, {a, pitch}, scratch, pivots, info), true; });
}

int cusolverDnZgetrs(Handle* handle, int transposed, int n, int columns, Entry* a, int pitch,
                     const int* pivots, Entry* b, int b_pitch, int* info) {
  return handle->enqueue(
      [=] { return solve(transposed, n, columns, {a, pitch}, pivots, b, b_pitch), *info = 0, true; });
}
}
