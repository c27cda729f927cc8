/* The main job from C: invert a batch with one singular matrix, and hear of it without waiting.
 * With the path of a CUDA driver as its argument it runs on device 0; with none, on the CPU. */
#include <batchla.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition)                                                                 \
  do {                                                                                   \
    if (!(condition)) {                                                                  \
      fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, batchla_last_error()); \
      exit(1);                                                                           \
    }                                                                                    \
  } while (0)

enum { COUNT = 1000, SINGULAR = 777 };

static struct {
  float a[COUNT][3][3], out[COUNT][3][3];
  int32_t info[COUNT][2];
} host, *memory = &host;

/* The driver is bound by hand, so that this builds with no toolkit. */
static int (*copy)(void* to, const void* from, size_t bytes);

static void bind_function(void* driver, const char* name, void* function) {
  void* symbol = dlsym(driver, name);
  CHECK(symbol);
  memcpy(function, &symbol, sizeof symbol);
}

static void move_to_gpu(const char* path) {
  void *driver = dlopen(path, RTLD_NOW), *context, *allocation;
  int (*start)(unsigned), (*retain)(void**, int), (*push)(void*), (*allocate)(void**, size_t);
  CHECK(driver);
  bind_function(driver, "cuInit", &start);
  bind_function(driver, "cuDevicePrimaryCtxRetain", &retain);
  bind_function(driver, "cuCtxPushCurrent_v2", &push);
  bind_function(driver, "cuMemAlloc_v2", &allocate);
  bind_function(driver, "cuMemcpy", &copy);
  CHECK(!start(0) && !retain(&context, 0) && !push(context) && !allocate(&allocation, sizeof host));
  CHECK(!copy(allocation, &host, sizeof host));
  memcpy(&memory, &allocation, sizeof memory);
}

int main(int argc, char** argv) {
  static const float P[3][3] = {{0, 2, 0}, {0, 0, 4}, {8, 0, 0}};
  static const float INVERSE[3][3] = {{0, 0, 0.125f}, {0.5f, 0, 0}, {0, 0.25f, 0}};
  for (int i = 0; i < COUNT; ++i) memcpy(host.a[i], P, sizeof P);
  host.a[SINGULAR][0][1] = 0;
  if (argc > 1) move_to_gpu(argv[1]);

  const batchla_device device = {argc > 1 ? BATCHLA_DEVICE_CUDA : BATCHLA_DEVICE_CPU, 0};
  const batchla_dtype f32 = {BATCHLA_DTYPE_FLOAT, 32, 1}, i32 = {BATCHLA_DTYPE_INT, 32, 1};
  int64_t shape[] = {COUNT, 3, 3}, info_shape[] = {COUNT, 2};
  const batchla_tensor a = {memory->a, device, 3, f32, shape, NULL, 0};
  const batchla_tensor out = {memory->out, device, 3, f32, shape, NULL, 0};
  const batchla_tensor info = {memory->info, device, 2, i32, info_shape, NULL, 0};

  batchla_handle* handle;
  batchla_launch launch = {sizeof launch, NULL, NULL, 0, NULL, 42};
  CHECK(batchla_create(device, &handle) == BATCHLA_SUCCESS);
  CHECK(batchla_monitor_create(handle, &launch.monitor) == BATCHLA_SUCCESS);
  CHECK(batchla_inv(handle, &a, NULL, NULL, NULL, NULL) == BATCHLA_INVALID_ARGUMENT);
  CHECK(strstr(batchla_last_error(), "out is NULL"));
  CHECK(batchla_inv(handle, &a, &out, &info, NULL, &launch) == BATCHLA_SUCCESS);
  CHECK(batchla_destroy(handle) == BATCHLA_SUCCESS);

  batchla_fault fault = {sizeof fault, 0, 0, 0, 0, 0, 0};
  for (const time_t deadline = time(NULL) + 60; !fault.severity && time(NULL) < deadline;) {
    CHECK(batchla_monitor_poll(launch.monitor, &fault) == BATCHLA_SUCCESS);
  }
  CHECK(fault.severity == BATCHLA_SEVERITY_ERROR && fault.operation == BATCHLA_OP_INV && fault.tag == 42);
  CHECK(fault.item == SINGULAR && fault.stage == BATCHLA_STAGE_FACTOR && fault.code == 2);
  CHECK(batchla_monitor_destroy(launch.monitor) == BATCHLA_SUCCESS);

  if (argc > 1) CHECK(!copy(&host, memory, sizeof host));
  for (int i = 0; i < COUNT; ++i) {
    CHECK(host.info[i][0] == (i == SINGULAR ? 2 : 0) && host.info[i][1] == 0);
    for (int e = 0; e < 9; ++e) {
      const float x = host.out[i][e / 3][e % 3];
      CHECK(i == SINGULAR ? isnan(x) : x == INVERSE[e / 3][e % 3]);
    }
  }
  CHECK(sizeof(batchla_tensor) == 48 && offsetof(batchla_tensor, byte_offset) == 40); /* as DLTensor */
  printf("batchla %s: %s\n", batchla_version(), batchla_status_string(BATCHLA_SUCCESS));
  return 0;
}
