//! The CUDA driver: loading it, its errors, and scopes that restore the caller's thread state.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};

use crate::error::{Error, Result, ensure};

/// The first driver with `cuLibraryLoadData`, and so with every symbol that we use.
const OLDEST_VERSION: c_int = 12_000;

/// Calls a driver function and turns its result into ours. It needs an `unsafe` block, and [`start`] first.
macro_rules! cu {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(cudarc::driver::sys::$function($($argument),*), stringify!($function))
    };
}
pub(crate) use cu;

pub fn check(result: CUresult, function: &str) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static C string; otherwise it stays NULL.
    let text = unsafe {
        let _ = sys::cuGetErrorString(result, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    let message = format!("{function} failed with CUDA error {}: {}", result as u32, text.to_string_lossy());
    let out_of_memory = result == CUresult::CUDA_ERROR_OUT_OF_MEMORY;
    Err(if out_of_memory { Error::OutOfMemory(message) } else { Error::Cuda(message) })
}

/// Loads and starts the driver, and gives its major CUDA version. cudarc panics on a missing library or
/// symbol, so nothing else may call into it before this has succeeded.
pub fn start() -> Result<u32> {
    static STARTED: OnceLock<Result<u32>> = OnceLock::new();
    STARTED.get_or_init(load).clone()
}

fn load() -> Result<u32> {
    // SAFETY: loading the driver's library runs only NVIDIA's initialisers.
    let present = unsafe { sys::is_culib_present() };
    ensure!(
        present,
        Unavailable,
        "the NVIDIA driver (libcuda.so.1) was not found. Install a driver for CUDA 12 or later; in a \
         container, pass the GPU through. A CPU handle works without it"
    );
    let mut version = 0;
    // SAFETY: every driver has this symbol, and `version` is writable.
    let started = unsafe { cu!(cuDriverGetVersion(&mut version)).and_then(|()| cu!(cuInit(0))) };
    started.map_err(|error| Error::Unavailable(format!("no usable GPU: {error}. Check nvidia-smi")))?;
    ensure!(
        version >= OLDEST_VERSION,
        Unavailable,
        "the NVIDIA driver supports CUDA {}.{}. Upgrade it to one for CUDA 12 or later (525 and up)",
        version / 1000,
        version % 1000 / 10
    );
    Ok(version as u32 / 1000)
}

/// Makes a context current until it is dropped, then restores the caller's.
pub struct ContextScope {
    pushed: bool,
}

impl ContextScope {
    /// # Safety
    /// `context` is live.
    pub unsafe fn enter(context: sys::CUcontext) -> Result<Self> {
        let mut current = std::ptr::null_mut();
        // SAFETY: `current` is writable, and the caller vouches for `context`.
        unsafe {
            cu!(cuCtxGetCurrent(&mut current))?;
            if current != context {
                cu!(cuCtxPushCurrent_v2(context))?;
            }
        }
        Ok(Self { pushed: current != context })
    }
}

impl Drop for ContextScope {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: this pops what `enter` pushed.
            let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) };
        }
    }
}

/// Until it is dropped, this thread may allocate and load without invalidating anyone's stream capture.
pub struct RelaxedCapture(sys::CUstreamCaptureMode);

impl RelaxedCapture {
    pub fn enter() -> Result<Self> {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` is writable.
        unsafe { cu!(cuThreadExchangeStreamCaptureMode(&mut mode))? };
        Ok(Self(mode))
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        // SAFETY: this puts back the mode that `enter` took out.
        let _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.0) };
    }
}
