/* batchla: batched small-matrix linear algebra for NVIDIA GPUs and CPUs.
 *
 * A program makes a handle, describes its arrays, and calls an operation:
 *
 *   batchla_device gpu = {BATCHLA_DEVICE_CUDA, 0};
 *   batchla_handle *handle;
 *   batchla_descriptor a, info;
 *   batchla_create(gpu, &handle);
 *   batchla_column_major(&a, matrices, gpu, BATCHLA_FLOAT64, count, n, n, lda, lda * n);
 *   batchla_scalars(&info, numbers, gpu, BATCHLA_INT32, count);
 *   if (batchla_inv(handle, &a.tensor, &a.tensor, &info.tensor, NULL, NULL)) puts(batchla_last_error());
 *
 * On a GPU, a call enqueues its work and returns, so the arrays must stay valid until the work has run. A
 * struct that begins with its size can grow in later releases: set that field to its sizeof.
 *
 * Generated from src/capi by `make header`; edit the Rust source, not this file. */

#ifndef BATCHLA_H
#define BATCHLA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release that this header came with. batchla_version gives the library's. */
#define BATCHLA_VERSION_MAJOR 0
#define BATCHLA_VERSION_MINOR 2
#define BATCHLA_VERSION_PATCH 0

/* ---- Statuses ------------------------------------------------------------------------------------------ */

/* What a call returns. On anything but success, batchla_last_error has the details. Failures that depend
 * on the data go to info and to the monitor; only BATCHLA_INDEX_OUT_OF_RANGE is a status. */
typedef int32_t batchla_status;

#define BATCHLA_SUCCESS 0             /* The work is done (CPU) or enqueued (CUDA). */
#define BATCHLA_INVALID_ARGUMENT 1    /* A NULL or misaligned pointer, a struct of the wrong size, or a bad
                                       * option. */
#define BATCHLA_INVALID_SHAPE 2       /* A wrong rank or size, or sizes and strides that overflow. */
#define BATCHLA_INVALID_DTYPE 3       /* A dtype that the operation does not take, or dtypes that disagree. */
#define BATCHLA_INVALID_DEVICE 4      /* No such device; a tensor, stream or monitor that is not on the
                                       * handle's; or a handle or monitor that was made before its GPU was
                                       * reset. */
#define BATCHLA_OVERLAP 5             /* An output overlaps itself, another tensor or the workspace. */
#define BATCHLA_WORKSPACE_TOO_SMALL 6 /* The workspace given is smaller than the operation's
                                       * _workspace_size. */
#define BATCHLA_OUT_OF_MEMORY 7       /* Host or device memory ran out. */
#define BATCHLA_UNAVAILABLE 8         /* The driver, a GPU or a CUDA library is missing or too old. The
                                       * message says how to get it. */
#define BATCHLA_UNSUPPORTED 9         /* The request is valid but past a documented limit. */
#define BATCHLA_CUDA_ERROR 10         /* CUDA reported an error. */
#define BATCHLA_INTERNAL_ERROR 11     /* A bug in batchla. */
#define BATCHLA_INDEX_OUT_OF_RANGE 12 /* A batchla_take or batchla_index_add in BATCHLA_MODE_RAISE, with
                                       * neither info nor a monitor, met an index out of range. On the CPU
                                       * it is this call. On a GPU it is an earlier such call on the same
                                       * handle. Unlike the other statuses it is no refusal: this call's
                                       * work is done (CPU) or enqueued (CUDA). */

/* A few words for a status, in static storage. Never NULL. */
const char *batchla_status_string(batchla_status status);

/* The message of this thread's latest failed call, or "". Valid until its next failed call. */
const char *batchla_last_error(void);

/* The library's version as "major.minor.patch", in static storage. */
const char *batchla_version(void);

/* ---- Handles ------------------------------------------------------------------------------------------- */

/* Belongs to one device. Safe to share between threads and streams. */
typedef struct batchla_handle batchla_handle;

#define BATCHLA_DEVICE_CPU 1           /* batchla_device.device_type of the CPU and of ordinary host
                                        * memory. */
#define BATCHLA_DEVICE_CUDA 2          /* batchla_device.device_type of a GPU and of its memory. */
#define BATCHLA_DEVICE_CUDA_HOST 3     /* batchla_device.device_type of pinned host memory, which every
                                        * handle takes. A GPU uses the address as it is, so for write-
                                        * combined or registered memory give it the one from
                                        * cudaHostGetDevicePointer. */
#define BATCHLA_DEVICE_CUDA_MANAGED 13 /* batchla_device.device_type of managed memory, which CUDA handles
                                        * take. */

/* DLPack's DLDevice. */
typedef struct batchla_device {
  int32_t device_type; /* A BATCHLA_DEVICE_*. A tensor's may also have BATCHLA_INDIRECT and
                        * BATCHLA_READ_ONLY. */
  int32_t device_id;   /* The CUDA ordinal; 0 for the CPU. */
} batchla_device;

/* Makes a handle for the CPU or for one GPU, whose primary context it retains. The first handle of a GPU
 * starts CUDA, and it and every 4096th that lives beside it may wait for the device. A handle can be made
 * during a stream capture. After a reset of its GPU, it and its monitors can only be destroyed. */
batchla_status batchla_create(
    batchla_device device,    /* BATCHLA_DEVICE_CPU, or BATCHLA_DEVICE_CUDA and an ordinal */
    batchla_handle **handle); /* output; NULL on failure */

/* Releases a handle without waiting. No call may be using it. Its queued work, graphs and monitors stay
 * valid. NULL is allowed. */
batchla_status batchla_destroy(batchla_handle *handle);

/* Tells whether a graph is capturing stream, so that it cannot be waited for. On the CPU that is 0. */
batchla_status batchla_stream_is_capturing(
    batchla_handle *handle, /* from batchla_create */
    void *stream,           /* as in batchla_launch */
    int32_t *is_capturing); /* output: 0 or 1 */

/* Waits for the work on stream, for a caller that does not link to CUDA. On the CPU it does nothing. */
batchla_status batchla_stream_wait(
    batchla_handle *handle, /* from batchla_create */
    void *stream);          /* as in batchla_launch */

/* ---- Tensors ------------------------------------------------------------------------------------------- */

#define BATCHLA_DTYPE_INT 0     /* batchla_dtype.code of signed integers. */
#define BATCHLA_DTYPE_UINT 1    /* batchla_dtype.code of unsigned integers. */
#define BATCHLA_DTYPE_FLOAT 2   /* batchla_dtype.code of IEEE floats: 16, 32 or 64 bits. */
#define BATCHLA_DTYPE_BFLOAT 4  /* batchla_dtype.code of bfloat16. */
#define BATCHLA_DTYPE_COMPLEX 5 /* batchla_dtype.code of complex floats: 64 or 128 bits for the pair. */
#define BATCHLA_DTYPE_BOOL 6    /* batchla_dtype.code of booleans. */

/* DLPack's DLDataType. */
typedef struct batchla_dtype {
  uint8_t code;   /* A BATCHLA_DTYPE_*. */
  uint8_t bits;   /* Bits in one element. */
  uint16_t lanes; /* Must be 1. */
} batchla_dtype;

/* The usual dtypes, whole. */
static const batchla_dtype BATCHLA_FLOAT16 = {BATCHLA_DTYPE_FLOAT, 16, 1};
static const batchla_dtype BATCHLA_FLOAT32 = {BATCHLA_DTYPE_FLOAT, 32, 1};
static const batchla_dtype BATCHLA_FLOAT64 = {BATCHLA_DTYPE_FLOAT, 64, 1};
static const batchla_dtype BATCHLA_BFLOAT16 = {BATCHLA_DTYPE_BFLOAT, 16, 1};
static const batchla_dtype BATCHLA_COMPLEX64 = {BATCHLA_DTYPE_COMPLEX, 64, 1};
static const batchla_dtype BATCHLA_COMPLEX128 = {BATCHLA_DTYPE_COMPLEX, 128, 1};
static const batchla_dtype BATCHLA_INT32 = {BATCHLA_DTYPE_INT, 32, 1};
static const batchla_dtype BATCHLA_INT64 = {BATCHLA_DTYPE_INT, 64, 1};

#define BATCHLA_MAX_RANK 16   /* The most axes a tensor can have. */
#define BATCHLA_INDIRECT 256  /* Or-ed into a tensor's device_type: data is an array of pointers, one for
                               * each item, in the same kind of memory as the items. The tensor has one
                               * batch axis, strides[0] counts pointers, the other strides describe an
                               * item, and byte_offset is added to each pointer. That items do not overlap
                               * is the caller's promise. Any operand of a matrix operation may be
                               * indirect, and none of an indexing operation. */
#define BATCHLA_READ_ONLY 512 /* Or-ed into a tensor's device_type: a call that would write to it is
                               * refused. */

/* A strided tensor, laid out exactly as DLPack's DLTensor. The descriptor and its shape and strides are
 * read during the call only; the elements must stay valid until the work has run. */
typedef struct batchla_tensor {
  void *data;            /* May be NULL for an empty tensor, and in a workspace query. */
  batchla_device device; /* Where the elements live. */
  int32_t ndim;          /* From 0 to BATCHLA_MAX_RANK. */
  batchla_dtype dtype;   /* The element type. */
  int64_t *shape;        /* ndim sizes. */
  int64_t *strides;      /* ndim signed strides, in elements. NULL means row-major. */
  uint64_t byte_offset;  /* Added to data to reach the element at index zero. */
} batchla_tensor;

/* A tensor with room for its own sizes and strides, which the next three functions fill in. It points into
 * itself, so it must not be copied or moved. */
typedef struct batchla_descriptor {
  batchla_tensor tensor; /* What an operation takes. */
  int64_t shape[3];      /* The first tensor.ndim are in use. */
  int64_t strides[3];    /* Likewise. */
} batchla_descriptor;

/* Describes a batch of column-major matrices, as BLAS and Fortran hold them: [count, rows, columns]. */
batchla_status batchla_column_major(
    batchla_descriptor *descriptor, /* output */
    void *data,                     /* the first matrix; with BATCHLA_INDIRECT, the array of pointers */
    batchla_device device,          /* where the matrices are */
    batchla_dtype dtype,            /* such as BATCHLA_FLOAT64 */
    int64_t count,                  /* of matrices */
    int64_t rows,                   /* of a matrix */
    int64_t columns,                /* of a matrix */
    int64_t leading_dimension,      /* elements from one column to the next; at least rows */
    int64_t stride);                /* elements from one matrix to the next; with BATCHLA_INDIRECT,
                                     * pointers, so usually 1 */

/* Describes a batch of vectors, such as pivots: [count, length]. A right-hand side for each matrix is not
 * that, but a matrix of one column. */
batchla_status batchla_vectors(
    batchla_descriptor *descriptor, /* output */
    void *data,                     /* the first vector; with BATCHLA_INDIRECT, the array of pointers */
    batchla_device device,          /* where the vectors are */
    batchla_dtype dtype,            /* such as BATCHLA_INT32 */
    int64_t count,                  /* of vectors */
    int64_t length,                 /* of a vector, whose elements lie side by side */
    int64_t stride);                /* elements from one vector to the next; with BATCHLA_INDIRECT,
                                     * pointers */

/* Describes one number for each item of a batch, such as LAPACK's info: [count]. */
batchla_status batchla_scalars(
    batchla_descriptor *descriptor, /* output */
    void *data,                     /* the numbers, side by side */
    batchla_device device,          /* where they are */
    batchla_dtype dtype,            /* such as BATCHLA_INT32 */
    int64_t count);                 /* of items */

/* ---- Faults: what depends on the data ------------------------------------------------------------------ */

#define BATCHLA_STAGE_FACTOR 0         /* Slot of info written by the factor stage. */
#define BATCHLA_STAGE_SOLVE 1          /* Slot of info written by the solve stage. Positive values in it
                                        * are warnings. */
#define BATCHLA_INFO_NONFINITE -1      /* Factor stage: the matrix holds NaN or Inf. A value k > 0 there is
                                        * the first zero pivot, from 1. */
#define BATCHLA_INFO_OVERFLOW -2       /* Solve stage: the input is finite, but a factor or the result is
                                        * not representable. */
#define BATCHLA_INFO_NOT_CONVERGED -3  /* Solve stage: the SVD or the eigendecomposition ran out of sweeps. */
#define BATCHLA_INFO_BAD_PIVOT -4      /* Factor stage: batchla_lu_solve was given a pivot out of range, as
                                        * are those that count from 0. */
#define BATCHLA_INFO_BAD_INDEX -5      /* In a fault alone, with stage 0: an index is out of range. The
                                        * item is its position among the indices. */
#define BATCHLA_INFO_INDEFINITE -6     /* Factor stage: an eigenvalue is negative beyond rounding, for a
                                        * power, or is not positive, for the logarithm. */
#define BATCHLA_INFO_ILL_CONDITIONED 1 /* Solve stage, a warning: the result may have no correct digit, as
                                        * for a nearly singular matrix. It is kept. */
#define BATCHLA_SEVERITY_NONE 0        /* batchla_fault.severity: nothing is recorded. */
#define BATCHLA_SEVERITY_WARNING 1     /* batchla_fault.severity: the item's results were kept but deserve
                                        * doubt. */
#define BATCHLA_SEVERITY_ERROR 2       /* batchla_fault.severity: the item failed. */

/* Answers "did anything fail?" with no copy and no wait. It keeps one error and one warning, across calls
 * and graph replays, until they are taken. Safe to share between threads and streams. */
typedef struct batchla_monitor batchla_monitor;

#define BATCHLA_OP_INV 1                 /* batchla_fault.operation of batchla_inv. */
#define BATCHLA_OP_SOLVE 2               /* batchla_fault.operation of batchla_solve. */
#define BATCHLA_OP_LU_FACTOR 3           /* batchla_fault.operation of batchla_lu_factor. */
#define BATCHLA_OP_LU_SOLVE 4            /* batchla_fault.operation of batchla_lu_solve. */
#define BATCHLA_OP_DET 5                 /* Stands for batchla_det and batchla_slogdet, which have no
                                          * faults. */
#define BATCHLA_OP_LU_INV 6              /* batchla_fault.operation of batchla_lu_inv. */
#define BATCHLA_OP_SVD 7                 /* batchla_fault.operation of batchla_svd. */
#define BATCHLA_OP_PINV 8                /* batchla_fault.operation of batchla_pinv. */
#define BATCHLA_OP_POLAR_FACTOR 9        /* batchla_fault.operation of batchla_polar_factor. */
#define BATCHLA_OP_DIAGONAL 10           /* batchla_fault.operation of batchla_diagonal. */
#define BATCHLA_OP_DIAG_EMBED 11         /* batchla_fault.operation of batchla_diag_embed. */
#define BATCHLA_OP_SEARCHSORTED 12       /* batchla_fault.operation of batchla_searchsorted. */
#define BATCHLA_OP_TAKE 13               /* batchla_fault.operation of batchla_take. */
#define BATCHLA_OP_INDEX_ADD 14          /* batchla_fault.operation of batchla_index_add. */
#define BATCHLA_OP_MATMUL 15             /* Stands for batchla_matmul, which has no faults. */
#define BATCHLA_OP_CHOLESKY 16           /* batchla_fault.operation of batchla_cholesky. */
#define BATCHLA_OP_CHOLESKY_SOLVE 17     /* batchla_fault.operation of batchla_cholesky_solve. */
#define BATCHLA_OP_SOLVE_POS 18          /* batchla_fault.operation of batchla_solve_pos. */
#define BATCHLA_OP_SOLVE_TRIANGULAR 19   /* batchla_fault.operation of batchla_solve_triangular. */
#define BATCHLA_OP_QR 20                 /* batchla_fault.operation of batchla_qr. */
#define BATCHLA_OP_LSTSQ 21              /* batchla_fault.operation of batchla_lstsq. */
#define BATCHLA_OP_EIGH 22               /* batchla_fault.operation of batchla_eigh. */
#define BATCHLA_OP_HERMITIAN_FUNCTION 23 /* batchla_fault.operation of batchla_hermitian_function. */

/* One failing item. info has them all. */
typedef struct batchla_fault {
  size_t size;       /* Set this to sizeof(batchla_fault) before asking. */
  int32_t severity;  /* A BATCHLA_SEVERITY_*. With BATCHLA_SEVERITY_NONE the fields below are zero. */
  int32_t operation; /* A BATCHLA_OP_*. */
  int32_t stage;     /* A BATCHLA_STAGE_*: the slot of info. */
  int32_t code;      /* The value in that slot. */
  int64_t item;      /* The item's place in the batch, counted in row-major order. */
  uint64_t tag;      /* The call's batchla_launch.tag. */
} batchla_fault;

/* Makes an empty monitor for the handle's device. It never waits, and is safe during a stream capture. A
 * GPU has 4096 at a time. */
batchla_status batchla_monitor_create(
    batchla_handle *handle,     /* from batchla_create */
    batchla_monitor **monitor); /* output; NULL on failure */

/* Looks at the monitor and changes nothing. Gives the recorded error, else the recorded warning, else
 * BATCHLA_SEVERITY_NONE. Work that has not run yet has reported nothing. */
batchla_status batchla_monitor_poll(
    const batchla_monitor *monitor, /* from batchla_monitor_create */
    batchla_fault *fault);          /* output, with its size set */

/* Gives what batchla_monitor_poll would, and removes it: every failure in work enqueued afterwards is
 * reported again. A warning behind an error stays for the next call. An empty monitor is left as it is. */
batchla_status batchla_monitor_take(
    batchla_monitor *monitor, /* from batchla_monitor_create */
    batchla_fault *fault);    /* output, with its size set */

/* Releases a monitor without waiting. No call may be using it. Queued work and graphs that name it may
 * still run; their faults go nowhere. NULL is allowed. */
batchla_status batchla_monitor_destroy(batchla_monitor *monitor);

/* The name of a BATCHLA_OP_*, in static storage. Never NULL. */
const char *batchla_op_name(int32_t operation);

/* Says what is wrong with a fault's item, in words that follow "the matrix" or "the index", such as "is
 * singular: pivot 2 is exactly zero". */
batchla_status batchla_fault_message(
    const batchla_fault *fault, /* only operation, stage and code are read, so it can be made up from info */
    char *text,                 /* output, cut to fit with its closing zero */
    size_t capacity);           /* the bytes of text; 256 hold every message */

/* ---- Operations ---------------------------------------------------------------------------------------- */

/* Matrices are the last two axes, and [...] stands for the batch axes before them. Matrix operations take
 * float16, bfloat16, float32, float64, complex64 and complex128. A failed item's results are NaN, and the
 * other items are not affected.
 *
 * info has two slots for each item, one for each stage. With shape [...] it has one, as in LAPACK: slot 0
 * if that is not zero, else slot 1's error, and never a warning.
 *
 * Each operation has a twin, batchla_OP_workspace_size, which puts in *bytes the workspace that the call
 * needs. It also compiles and loads the call's kernels, which may wait for the device. The tensors' data
 * may be NULL there. */

/* How one call runs. NULL, or zero in a field, means the default. */
typedef struct batchla_launch {
  size_t size;              /* sizeof(batchla_launch). */
  void *stream;             /* A cudaStream_t or CUstream. NULL is the legacy default stream: of the
                             * current context if that is on the handle's GPU, else of the primary context.
                             * A CPU handle ignores it. */
  void *workspace;          /* Scratch memory on the handle's device, of any alignment and contents. With
                             * NULL, a call that needs some takes it from the stream-ordered allocator; on
                             * a GPU that has none, the call allocates and waits. */
  size_t workspace_size;    /* Bytes in workspace. */
  batchla_monitor *monitor; /* Where faults are recorded; NULL records none, but see
                             * BATCHLA_INDEX_OUT_OF_RANGE. */
  uint64_t tag;             /* The caller's own value, returned with a fault of this call. */
} batchla_launch;

/* Options of batchla_inv. NULL, or zero in a field, means the default. */
typedef struct batchla_inv_options {
  size_t size;                 /* sizeof(batchla_inv_options). */
  const batchla_tensor *rcond; /* An optional output of shape [...]: 1 / (|A| |X|) in the infinity norm,
                                * for the computed inverse X. It is float64 for float64 and complex128,
                                * else float32. It is 0 for a zero pivot or an overflow, NaN for non-finite
                                * input, and 1 for n = 0. */
} batchla_inv_options;

/* Inverts each matrix, with partial pivoting. */
batchla_status batchla_inv(
    batchla_handle *handle,             /* from batchla_create */
    const batchla_tensor *a,            /* [..., n, n] */
    const batchla_tensor *out,          /* output, like a; may be exactly a */
    const batchla_tensor *info,         /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_inv_options *options, /* or NULL */
    const batchla_launch *launch);      /* stream, workspace and monitor; or NULL */

batchla_status batchla_inv_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *out, const batchla_tensor *info, const batchla_inv_options *options, size_t *bytes);

/* Options of batchla_solve. There are none yet; pass NULL. */
typedef struct batchla_solve_options {
  size_t size; /* sizeof(batchla_solve_options). */
} batchla_solve_options;

/* Solves A X = B by LU with partial pivoting. A matrix that several items share is factored once. NaN in b
 * spoils its own column and is no fault. */
batchla_status batchla_solve(
    batchla_handle *handle,               /* from batchla_create */
    const batchla_tensor *a,              /* [..., n, n] */
    const batchla_tensor *b,              /* [..., n, k], or [n] for one vector. Its batch axes broadcast
                                           * with those of a */
    const batchla_tensor *x,              /* output: the broadcast batch axes, then [n, k] or [n]; may be
                                           * exactly b */
    const batchla_tensor *info,           /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_solve_options *options, /* or NULL */
    const batchla_launch *launch);        /* stream, workspace and monitor; or NULL */

batchla_status batchla_solve_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *b, const batchla_tensor *x, const batchla_tensor *info,
    const batchla_solve_options *options, size_t *bytes);

/* Options of batchla_lu_factor. NULL, or zero in a field, means the default. */
typedef struct batchla_lu_factor_options {
  size_t size;                       /* sizeof(batchla_lu_factor_options). */
  const batchla_tensor *permutation; /* An optional int32 output of shape [..., m]: row i of L U is row
                                      * permutation[i] of A, from 0. */
} batchla_lu_factor_options;

/* Factors each matrix as P A = L U with partial pivoting, in LAPACK's form. A singular matrix keeps its
 * valid factors; other failures give NaN, and pivots that swap nothing. */
batchla_status batchla_lu_factor(
    batchla_handle *handle,                   /* from batchla_create */
    const batchla_tensor *a,                  /* [..., m, n] */
    const batchla_tensor *lu,                 /* output, like a; may be exactly a */
    const batchla_tensor *pivots,             /* output, int32 [..., min(m, n)]: step k swapped row k with
                                               * row pivots[k], counted from 1 */
    const batchla_tensor *info,               /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_lu_factor_options *options, /* or NULL */
    const batchla_launch *launch);            /* stream, workspace and monitor; or NULL */

batchla_status batchla_lu_factor_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *lu, const batchla_tensor *pivots, const batchla_tensor *info,
    const batchla_lu_factor_options *options, size_t *bytes);

/* Options of batchla_lu_solve. NULL, or zero in a field, means the default. */
typedef struct batchla_lu_solve_options {
  size_t size;      /* sizeof(batchla_lu_solve_options). */
  int32_t adjoint;  /* 1 solves with the conjugate transpose of A. */
  int32_t reserved; /* Must be zero. */
} batchla_lu_solve_options;

/* As batchla_solve, with factors that are given. It never warns, since it does not have the matrix. */
batchla_status batchla_lu_solve(
    batchla_handle *handle,                  /* from batchla_create */
    const batchla_tensor *lu,                /* [..., n, n], from batchla_lu_factor or LAPACK's getrf */
    const batchla_tensor *pivots,            /* int32 [..., n]. Pivot k, counted from 1, lies from k to n;
                                              * any other is the fault BATCHLA_INFO_BAD_PIVOT */
    const batchla_tensor *b,                 /* [..., n, k], or [n] for one vector. Its batch axes
                                              * broadcast with those of lu */
    const batchla_tensor *x,                 /* output: the broadcast batch axes, then [n, k] or [n]; may
                                              * be exactly b */
    const batchla_tensor *info,              /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_lu_solve_options *options, /* or NULL */
    const batchla_launch *launch);           /* stream, workspace and monitor; or NULL */

batchla_status batchla_lu_solve_workspace_size(batchla_handle *handle, const batchla_tensor *lu,
    const batchla_tensor *pivots, const batchla_tensor *b, const batchla_tensor *x,
    const batchla_tensor *info, const batchla_lu_solve_options *options, size_t *bytes);

/* Options of batchla_lu_inv. There are none yet; pass NULL. */
typedef struct batchla_lu_inv_options {
  size_t size; /* sizeof(batchla_lu_inv_options). */
} batchla_lu_inv_options;

/* Inverts each matrix from its factors, as LAPACK's getri does. Its faults are those of batchla_lu_solve.
 * Where the factors are not needed, batchla_inv is quicker. */
batchla_status batchla_lu_inv(
    batchla_handle *handle,                /* from batchla_create */
    const batchla_tensor *lu,              /* [..., n, n], from batchla_lu_factor or LAPACK's getrf */
    const batchla_tensor *pivots,          /* int32 [..., n], counted from 1 */
    const batchla_tensor *out,             /* output, like lu */
    const batchla_tensor *info,            /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_lu_inv_options *options, /* or NULL */
    const batchla_launch *launch);         /* stream, workspace and monitor; or NULL */

batchla_status batchla_lu_inv_workspace_size(batchla_handle *handle, const batchla_tensor *lu,
    const batchla_tensor *pivots, const batchla_tensor *out, const batchla_tensor *info,
    const batchla_lu_inv_options *options, size_t *bytes);

/* Options of batchla_det. There are none yet; pass NULL. */
typedef struct batchla_det_options {
  size_t size; /* sizeof(batchla_det_options). */
} batchla_det_options;

/* The determinant of each matrix. A singular one gives 0, and one that holds NaN or Inf gives NaN; neither
 * is a fault. */
batchla_status batchla_det(
    batchla_handle *handle,             /* from batchla_create */
    const batchla_tensor *a,            /* [..., n, n] */
    const batchla_tensor *out,          /* output, [...], of the dtype of a */
    const batchla_det_options *options, /* or NULL */
    const batchla_launch *launch);      /* stream, workspace and monitor; or NULL */

batchla_status batchla_det_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *out, const batchla_det_options *options, size_t *bytes);

/* Options of batchla_slogdet. There are none yet; pass NULL. */
typedef struct batchla_slogdet_options {
  size_t size; /* sizeof(batchla_slogdet_options). */
} batchla_slogdet_options;

/* As batchla_det, in two parts that do not overflow. A singular matrix gives 0 and -Inf. */
batchla_status batchla_slogdet(
    batchla_handle *handle,                 /* from batchla_create */
    const batchla_tensor *a,                /* [..., n, n] */
    const batchla_tensor *sign,             /* output, [...], of the dtype of a; of modulus 1, if complex */
    const batchla_tensor *logabsdet,        /* output, [...], of the dtype of its real part: the natural
                                             * logarithm of the modulus */
    const batchla_slogdet_options *options, /* or NULL */
    const batchla_launch *launch);          /* stream, workspace and monitor; or NULL */

batchla_status batchla_slogdet_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *sign, const batchla_tensor *logabsdet, const batchla_slogdet_options *options,
    size_t *bytes);

/* Options of batchla_svd. There are none yet; pass NULL. */
typedef struct batchla_svd_options {
  size_t size; /* sizeof(batchla_svd_options). */
} batchla_svd_options;

/* Decomposes each matrix as U diag(S) Vh. In each row of Vh, the first entry with at least 0.9 of the
 * largest magnitude is real and positive. With k = min(m, n), some shapes with k > 256 run on cuSOLVER:
 * they wait for the stream, and are refused under a capture. */
batchla_status batchla_svd(
    batchla_handle *handle,             /* from batchla_create */
    const batchla_tensor *a,            /* [..., m, n] */
    const batchla_tensor *u,            /* output, [..., m, k] (thin) or [..., m, m] (full), of the dtype
                                         * of a; or NULL */
    const batchla_tensor *s,            /* output, [..., k], descending, of the dtype of its real part */
    const batchla_tensor *vh,           /* output, [..., k, n] (thin) or [..., n, n] (full), of the dtype
                                         * of a; or NULL */
    const batchla_tensor *info,         /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_svd_options *options, /* or NULL */
    const batchla_launch *launch);      /* stream, workspace and monitor; or NULL */

batchla_status batchla_svd_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *u, const batchla_tensor *s, const batchla_tensor *vh, const batchla_tensor *info,
    const batchla_svd_options *options, size_t *bytes);

/* Options of batchla_pinv. NULL, or zero in a field, means the default. */
typedef struct batchla_pinv_options {
  size_t size;      /* sizeof(batchla_pinv_options). */
  int32_t has_rtol; /* 1 to use rtol. The default is max(m, n) times 2^-23, or 2^-52 in double precision,
                     * but at most 2^-10. For float16 it is at least 2^-13, and for bfloat16 it is 2^-10. */
  int32_t reserved; /* Must be zero. */
  double rtol;      /* Singular values up to rtol times the largest count as zero. Without has_rtol it must
                     * be zero. */
} batchla_pinv_options;

/* Gives the pseudo-inverse of each matrix. It fails and waits as batchla_svd does. */
batchla_status batchla_pinv(
    batchla_handle *handle,              /* from batchla_create */
    const batchla_tensor *a,             /* [..., m, n] */
    const batchla_tensor *out,           /* output, [..., n, m], of the dtype of a */
    const batchla_tensor *info,          /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_pinv_options *options, /* or NULL */
    const batchla_launch *launch);       /* stream, workspace and monitor; or NULL */

batchla_status batchla_pinv_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *out, const batchla_tensor *info, const batchla_pinv_options *options,
    size_t *bytes);

/* Options of batchla_pinv_each. There are none yet; pass NULL. */
typedef struct batchla_pinv_each_options {
  size_t size; /* sizeof(batchla_pinv_each_options). */
} batchla_pinv_each_options;

/* As batchla_pinv, with an rtol for each matrix. One that is negative or NaN fails its item, with 1 in
 * slot 0 of info. Faults carry BATCHLA_OP_PINV. */
batchla_status batchla_pinv_each(
    batchla_handle *handle,                   /* from batchla_create */
    const batchla_tensor *a,                  /* [..., m, n] */
    const batchla_tensor *rtol,               /* [...], which broadcasts with the batch axes of a. float64
                                               * if a is in double precision, else float32 */
    const batchla_tensor *out,                /* output, [..., n, m], of the dtype of a */
    const batchla_tensor *info,               /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_pinv_each_options *options, /* or NULL */
    const batchla_launch *launch);            /* stream, workspace and monitor; or NULL */

batchla_status batchla_pinv_each_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *rtol, const batchla_tensor *out, const batchla_tensor *info,
    const batchla_pinv_each_options *options, size_t *bytes);

/* Options of batchla_polar_factor. NULL, or zero in a field, means the default. */
typedef struct batchla_polar_factor_options {
  size_t size;      /* sizeof(batchla_polar_factor_options). */
  int32_t rotation; /* 1 for the nearest matrix with determinant +1. a must then be real and square. */
  int32_t reserved; /* Must be zero. */
} batchla_polar_factor_options;

/* Gives the nearest matrix with orthonormal columns (rows, if wide) to each matrix. That of a zero matrix
 * is the identity. It fails and waits as batchla_svd does. */
batchla_status batchla_polar_factor(
    batchla_handle *handle,                      /* from batchla_create */
    const batchla_tensor *a,                     /* [..., m, n] */
    const batchla_tensor *out,                   /* output, like a */
    const batchla_tensor *info,                  /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_polar_factor_options *options, /* or NULL */
    const batchla_launch *launch);               /* stream, workspace and monitor; or NULL */

batchla_status batchla_polar_factor_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *out, const batchla_tensor *info, const batchla_polar_factor_options *options,
    size_t *bytes);

/* Options of batchla_diagonal. NULL, or zero in a field, means the default. */
typedef struct batchla_diagonal_options {
  size_t size;    /* sizeof(batchla_diagonal_options). */
  int64_t offset; /* Which diagonal: above the main one if positive, below it if negative. */
} batchla_diagonal_options;

/* Copies a diagonal of each matrix. */
batchla_status batchla_diagonal(
    batchla_handle *handle,                  /* from batchla_create */
    const batchla_tensor *a,                 /* [..., m, n], of any dtype */
    const batchla_tensor *out,               /* output, [..., length], of that dtype. A diagonal beyond the
                                              * matrix has length 0 */
    const batchla_diagonal_options *options, /* or NULL */
    const batchla_launch *launch);           /* stream, workspace and monitor; or NULL */

batchla_status batchla_diagonal_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *out, const batchla_diagonal_options *options, size_t *bytes);

/* Options of batchla_diag_embed. NULL, or zero in a field, means the default. */
typedef struct batchla_diag_embed_options {
  size_t size;    /* sizeof(batchla_diag_embed_options). */
  int64_t offset; /* Which diagonal: above the main one if positive, below it if negative. */
} batchla_diag_embed_options;

/* Writes matrices that are zero but for one diagonal. */
batchla_status batchla_diag_embed(
    batchla_handle *handle,                    /* from batchla_create */
    const batchla_tensor *a,                   /* [..., length], of any dtype */
    const batchla_tensor *out,                 /* output, [..., m, n], of that dtype, for any m and n whose
                                                * diagonal the vectors fit in. A longer diagonal ends in
                                                * zeros */
    const batchla_diag_embed_options *options, /* or NULL */
    const batchla_launch *launch);             /* stream, workspace and monitor; or NULL */

batchla_status batchla_diag_embed_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *out, const batchla_diag_embed_options *options, size_t *bytes);

#define BATCHLA_SIDE_LEFT 0  /* batchla_searchsorted_options.side: the first place where the key could be
                              * inserted. */
#define BATCHLA_SIDE_RIGHT 1 /* batchla_searchsorted_options.side: the last place where the key could be
                              * inserted. */

/* Options of batchla_searchsorted. NULL, or zero in a field, means the default. */
typedef struct batchla_searchsorted_options {
  size_t size;      /* sizeof(batchla_searchsorted_options). */
  int32_t side;     /* A BATCHLA_SIDE_*. */
  int32_t reserved; /* Must be zero. */
} batchla_searchsorted_options;

/* Finds where each key would be inserted into an ascending array. Each input has any integer or real float
 * dtype, and they are compared exactly. NaN sorts last, and -0 equals +0. An array that is not sorted
 * gives unspecified places from 0 to n. */
batchla_status batchla_searchsorted(
    batchla_handle *handle,                      /* from batchla_create */
    const batchla_tensor *sorted,                /* [n] or [..., n] */
    const batchla_tensor *keys,                  /* any shape for one array, else [..., k] */
    const batchla_tensor *out,                   /* output, of the shape of keys: int64, or int32 if n is
                                                  * below 2^31 */
    const batchla_searchsorted_options *options, /* or NULL */
    const batchla_launch *launch);               /* stream, workspace and monitor; or NULL */

batchla_status batchla_searchsorted_workspace_size(batchla_handle *handle, const batchla_tensor *sorted,
    const batchla_tensor *keys, const batchla_tensor *out, const batchla_searchsorted_options *options,
    size_t *bytes);

#define BATCHLA_MODE_RAISE 0 /* mode: a negative index counts from the end. One out of range is a fault; it
                              * gives zeros, or adds nothing. */
#define BATCHLA_MODE_FILL 1  /* mode: as BATCHLA_MODE_RAISE, and info counts the same, but it is no fault:
                              * no monitor or status tells of it. */
#define BATCHLA_MODE_WRAP 2  /* mode: an index is taken modulo the length, rounding down. On an empty axis
                              * it acts as BATCHLA_MODE_RAISE. */
#define BATCHLA_MODE_CLIP 3  /* mode: a negative index means 0, and one too large the last. On an empty
                              * axis it acts as BATCHLA_MODE_RAISE. */

/* Options of batchla_take. NULL, or zero in a field, means the default. */
typedef struct batchla_take_options {
  size_t size;        /* sizeof(batchla_take_options). */
  int32_t axis;       /* The axis of a that is indexed, from the end if negative. It comes after the batch
                       * axes. */
  int32_t batch_dims; /* How many leading axes of a and indices pair up, so that each item has its own
                       * indices. */
  int32_t mode;       /* A BATCHLA_MODE_*. */
  int32_t reserved;   /* Must be zero. */
} batchla_take_options;

/* Copies the slices that indices name along an axis. An index out of range gives zeros. In
 * BATCHLA_MODE_RAISE with neither info nor a monitor, it also gives BATCHLA_INDEX_OUT_OF_RANGE. */
batchla_status batchla_take(
    batchla_handle *handle,              /* from batchla_create */
    const batchla_tensor *a,             /* of any dtype */
    const batchla_tensor *indices,       /* of any integer dtype */
    const batchla_tensor *out,           /* output: the dtype of a, and its shape with that axis replaced
                                          * by the shape of indices less the batch axes */
    const batchla_tensor *info,          /* output, int64 [2]: how many indices are out of range, and the
                                          * row-major position of the first, or -1; or NULL */
    const batchla_take_options *options, /* or NULL */
    const batchla_launch *launch);       /* stream, workspace and monitor; or NULL */

batchla_status batchla_take_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *indices, const batchla_tensor *out, const batchla_tensor *info,
    const batchla_take_options *options, size_t *bytes);

/* Options of batchla_index_add. NULL, or zero in a field, means the default. */
typedef struct batchla_index_add_options {
  size_t size;           /* sizeof(batchla_index_add_options). */
  int32_t axis;          /* The axis of target that is indexed, from the end if negative. It comes after
                          * the batch axes. */
  int32_t batch_dims;    /* How many leading axes of target and indices pair up, so that each item has its
                          * own indices. */
  int32_t mode;          /* A BATCHLA_MODE_*. */
  int32_t deterministic; /* 1 for the same bits on every run. */
} batchla_index_add_options;

/* Adds slices to those that indices name: the adjoint of batchla_take, with the same status. An index out
 * of range adds nothing. Halves are summed in float32 and rounded once; integers wrap. */
batchla_status batchla_index_add(
    batchla_handle *handle,                   /* from batchla_create */
    const batchla_tensor *target,             /* read and written; of any integer, float or complex dtype */
    const batchla_tensor *indices,            /* of any integer dtype */
    const batchla_tensor *source,             /* of the shape that batchla_take would give. It has the
                                               * dtype of target, or one of them is float32 and the other
                                               * float16 or bfloat16 */
    const batchla_tensor *info,               /* output, as in batchla_take; or NULL */
    const batchla_index_add_options *options, /* or NULL */
    const batchla_launch *launch);            /* stream, workspace and monitor; or NULL */

batchla_status batchla_index_add_workspace_size(batchla_handle *handle, const batchla_tensor *target,
    const batchla_tensor *indices, const batchla_tensor *source, const batchla_tensor *info,
    const batchla_index_add_options *options, size_t *bytes);

/* Options of batchla_matmul. NULL, or zero in a field, means the default. */
typedef struct batchla_matmul_options {
  size_t size;         /* sizeof(batchla_matmul_options). */
  int32_t conjugate_a; /* 1 to multiply by the conjugates of the entries of a. It does not transpose;
                        * strides do that. */
  int32_t conjugate_b; /* The same for b. */
  int32_t has_alpha;   /* 1 to use alpha and alpha_imag. The default factor is 1. */
  int32_t reserved;    /* Must be zero. */
  double alpha;        /* The real part of the product's factor. Without has_alpha it must be zero. */
  double alpha_imag;   /* Its imaginary part. Without has_alpha, and for a real dtype, it must be zero. */
} batchla_matmul_options;

/* Gives alpha A B + add. All have one dtype. It needs no workspace, and has no faults. */
batchla_status batchla_matmul(
    batchla_handle *handle,                /* from batchla_create */
    const batchla_tensor *a,               /* [..., m, k], or one vector [k] */
    const batchla_tensor *b,               /* [..., k, n], or one vector [k]. Its batch axes broadcast with
                                            * those of a */
    const batchla_tensor *add,             /* broadcasts to the shape of out; or NULL */
    const batchla_tensor *out,             /* output: the broadcast batch axes, then [m, n], less the axis
                                            * that a vector lacks; may be exactly add */
    const batchla_matmul_options *options, /* or NULL */
    const batchla_launch *launch);         /* stream, workspace and monitor; or NULL */

batchla_status batchla_matmul_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *b, const batchla_tensor *add, const batchla_tensor *out,
    const batchla_matmul_options *options, size_t *bytes);

/* Options of batchla_cholesky, batchla_cholesky_solve and batchla_solve_pos. NULL, or zero in a field,
 * means the default. */
typedef struct batchla_cholesky_options {
  size_t size;      /* sizeof(batchla_cholesky_options). */
  int32_t upper;    /* 1 for the upper triangle, and A = U^H U. The default is the lower one, and A = L
                     * L^H. */
  int32_t reserved; /* Must be zero. */
} batchla_cholesky_options;

/* Factors each Hermitian positive definite matrix as A = L L^H. Slot 0 of info is k if leading minor k is
 * the first that is not positive definite, and that factor is all NaN. */
batchla_status batchla_cholesky(
    batchla_handle *handle,                  /* from batchla_create */
    const batchla_tensor *a,                 /* [..., n, n]. Only the named triangle counts, and of the
                                              * diagonal only the real part */
    const batchla_tensor *factor,            /* output, like a, with zeros in the other triangle; may be
                                              * exactly a */
    const batchla_tensor *info,              /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_cholesky_options *options, /* or NULL */
    const batchla_launch *launch);           /* stream, workspace and monitor; or NULL */

batchla_status batchla_cholesky_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *factor, const batchla_tensor *info, const batchla_cholesky_options *options,
    size_t *bytes);

/* As batchla_solve, for the A whose Cholesky factor is given. Slot 0 of info is the first zero on the
 * factor's diagonal, counted from 1. */
batchla_status batchla_cholesky_solve(
    batchla_handle *handle,                  /* from batchla_create */
    const batchla_tensor *factor,            /* [..., n, n], from batchla_cholesky or LAPACK's potrf. Only
                                              * the named triangle counts */
    const batchla_tensor *b,                 /* [..., n, k], or [n] for one vector. Its batch axes
                                              * broadcast with those of factor */
    const batchla_tensor *x,                 /* output: the broadcast batch axes, then [n, k] or [n]; may
                                              * be exactly b */
    const batchla_tensor *info,              /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_cholesky_options *options, /* or NULL */
    const batchla_launch *launch);           /* stream, workspace and monitor; or NULL */

batchla_status batchla_cholesky_solve_workspace_size(batchla_handle *handle, const batchla_tensor *factor,
    const batchla_tensor *b, const batchla_tensor *x, const batchla_tensor *info,
    const batchla_cholesky_options *options, size_t *bytes);

/* As batchla_solve, by Cholesky factorization. Slot 0 of info is as in batchla_cholesky. */
batchla_status batchla_solve_pos(
    batchla_handle *handle,                  /* from batchla_create */
    const batchla_tensor *a,                 /* [..., n, n], Hermitian positive definite. Only the named
                                              * triangle counts */
    const batchla_tensor *b,                 /* [..., n, k], or [n] for one vector. Its batch axes
                                              * broadcast with those of a */
    const batchla_tensor *x,                 /* output: the broadcast batch axes, then [n, k] or [n]; may
                                              * be exactly b */
    const batchla_tensor *info,              /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_cholesky_options *options, /* or NULL */
    const batchla_launch *launch);           /* stream, workspace and monitor; or NULL */

batchla_status batchla_solve_pos_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *b, const batchla_tensor *x, const batchla_tensor *info,
    const batchla_cholesky_options *options, size_t *bytes);

/* Options of batchla_solve_triangular. NULL, or zero in a field, means the default. */
typedef struct batchla_solve_triangular_options {
  size_t size;           /* sizeof(batchla_solve_triangular_options). */
  int32_t upper;         /* 1 for the upper triangle of a. The default is the lower one. */
  int32_t right;         /* 1 solves X A = B. */
  int32_t unitriangular; /* 1 takes the diagonal for ones, whatever it holds. */
  int32_t conjugate_a;   /* 1 solves with the conjugates of the entries of a. It does not transpose;
                          * strides do that. */
} batchla_solve_triangular_options;

/* As batchla_solve, for a triangle. Slot 0 of info is the first zero on its diagonal, counted from 1. With
 * options.right, b and x have shape [..., k, n]. */
batchla_status batchla_solve_triangular(
    batchla_handle *handle,                          /* from batchla_create */
    const batchla_tensor *a,                         /* [..., n, n]. Only the named triangle counts */
    const batchla_tensor *b,                         /* [..., n, k], or [n] for one vector. Its batch axes
                                                      * broadcast with those of a */
    const batchla_tensor *x,                         /* output: the broadcast batch axes, then [n, k] or
                                                      * [n]; may be exactly b */
    const batchla_tensor *info,                      /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_solve_triangular_options *options, /* or NULL */
    const batchla_launch *launch);                   /* stream, workspace and monitor; or NULL */

batchla_status batchla_solve_triangular_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *b, const batchla_tensor *x, const batchla_tensor *info,
    const batchla_solve_triangular_options *options, size_t *bytes);

/* Options of batchla_qr. NULL, or zero in a field, means the default. */
typedef struct batchla_qr_options {
  size_t size;      /* sizeof(batchla_qr_options). */
  int32_t complete; /* 1 for a square Q, and an R of the shape of a. */
  int32_t reserved; /* Must be zero. */
} batchla_qr_options;

/* Factors each matrix as Q R, by Householder reflections. Let k = min(m, n), or m with options.complete. */
batchla_status batchla_qr(
    batchla_handle *handle,            /* from batchla_create */
    const batchla_tensor *a,           /* [..., m, n] */
    const batchla_tensor *q,           /* output, [..., m, k], or NULL for R alone. Its columns are
                                        * orthonormal at any rank */
    const batchla_tensor *r,           /* output, [..., k, n]: upper triangular, with a diagonal that is
                                        * real and not negative */
    const batchla_tensor *info,        /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_qr_options *options, /* or NULL */
    const batchla_launch *launch);     /* stream, workspace and monitor; or NULL */

batchla_status batchla_qr_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *q, const batchla_tensor *r, const batchla_tensor *info,
    const batchla_qr_options *options, size_t *bytes);

/* Options of batchla_lstsq. NULL, or zero in a field, means the default. */
typedef struct batchla_lstsq_options {
  size_t size;      /* sizeof(batchla_lstsq_options). */
  int32_t has_rtol; /* 1 to use rtol. The default is that of batchla_pinv. */
  int32_t reserved; /* Must be zero. */
  double rtol;      /* Singular values up to rtol times the largest count as zero. Without has_rtol it must
                     * be zero. */
} batchla_lstsq_options;

/* Gives the X of least norm that minimises |B - A X|, at any rank. NaN in b spoils its own column and is
 * no fault. */
batchla_status batchla_lstsq(
    batchla_handle *handle,               /* from batchla_create */
    const batchla_tensor *a,              /* [..., m, n] */
    const batchla_tensor *b,              /* [..., m, k], or [m] for one vector. Its batch axes broadcast
                                           * with those of a */
    const batchla_tensor *x,              /* output: the broadcast batch axes, then [n, k] or [n] */
    const batchla_tensor *residuals,      /* NULL, or an output [..., k], without k for one vector: the
                                           * squared norm of each column of B - A X, in float64 for double
                                           * precision and else in float32 */
    const batchla_tensor *rank,           /* NULL, or an int32 output [...]. A failed item's is -1 */
    const batchla_tensor *info,           /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_lstsq_options *options, /* or NULL */
    const batchla_launch *launch);        /* stream, workspace and monitor; or NULL */

batchla_status batchla_lstsq_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *b, const batchla_tensor *x, const batchla_tensor *residuals,
    const batchla_tensor *rank, const batchla_tensor *info, const batchla_lstsq_options *options,
    size_t *bytes);

/* Options of batchla_eigh. NULL, or zero in a field, means the default. */
typedef struct batchla_eigh_options {
  size_t size;      /* sizeof(batchla_eigh_options). */
  int32_t upper;    /* 1 if the upper triangle of a counts, and not the lower one. */
  int32_t reserved; /* Must be zero. */
} batchla_eigh_options;

/* Decomposes each Hermitian matrix as V diag(w) V^H. It never waits. */
batchla_status batchla_eigh(
    batchla_handle *handle,              /* from batchla_create */
    const batchla_tensor *a,             /* [..., n, n]. Only one triangle counts, and the real part of the
                                          * diagonal */
    const batchla_tensor *w,             /* output, [..., n], real, of the precision of a: the eigenvalues,
                                          * ascending */
    const batchla_tensor *v,             /* output, [..., n, n], or NULL for the values alone. It may be
                                          * exactly a. Its columns are orthonormal, and in each the first
                                          * entry with 0.9 of the largest magnitude is real and positive */
    const batchla_tensor *info,          /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_eigh_options *options, /* or NULL */
    const batchla_launch *launch);       /* stream, workspace and monitor; or NULL */

batchla_status batchla_eigh_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *w, const batchla_tensor *v, const batchla_tensor *info,
    const batchla_eigh_options *options, size_t *bytes);

#define BATCHLA_FUNCTION_POWER 0 /* batchla_hermitian_function_options.function: the power p of a positive
                                  * semidefinite matrix. */
#define BATCHLA_FUNCTION_LOG 1   /* batchla_hermitian_function_options.function: the logarithm of a
                                  * positive definite matrix. */
#define BATCHLA_FUNCTION_EXP 2   /* batchla_hermitian_function_options.function: the exponential. */
#define BATCHLA_FUNCTION_PINV 3  /* batchla_hermitian_function_options.function: the pseudo-inverse. */

/* Options of batchla_hermitian_function. NULL, or zero in a field, means the default. */
typedef struct batchla_hermitian_function_options {
  size_t size;      /* sizeof(batchla_hermitian_function_options). */
  int32_t function; /* A BATCHLA_FUNCTION_* value. */
  int32_t has_rtol; /* 1 to use rtol, for a power or the pseudo-inverse. A power's default is 4 sqrt(n)
                     * times 2^-23, or 2^-52 in double precision. The pseudo-inverse's is that of
                     * batchla_pinv. */
  double p;         /* The exponent of a power. For the other functions it must be zero. */
  double rtol;      /* Eigenvalues up to rtol times the largest magnitude may be zero but for rounding. A
                     * negative power and the pseudo-inverse drop them, and other powers take the negative
                     * ones for zero. Without has_rtol it must be zero. */
} batchla_hermitian_function_options;

/* Gives V f(w) V^H for each Hermitian matrix V diag(w) V^H. An eigenvalue outside the domain of f is the
 * fault BATCHLA_INFO_INDEFINITE. It never waits. */
batchla_status batchla_hermitian_function(
    batchla_handle *handle,                            /* from batchla_create */
    const batchla_tensor *a,                           /* [..., n, n]. Only the lower triangle counts, and
                                                        * the real part of the diagonal */
    const batchla_tensor *out,                         /* output, [..., n, n], with both triangles. It may
                                                        * be exactly a */
    const batchla_tensor *info,                        /* output, int32 [..., 2] or [...]; or NULL */
    const batchla_hermitian_function_options *options, /* or NULL */
    const batchla_launch *launch);                     /* stream, workspace and monitor; or NULL */

batchla_status batchla_hermitian_function_workspace_size(batchla_handle *handle, const batchla_tensor *a,
    const batchla_tensor *out, const batchla_tensor *info, const batchla_hermitian_function_options *options,
    size_t *bytes);

/* ---- For bindings: the table of operations, and plans -------------------------------------------------- */

#define BATCHLA_ROLE_INPUT 1     /* batchla_operand.role: it is read. */
#define BATCHLA_ROLE_OUTPUT 2    /* batchla_operand.role: it is written. */
#define BATCHLA_ROLE_IN_PLACE 3  /* batchla_operand.role: it is read and written. */
#define BATCHLA_OPTION_FLAG 0    /* batchla_option.kind: 0 or 1. */
#define BATCHLA_OPTION_INTEGER 1 /* batchla_option.kind: any integer. */
#define BATCHLA_OPTION_REAL 2    /* batchla_option.kind: a real number, or none. */
#define BATCHLA_OPTION_CHOICE 3  /* batchla_option.kind: the position of a word among the option's choices. */

/* One operation. The texts in this struct and the next two are in static storage. */
typedef struct batchla_op {
  size_t size;            /* Set this to sizeof(batchla_op) before asking. */
  const char *name;       /* As in Python. It never changes, whereas the operation's place in the table
                           * may. */
  const char *schema;     /* The signature of its PyTorch operator, whose arguments are named as its inputs
                           * and options; or "". */
  int32_t code;           /* The BATCHLA_OP_* that its faults carry. */
  int32_t operand_count;  /* Inputs come first. A later release may add optional outputs at the end. */
  int32_t option_count;   /* A later release may add options at the end. */
  int32_t has_shapes;     /* 1 if the operands state its shapes. Otherwise only a plan can tell them. */
  int64_t captured_below; /* A graph can capture every call whose first input has fewer rows, or fewer
                           * columns, than this. */
} batchla_op;

#define BATCHLA_BROADCAST_NONE 0      /* batchla_operand.broadcasts: its batch axes equal the first
                                       * input's, or it is no input. */
#define BATCHLA_BROADCAST_BATCH 1     /* batchla_operand.broadcasts: its batch axes broadcast with the
                                       * first input's. */
#define BATCHLA_BROADCAST_TO_OUTPUT 2 /* batchla_operand.broadcasts: all its axes broadcast to the output's
                                       * shape, which it cannot enlarge. */
#define BATCHLA_RULE_ANY 0            /* batchla_operand.dtype: any dtype that the operation's manual page
                                       * allows. */
#define BATCHLA_RULE_FLOAT 1          /* batchla_operand.dtype: one of the six float and complex types. */
#define BATCHLA_RULE_SAME 2           /* batchla_operand.dtype: that of the first input. */
#define BATCHLA_RULE_PART 3           /* batchla_operand.dtype: that of the first input's real part. */
#define BATCHLA_RULE_REAL 4           /* batchla_operand.dtype: float64 if the first input is in double
                                       * precision, else float32. */
#define BATCHLA_RULE_INT32 5          /* batchla_operand.dtype: int32. */
#define BATCHLA_RULE_INT64 6          /* batchla_operand.dtype: int64. */

/* One tensor of an operation. */
typedef struct batchla_operand {
  size_t size;         /* Set this to sizeof(batchla_operand) before asking. */
  const char *name;    /* As a plan's messages give it. */
  const char *shape;   /* The sizes of one item, after the batch axes, such as "n, n". An input's are
                        * names. An output's are Python expressions in those names, the flags and min. A
                        * name that ends in "?" is an axis that a lone vector lacks. */
  int32_t role;        /* A BATCHLA_ROLE_*. */
  int32_t dtype;       /* A BATCHLA_RULE_*. */
  int32_t is_optional; /* 1 for an operand that a call may do without. */
  int32_t broadcasts;  /* A BATCHLA_BROADCAST_*. */
} batchla_operand;

/* One option of an operation. */
typedef struct batchla_option {
  size_t size;         /* Set this to sizeof(batchla_option) before asking. */
  const char *name;    /* As in Python. */
  const char *choices; /* The words of a BATCHLA_OPTION_CHOICE, with a space between them; or "". */
  int32_t kind;        /* A BATCHLA_OPTION_*. */
  int32_t reserved;    /* Zero. */
} batchla_option;

/* How many operations the table has. */
size_t batchla_op_count(void);

/* Describes one operation of the table. */
batchla_status batchla_op_describe(
    size_t index,    /* below batchla_op_count() */
    batchla_op *op); /* output, with its size set */

/* Describes one operand of an operation. */
batchla_status batchla_op_operand(
    size_t index,              /* of the operation */
    size_t position,           /* below its operand_count */
    batchla_operand *operand); /* output, with its size set */

/* Describes one option of an operation. */
batchla_status batchla_op_option(
    size_t index,            /* of the operation */
    size_t position,         /* below its option_count */
    batchla_option *option); /* output, with its size set */

/* One call's operation, layouts and options, with no addresses. It never changes, so threads and streams
 * can share it. */
typedef struct batchla_plan batchla_plan;

/* The value of one option. All zeros is its default. */
typedef struct batchla_value {
  int64_t integer; /* For a BATCHLA_OPTION_REAL, 1 to use real. */
  double real;     /* Read only for a BATCHLA_OPTION_REAL. */
} batchla_value;

/* What a plan is made from. */
typedef struct batchla_plan_request {
  size_t size;                          /* sizeof(batchla_plan_request). */
  size_t op;                            /* The operation's index in the table. */
  const batchla_tensor *const *tensors; /* A descriptor for each operand, in order; data is not read. NULL
                                         * for an output leaves its layout to the plan: row-major, in the
                                         * first input's memory. */
  size_t tensor_count;                  /* Of tensors. Operands beyond it are omitted. */
  uint64_t omitted;                     /* Bit i is set to do without the optional operand i. */
  const batchla_value *options;         /* A value for each option, in order. */
  size_t option_count;                  /* Of options. Those beyond it have their defaults. */
} batchla_plan_request;

/* What a plan needs, and what its runs may do. */
typedef struct batchla_plan_traits {
  size_t size;             /* Set this to sizeof(batchla_plan_traits) before asking. */
  size_t workspace_size;   /* In bytes. */
  int32_t can_fail;        /* 0 if no data can give a fault, so that there is nothing to wait for. */
  int32_t can_be_captured; /* 0 if it runs on a vendor's library, and so is refused under a stream capture. */
} batchla_plan_traits;

/* Checks a request, and compiles and loads its kernels, which may wait for the device. */
batchla_status batchla_plan_create(
    batchla_handle *handle,              /* must stay live as long as the plan is used */
    const batchla_plan_request *request, /* read during the call only */
    batchla_plan **plan);                /* output; NULL on failure */

/* Tells what a plan needs. */
batchla_status batchla_plan_describe(
    const batchla_plan *plan,     /* from batchla_plan_create */
    batchla_plan_traits *traits); /* output, with its size set */

/* Gives the layout of an operand. */
batchla_status batchla_plan_tensor(
    const batchla_plan *plan, /* from batchla_plan_create */
    size_t position,          /* of an operand that is not omitted */
    batchla_tensor *tensor);  /* output. data is NULL; shape and strides belong to the plan, and must not
                               * be written */

/* Runs a plan, as the operation's own export would run. */
batchla_status batchla_plan_run(
    const batchla_plan *plan,      /* from batchla_plan_create */
    void *const *data,             /* for each operand in order, the address of its element at index zero,
                                    * or of its array of pointers. That of an omitted operand is not read */
    const batchla_launch *launch); /* stream, workspace and monitor; or NULL */

/* Releases a plan without waiting. No call may be using it. Its queued work and graphs stay valid. NULL is
 * allowed. */
batchla_status batchla_plan_destroy(batchla_plan *plan);

#ifdef __cplusplus
}
#endif

#endif /* BATCHLA_H */
