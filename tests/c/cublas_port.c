/* A program written for cuBLAS. With -DPORTED, only its include and the prefix of four routines change.
 * -DT and -DLETTER give the type. It takes n and a count, reads that many column-major matrices and then
 * their right-hand sides, and writes each array that it computes to a file. Every leading dimension is
 * padded. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef PORTED
#include <batchla_cublas.h>
#define PREFIX batchla_
#else
#include <cublas_v2.h>
#define PREFIX cublas
#endif

#define PASTE(prefix, letter, routine) prefix##letter##routine##Batched
#define NAME(prefix, letter, routine) PASTE(prefix, letter, routine)
#define CALL(routine) NAME(PREFIX, LETTER, routine)

enum { PADDING = 3, SIDES = 2 };

static int n, ld, count;

static void require(int has_succeeded) {
  if (!has_succeeded) abort();
}

static void* on_device(const void* host, size_t bytes) {
  void* device;
  require(cudaMalloc(&device, bytes) == cudaSuccess);
  if (host) require(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice) == cudaSuccess);
  require(cudaDeviceSynchronize() == cudaSuccess);
  return device;
}

typedef struct {
  T *data, **pointers;
  size_t bytes;
} Batch;

static size_t bytes_of(int columns) { return (size_t)count * (size_t)(ld * columns) * sizeof(T); }

static Batch upload(const T* host, int columns) {
  Batch batch = {(T*)on_device(host, bytes_of(columns)), NULL, bytes_of(columns)};
  T** pointers = (T**)calloc((size_t)count, sizeof(T*));
  for (int i = 0; i < count; ++i) pointers[i] = batch.data + i * ld * columns;
  batch.pointers = (T**)on_device(pointers, (size_t)count * sizeof(T*));
  free(pointers);
  return batch;
}

static T* read_matrices(int columns) {
  T* host = (T*)malloc(bytes_of(columns));
  require(fread(host, bytes_of(columns), 1, stdin) == 1);
  return host;
}

static cudaStream_t stream;

static void save(const char* name, const void* device, size_t bytes) {
  void* host = malloc(bytes);
  FILE* file = fopen(name, "wb");
  require(cudaStreamSynchronize(stream) == cudaSuccess);
  require(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost) == cudaSuccess);
  require(fwrite(host, bytes, 1, file) == 1 && fclose(file) == 0);
  free(host);
}

int main(int argc, char** argv) {
  require(argc == 3);
  n = atoi(argv[1]);
  ld = n + PADDING;
  count = atoi(argv[2]);
  const size_t info_bytes = (size_t)count * sizeof(int), pivot_bytes = (size_t)n * info_bytes;
  const T* const a = read_matrices(n);
  const T* const b = read_matrices(SIDES);
  int *const info = (int*)on_device(NULL, info_bytes), *const pivots = (int*)on_device(NULL, pivot_bytes);
  /* cuBLAS has its own use for the standard output. */
  FILE* const statuses = fopen("statuses", "w");
  cublasHandle_t handle;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS &&
          cublasSetStream(handle, stream) == CUBLAS_STATUS_SUCCESS);

  const Batch lu = upload(a, n), inverse = upload(a, n), direct = upload(a, n), original = upload(a, n);
  const T* const* const factors = (const T* const*)lu.pointers;
  fprintf(statuses, "getrf %d\n", CALL(getrf)(handle, n, lu.pointers, ld, pivots, info, count));
  save("lu", lu.data, lu.bytes);
  save("pivots", pivots, pivot_bytes);
  save("getrf_info", info, info_bytes);

  const cublasOperation_t operations[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
  const char* const names[] = {"x_n", "x_t", "x_c"};
  for (int i = 0; i < 3; ++i) {
    const Batch x = upload(b, SIDES);
    int argument = 9;
    const cublasStatus_t status =
        CALL(getrs)(handle, operations[i], n, SIDES, factors, ld, pivots, x.pointers, ld, &argument, count);
    fprintf(statuses, "%s %d\n", names[i], status ? (int)status : argument);
    save(names[i], x.data, x.bytes);
  }

  fprintf(statuses, "getri %d\n",
          CALL(getri)(handle, n, factors, ld, pivots, inverse.pointers, ld, info, count));
  save("getri", inverse.data, inverse.bytes);
  save("getri_info", info, info_bytes);
  fprintf(statuses, "matinv %d\n",
          CALL(matinv)(handle, n, (const T* const*)original.pointers, ld, direct.pointers, ld, info, count));
  save("matinv", direct.data, direct.bytes);
  save("matinv_info", info, info_bytes);

  fprintf(statuses, "no_pivots %d\n", CALL(getrf)(handle, n, original.pointers, ld, NULL, info, count));
  fprintf(statuses, "short_lda %d\n", CALL(getrf)(handle, n, original.pointers, n - 1, pivots, info, count));
  return fclose(statuses) != 0 || cudaStreamSynchronize(stream) != cudaSuccess;
}
