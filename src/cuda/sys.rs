//! What we use of `cuda.h`. Results and enumerations are plain integers, because each new driver adds values.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::loader::functions;

pub type CUresult = c_int;
pub type CUdevice = c_int;
pub type CUdeviceptr = usize;
pub type CUcontext = *mut c_void;
pub type CUevent = *mut c_void;
pub type CUfunction = *mut c_void;
pub type CUgreenCtx = *mut c_void;
pub type CUkernel = *mut c_void;
pub type CUlibrary = *mut c_void;
pub type CUstream = *mut c_void;
type Pointers = *mut *mut c_void;

pub const CUDA_SUCCESS: CUresult = 0;
pub const CUDA_ERROR_OUT_OF_MEMORY: CUresult = 2;
pub const CUDA_ERROR_NOT_INITIALIZED: CUresult = 3;
pub const CUDA_ERROR_STUB_LIBRARY: CUresult = 34;

pub const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: c_int = 16;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: c_int = 87;
pub const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub const CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: c_int = 115;
pub const CU_EVENT_DISABLE_TIMING: c_uint = 2;
pub const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;
pub const CU_MEMHOSTALLOC_PORTABLE: c_uint = 1;
pub const CU_MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
pub const CU_STREAM_CAPTURE_MODE_RELAXED: c_int = 2;
pub const CU_STREAM_CAPTURE_STATUS_NONE: c_int = 0;
pub const CU_STREAM_NON_BLOCKING: c_uint = 1;
pub const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);
pub const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);

#[repr(C, align(8))]
pub struct CUlaunchAttribute {
    pub id: c_int,
    pub pad: c_int,
    /// A union, of which we use the first `int`.
    pub value: [c_int; 16],
}

#[repr(C)]
pub struct CUlaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: CUstream,
    pub attributes: *const CUlaunchAttribute,
    pub attribute_count: c_uint,
}

// In every driver.
functions!(pub Version {
    cuDriverGetVersion(*mut c_int);
});

// From CUDA 12.0 on.
functions!(pub Api {
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxGetId(CUcontext, *mut u64);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, CUdevice);
    cuDeviceGetCount(*mut c_int);
    cuDevicePrimaryCtxGetState(CUdevice, *mut c_uint, *mut c_int);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventQuery(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuFuncSetAttribute(CUfunction, c_int, c_int);
    cuGetErrorString(CUresult, *mut *const c_char);
    cuInit(c_uint);
    cuKernelGetFunction(*mut CUfunction, CUkernel);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, Pointers, Pointers);
    cuLibraryGetKernel(*mut CUkernel, CUlibrary, *const c_char);
    cuLibraryLoadData(*mut CUlibrary, *const c_void, *mut c_int, Pointers, c_uint, *mut c_int, Pointers,
        c_uint);
    cuLibraryUnload(CUlibrary);
    cuMemAllocAsync(*mut CUdeviceptr, usize, CUstream);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuMemFreeHost(*mut c_void);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, c_uint);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamGetId(CUstream, *mut u64);
    cuStreamIsCapturing(CUstream, *mut c_int);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
});

// From CUDA 12.5 on, as are the streams of green contexts.
functions!(pub Green {
    cuStreamGetCtx_v2(CUstream, *mut CUcontext, *mut CUgreenCtx);
});
