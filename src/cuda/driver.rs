//! The CUDA driver: loading it, its errors, and scopes that restore the caller's thread state.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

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

/// Whether this process was forked from one that had started the driver.
static FORKED: AtomicBool = AtomicBool::new(false);
const FORK_ADVICE: &str =
    "a forked child cannot use CUDA once its parent has. Use the CPU, or the \"spawn\" start method";

/// A child has none of the driver's threads or pinned memory, and a lock that was held at the fork stays
/// so. Every way into this back end therefore starts here.
pub fn refuse_if_forked() -> Result<()> {
    ensure!(!FORKED.load(SeqCst), Unavailable, "{FORK_ADVICE}");
    Ok(())
}

/// Loads and starts the driver, and gives its major CUDA version. A failure is not remembered. cudarc panics
/// on a missing library or symbol, so nothing else may call into it before this has succeeded.
pub fn start() -> Result<u32> {
    static MAJOR: AtomicU32 = AtomicU32::new(0);
    static WATCHING: AtomicBool = AtomicBool::new(false);
    /// Those that are under way or have succeeded.
    static STARTS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn in_child() {
        FORKED.store(STARTS.load(SeqCst) > 0, SeqCst);
    }

    refuse_if_forked()?;
    if !WATCHING.swap(true, SeqCst) {
        // SAFETY: the handler touches only atomics.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    if MAJOR.load(SeqCst) == 0 {
        STARTS.fetch_add(1, SeqCst);
        MAJOR.store(load().inspect_err(|_| _ = STARTS.fetch_sub(1, SeqCst))?, SeqCst);
    }
    Ok(MAJOR.load(SeqCst))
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
    let started = unsafe { cu!(cuDriverGetVersion(&mut version)).map(|()| sys::cuInit(0)) };
    // This is how the driver tells of a fork after another library started it.
    let may_be_forked = started == Ok(CUresult::CUDA_ERROR_NOT_INITIALIZED);
    started.and_then(|result| check(result, "cuInit")).map_err(|error| {
        let advice = if may_be_forked { format!(". Note that {FORK_ADVICE}") } else { String::new() };
        Error::Unavailable(format!("no usable GPU: {error}. Check nvidia-smi{advice}"))
    })?;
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
