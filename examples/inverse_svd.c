/* Inverts and decomposes three matrices on the CPU. The second is singular, which `info` reports. */
#include <batchla.h>
#include <stdio.h>
#include <stdlib.h>

static void check(batchla_status status) {
  if (status != BATCHLA_SUCCESS) {
    fprintf(stderr, "%s: %s\n", batchla_status_string(status), batchla_last_error());
    exit(EXIT_FAILURE);
  }
}

int main(void) {
  double a[3][2][2] = {{{0, 2}, {4, 0}}, {{3, 0}, {0, 0}}, {{2, 0}, {0, 8}}}, x[3][2][2], s[3][2];
  int32_t info[3][2];

  const batchla_device cpu = {BATCHLA_DEVICE_CPU, 0};
  const batchla_dtype f64 = {BATCHLA_DTYPE_FLOAT, 64, 1}, i32 = {BATCHLA_DTYPE_INT, 32, 1};
  int64_t matrices[] = {3, 2, 2}, pairs[] = {3, 2};
  const batchla_tensor a_view = {.data = a, .device = cpu, .ndim = 3, .dtype = f64, .shape = matrices};
  const batchla_tensor x_view = {.data = x, .device = cpu, .ndim = 3, .dtype = f64, .shape = matrices};
  const batchla_tensor s_view = {.data = s, .device = cpu, .ndim = 2, .dtype = f64, .shape = pairs};
  const batchla_tensor info_view = {.data = info, .device = cpu, .ndim = 2, .dtype = i32, .shape = pairs};

  batchla_handle* handle;
  check(batchla_create(cpu, &handle));
  check(batchla_inv(handle, &a_view, &x_view, &info_view, NULL, NULL));
  check(batchla_svd(handle, &a_view, NULL, &s_view, NULL, NULL, NULL, NULL));
  check(batchla_destroy(handle));

  for (int i = 0; i < 3; ++i) {
    printf("singular values %g %g, ", s[i][0], s[i][1]);
    if (info[i][BATCHLA_STAGE_FACTOR] > 0) {
      printf("pivot %d is zero\n", info[i][BATCHLA_STAGE_FACTOR]);
    } else {
      printf("inverse's trace %g\n", x[i][0][0] + x[i][1][1]);
    }
  }
  return 0;
}
