/* Calls each function of batchla.h once, on the CPU, and checks what it gives. On a GPU only the handle's
 * device and the arrays' memory differ. */
#include <batchla.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const batchla_device CPU = {BATCHLA_DEVICE_CPU, 0};
static batchla_handle* handle;

static void expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed. %s\n", line, batchla_last_error());
  exit(1);
}
#define EXPECT(holds) expect(holds, __LINE__)
#define OK(call) EXPECT((call) == BATCHLA_SUCCESS)
#define NEAR(x, y) EXPECT((x) - (y) < 1e-12 && (y) - (x) < 1e-12)

/* A row-major tensor, whose descriptor lasts until the end of the enclosing block. */
#define TENSOR(data, dtype, ndim, ...) \
  (&(batchla_tensor){data, CPU, ndim, dtype, (int64_t[]){__VA_ARGS__}, NULL, 0})
#define MATRIX(data) TENSOR(data, BATCHLA_FLOAT64, 2, 2, 2)
#define VECTOR(data) TENSOR(data, BATCHLA_FLOAT64, 1, 2)
#define NUMBER(data) TENSOR(data, BATCHLA_FLOAT64, 0, 0)

/* It is positive definite, and has the eigenvalues 1 and 9. A x = b for x = (1, 2). */
static double a[4] = {5, 4, 4, 5}, b[2] = {13, 14};

static void elimination(void) {
  double x[2], lu[4], inverse[4], det, sign, logarithm;
  int32_t swaps[2];
  const batchla_tensor* pivots = TENSOR(swaps, BATCHLA_INT32, 1, 2);

  OK(batchla_inv(handle, MATRIX(a), MATRIX(inverse), NULL, NULL, NULL));
  NEAR(inverse[0], 5.0 / 9);
  OK(batchla_solve(handle, MATRIX(a), VECTOR(b), VECTOR(x), NULL, NULL, NULL));
  NEAR(x[1], 2);
  OK(batchla_lu_factor(handle, MATRIX(a), MATRIX(lu), pivots, NULL, NULL, NULL));
  NEAR(lu[2], 0.8);
  OK(batchla_lu_solve(handle, MATRIX(lu), pivots, VECTOR(b), VECTOR(x), NULL, NULL, NULL));
  NEAR(x[0], 1);
  OK(batchla_lu_inv(handle, MATRIX(lu), pivots, MATRIX(inverse), NULL, NULL, NULL));
  NEAR(inverse[1], -4.0 / 9);
  OK(batchla_det(handle, MATRIX(a), NUMBER(&det), NULL, NULL));
  NEAR(det, 9);
  OK(batchla_slogdet(handle, MATRIX(a), NUMBER(&sign), NUMBER(&logarithm), NULL, NULL));
  NEAR(sign * logarithm, 2.1972245773362196);
}

static void triangles(void) {
  double x[2], factor[4];
  const batchla_solve_triangular_options upper = {.size = sizeof upper, .upper = 1};

  OK(batchla_cholesky(handle, MATRIX(a), MATRIX(factor), NULL, NULL, NULL));
  NEAR(factor[0] * factor[2], 4);
  OK(batchla_cholesky_solve(handle, MATRIX(factor), VECTOR(b), VECTOR(x), NULL, NULL, NULL));
  NEAR(x[1], 2);
  OK(batchla_solve_pos(handle, MATRIX(a), VECTOR(b), VECTOR(x), NULL, NULL, NULL));
  NEAR(x[0], 1);
  OK(batchla_solve_triangular(handle, MATRIX(a), VECTOR(b), VECTOR(x), NULL, &upper, NULL));
  NEAR(x[1], 2.8);
}

static void orthogonal_factors(void) {
  double left[4], right[4], out[4], values[2], x[2], rtol = 0.5;
  const batchla_hermitian_function_options root = {
      .size = sizeof root, .function = BATCHLA_FUNCTION_POWER, .p = 0.5};

  OK(batchla_qr(handle, MATRIX(a), MATRIX(left), MATRIX(right), NULL, NULL, NULL));
  OK(batchla_matmul(handle, MATRIX(left), MATRIX(right), NULL, MATRIX(out), NULL, NULL));
  NEAR(out[1], 4);
  OK(batchla_lstsq(handle, MATRIX(a), VECTOR(b), VECTOR(x), NULL, NULL, NULL, NULL, NULL));
  NEAR(x[1], 2);
  OK(batchla_svd(handle, MATRIX(a), MATRIX(left), VECTOR(values), MATRIX(right), NULL, NULL, NULL));
  NEAR(values[0], 9);
  OK(batchla_pinv(handle, MATRIX(a), MATRIX(out), NULL, NULL, NULL));
  NEAR(out[0], 5.0 / 9);
  OK(batchla_pinv_each(handle, MATRIX(a), NUMBER(&rtol), MATRIX(out), NULL, NULL, NULL));
  NEAR(out[0], 1.0 / 18);
  OK(batchla_polar_factor(handle, MATRIX(a), MATRIX(out), NULL, NULL, NULL));
  NEAR(out[0], 1);
  OK(batchla_eigh(handle, MATRIX(a), VECTOR(values), MATRIX(left), NULL, NULL, NULL));
  NEAR(values[0], 1);
  OK(batchla_hermitian_function(handle, MATRIX(a), MATRIX(out), NULL, &root, NULL));
  NEAR(out[0], 2);
}

static void indexing(void) {
  double x[2], square[4], keys[2] = {13.5, 0};
  int64_t places[2];
  const batchla_tensor* indices = TENSOR(places, BATCHLA_INT64, 1, 2);

  OK(batchla_diag_embed(handle, VECTOR(b), MATRIX(square), NULL, NULL));
  OK(batchla_diagonal(handle, MATRIX(square), VECTOR(x), NULL, NULL));
  NEAR(x[1], 14);
  OK(batchla_searchsorted(handle, VECTOR(b), VECTOR(keys), indices, NULL, NULL));
  EXPECT(places[0] == 1 && places[1] == 0);
  OK(batchla_take(handle, VECTOR(b), indices, VECTOR(x), NULL, NULL, NULL));
  NEAR(x[0], 14);
  OK(batchla_index_add(handle, VECTOR(x), indices, VECTOR(keys), NULL, NULL, NULL));
  NEAR(x[1], 26.5);
}

/* Two column-major matrices, of which the second is singular. */
static void a_batch_with_a_fault(void) {
  double matrices[2][4] = {{5, 4, 4, 5}, {1, 2, 2, 4}};
  int32_t swaps[2][2], codes[2], is_capturing;
  batchla_descriptor lu, pivots, info;
  OK(batchla_column_major(&lu, matrices, CPU, BATCHLA_FLOAT64, 2, 2, 2, 2, 4));
  OK(batchla_vectors(&pivots, swaps, CPU, BATCHLA_INT32, 2, 2, 2));
  OK(batchla_scalars(&info, codes, CPU, BATCHLA_INT32, 2));

  /* Every operation has a twin like this one, which takes the same tensors and options. */
  batchla_launch launch = {.size = sizeof launch};
  OK(batchla_lu_factor_workspace_size(handle, &lu.tensor, &lu.tensor, &pivots.tensor, &info.tensor, NULL,
                                      &launch.workspace_size));
  EXPECT(launch.workspace_size == 0);
  OK(batchla_monitor_create(handle, &launch.monitor));
  OK(batchla_lu_factor(handle, &lu.tensor, &lu.tensor, &pivots.tensor, &info.tensor, NULL, &launch));
  OK(batchla_stream_is_capturing(handle, launch.stream, &is_capturing));
  if (!is_capturing) OK(batchla_stream_wait(handle, launch.stream));

  batchla_fault fault = {.size = sizeof fault};
  char message[256];
  OK(batchla_monitor_poll(launch.monitor, &fault));
  EXPECT(fault.item == 1 && codes[1] == 2);
  OK(batchla_monitor_take(launch.monitor, &fault));
  OK(batchla_fault_message(&fault, message, sizeof message));
  printf("%s: the matrix %s\n", batchla_op_name(fault.operation), message);
  OK(batchla_monitor_destroy(launch.monitor));
}

/* As a binding would call `cholesky`, knowing only its name. */
static void a_plan(void) {
  batchla_op op = {.size = sizeof op};
  batchla_operand operand = {.size = sizeof operand};
  batchla_option option = {.size = sizeof option};
  size_t index = 0;
  for (; index < batchla_op_count(); ++index) {
    OK(batchla_op_describe(index, &op));
    if (strcmp(op.name, "cholesky") == 0) break;
  }
  OK(batchla_op_operand(index, 0, &operand));
  OK(batchla_op_option(index, 0, &option));
  printf("%s takes %s of shape [..., %s], and the option %s\n", op.name, operand.name, operand.shape,
         option.name);

  const batchla_tensor* tensors[2] = {MATRIX(NULL), NULL};
  const batchla_plan_request request = {
      .size = sizeof request, .op = index, .tensors = tensors, .tensor_count = 2};
  batchla_plan* plan;
  batchla_plan_traits traits = {.size = sizeof traits};
  batchla_tensor output;
  double factor[4];
  OK(batchla_plan_create(handle, &request, &plan));
  OK(batchla_plan_describe(plan, &traits));
  OK(batchla_plan_tensor(plan, 1, &output));
  EXPECT(traits.can_fail && output.shape[0] == 2);
  OK(batchla_plan_run(plan, (void*[]){a, factor}, NULL));
  NEAR(factor[0] * factor[0], 5);
  OK(batchla_plan_destroy(plan));
}

int main(void) {
  OK(batchla_create(CPU, &handle));
  elimination();
  triangles();
  orthogonal_factors();
  indexing();
  a_batch_with_a_fault();
  a_plan();
  printf("batchla %s: %s\n", batchla_version(), batchla_status_string(batchla_destroy(handle)));
  return 0;
}
