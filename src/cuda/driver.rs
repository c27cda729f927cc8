//! The CUDA driver: loading it, its errors, and the state of stream captures.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use super::loader::Loaded;
use super::sys::{self, CUresult, CUstream};
use crate::error::{Error, Result, bail, ensure};

/// The first driver with `cuLibraryLoadData`, and so with every symbol that we use.
const OLDEST_VERSION: c_int = 12_000;

struct Driver {
    version: c_int,
    api: sys::Api,
    green: Option<sys::Green>,
}

static DRIVER: OnceLock<Driver> = OnceLock::new();

fn driver() -> &'static Driver {
    DRIVER.get().expect("every way into the back end starts the driver")
}

pub fn api() -> &'static sys::Api {
    &driver().api
}

/// Whether a graph can hold a programmatic dependent launch, as it can from CUDA 12.3.
pub fn captures_dependent_launches() -> bool {
    driver().version >= 12_030
}

pub fn green_api() -> Option<&'static sys::Green> {
    driver().green.as_ref()
}

/// Calls a driver function and turns its result into ours. It needs an `unsafe` block, and [`start`] first.
macro_rules! cu {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(($crate::cuda::driver::api().$function)($($argument),*), stringify!($function))
    };
}
pub(crate) use cu;

pub fn check(result: CUresult, function: &str) -> Result<()> {
    if result == sys::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static C string; otherwise it stays NULL.
    let text = unsafe {
        (api().cuGetErrorString)(result, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    let message = format!("{function} failed with CUDA error {result}: {}", text.to_string_lossy());
    let out_of_memory = result == sys::CUDA_ERROR_OUT_OF_MEMORY;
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

/// Loads and starts the driver, and gives its major CUDA version. A failure is not remembered.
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
        MAJOR.store(initialise().inspect_err(|_| _ = STARTS.fetch_sub(1, SeqCst))?, SeqCst);
    }
    Ok(MAJOR.load(SeqCst))
}

fn initialise() -> Result<u32> {
    if DRIVER.get().is_none() {
        let _ = DRIVER.set(load()?);
    }
    // SAFETY: it takes no pointers.
    let result = unsafe { (api().cuInit)(0) };
    check(result, "cuInit").map_err(|error| {
        // This is how the driver tells of a fork after another library started it.
        let may_be_forked = result == sys::CUDA_ERROR_NOT_INITIALIZED;
        let advice = if may_be_forked { format!(". Note that {FORK_ADVICE}") } else { String::new() };
        Error::Unavailable(format!("no usable GPU: {error}. Check nvidia-smi{advice}"))
    })?;
    Ok(driver().version as u32 / 1000)
}

fn load() -> Result<Driver> {
    // Never `libcuda.so`, which is also the name of the toolkit's stub for linking.
    let Some(library) = Loaded::open("the NVIDIA driver", "libcuda.so.1") else {
        bail!(
            Unavailable,
            "the NVIDIA driver (libcuda.so.1) was not found. Install a driver for CUDA 12 or later; in a \
             container, pass the GPU through. A CPU handle works without it"
        )
    };
    let (get_version, mut version) = (sys::Version::bind(&library)?.cuDriverGetVersion, 0);
    // SAFETY: `version` is writable.
    match unsafe { get_version(&mut version) } {
        sys::CUDA_SUCCESS => {}
        sys::CUDA_ERROR_STUB_LIBRARY => bail!(
            Unavailable,
            "no usable GPU: {} is the CUDA toolkit's stub, not the NVIDIA driver. Take its folder off \
             LD_LIBRARY_PATH and the program's run path",
            Loaded::file_of(get_version as *const _).unwrap_or_else(|| "libcuda.so.1".into()).display()
        ),
        code => bail!(
            Unavailable,
            "no usable GPU: cuDriverGetVersion failed with CUDA error {code}. Check nvidia-smi"
        ),
    }
    ensure!(
        version >= OLDEST_VERSION,
        Unavailable,
        "the NVIDIA driver supports CUDA {}.{}. Upgrade it to one for CUDA 12 or later (525 and up)",
        version / 1000,
        version % 1000 / 10
    );
    let (api, green) = (sys::Api::bind(&library)?, sys::Green::bind(&library).ok());
    Ok(Driver { version, api, green })
}

/// # Safety
/// `stream` is live.
pub unsafe fn is_capturing(stream: CUstream) -> Result<bool> {
    let mut status = sys::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: `status` is writable, and the caller vouches for the stream.
    unsafe { cu!(cuStreamIsCapturing(stream, &mut status))? };
    Ok(status != sys::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Until it is dropped, this thread may allocate and load without invalidating anyone's stream capture.
pub struct RelaxedCapture(c_int);

impl RelaxedCapture {
    pub fn enter() -> Result<Self> {
        let mut mode = sys::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` is writable.
        unsafe { cu!(cuThreadExchangeStreamCaptureMode(&mut mode))? };
        Ok(Self(mode))
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        // SAFETY: this puts back the mode that `enter` took out.
        let _ = unsafe { cu!(cuThreadExchangeStreamCaptureMode(&mut self.0)) };
    }
}
