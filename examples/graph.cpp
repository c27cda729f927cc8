// Captures an inverse and an SVD in a CUDA graph on a stream of its own, and replays the graph as the data
// changes. A singular matrix in one replay is reported by the monitor, with no copy.
//
//   nvcc -std=c++17 graph.cpp $(pkg-config --cflags --libs batchla)
#include <cuda_runtime_api.h>

#include <algorithm>
#include <batchla.hpp>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

constexpr int64_t COUNT = 100'000;

void cuda_check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <class T>
std::unique_ptr<T, decltype(&cudaFree)> allocate(size_t count) {
  void* memory = nullptr;
  if (count) cuda_check(cudaMalloc(&memory, count * sizeof(T)));
  return {static_cast<T*>(memory), cudaFree};
}

// Copies of diag(2, middle, 8), whose middle is 4 but in matrix 777.
std::vector<float> diagonal_matrices(float middle) {
  std::vector<float> values;
  for (int64_t i = 0; i < COUNT; ++i)
    values.insert(values.end(), {2, 0, 0, 0, i == 777 ? middle : 4, 0, 0, 0, 8});
  return values;
}

void run() {
  const batchla_device gpu = batchla::cuda(0);
  const batchla::Handle handle(gpu);
  batchla::Monitor monitor(handle);

  const auto a_memory = allocate<float>(COUNT * 9), x_memory = allocate<float>(COUNT * 9);
  const auto s_memory = allocate<float>(COUNT * 3);
  const batchla::Tensor a(gpu, a_memory.get(), {COUNT, 3, 3}), x(gpu, x_memory.get(), {COUNT, 3, 3});
  const batchla::Tensor s(gpu, s_memory.get(), {COUNT, 3});

  // The queries also compile and load the kernels. Calls on one stream can share a workspace.
  size_t inv_bytes, svd_bytes;
  batchla::check(batchla_inv_workspace_size(handle, a, x, nullptr, nullptr, &inv_bytes));
  batchla::check(batchla_svd_workspace_size(handle, a, nullptr, s, nullptr, nullptr, nullptr, &svd_bytes));
  auto launch = batchla::defaults<batchla_launch>();
  launch.workspace_size = std::max(inv_bytes, svd_bytes);
  const auto workspace = allocate<char>(launch.workspace_size);
  launch.workspace = workspace.get();
  launch.monitor = monitor;

  cudaStream_t stream;
  cuda_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  launch.stream = stream;

  cudaGraph_t graph;
  cudaGraphExec_t step;
  cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch.tag = 1;
  batchla::check(batchla_inv(handle, a, x, nullptr, nullptr, &launch));
  launch.tag = 2;
  batchla::check(batchla_svd(handle, x, nullptr, s, nullptr, nullptr, nullptr, &launch));
  cuda_check(cudaStreamEndCapture(stream, &graph));
  cuda_check(cudaGraphInstantiateWithFlags(&step, graph, 0));

  for (const float middle : {4.f, 0.f, 1.f}) {
    const std::vector<float> values = diagonal_matrices(middle);
    const size_t bytes = values.size() * sizeof(float);
    float norm;
    cuda_check(cudaMemcpyAsync(a_memory.get(), values.data(), bytes, cudaMemcpyHostToDevice, stream));
    cuda_check(cudaGraphLaunch(step, stream));
    cuda_check(cudaMemcpyAsync(&norm, s_memory.get() + 777 * 3, sizeof norm, cudaMemcpyDeviceToHost, stream));
    // This wait is for the result. `monitor.poll()` needs none.
    cuda_check(cudaStreamSynchronize(stream));
    try {
      monitor.throw_if_failed();
      std::printf("the inverse of matrix 777 has norm %.3g\n", norm);
    } catch (const batchla::Fault& fault) {
      std::printf("%s\n", fault.what());
    }
  }

  cuda_check(cudaGraphExecDestroy(step));
  cuda_check(cudaGraphDestroy(graph));
  cuda_check(cudaStreamDestroy(stream));
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
