//! cuBLAS and cuSOLVER, loaded when a plan first needs them.
//!
//! A vendor handle holds a stream and scratch memory of its own, so it serves one thread at a time, and
//! moves to another stream only once its last work has finished. Handles are pooled and never destroyed,
//! because destroying one waits for the device.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use cudarc::driver::sys;

use super::Device;
use super::driver::{self, ContextScope, RelaxedCapture, cu};
use super::loader::{Loaded, Wanted};
use crate::error::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Cublas,
    Cusolver,
}

const CUBLAS: Wanted = Wanted {
    name: "cuBLAS",
    variable: "BATCHLA_CUBLAS_PATH",
    files: &[(13, "libcublas.so.13"), (12, "libcublas.so.12")],
    package: "nvidia-cublas",
};

const CUSOLVER: Wanted = Wanted {
    name: "cuSOLVER",
    variable: "BATCHLA_CUSOLVER_PATH",
    files: &[(13, "libcusolver.so.12"), (12, "libcusolver.so.11")],
    package: "nvidia-cusolver",
};

impl Vendor {
    /// A failure is not remembered: the caller may load the library and try again.
    pub fn library(self) -> Result<&'static Loaded> {
        static LOADED: [OnceLock<Loaded>; 2] = [OnceLock::new(), OnceLock::new()];
        let slot = &LOADED[self as usize];
        if let Some(loaded) = slot.get() {
            return Ok(loaded);
        }
        let loaded = [CUBLAS, CUSOLVER][self as usize].load(driver::start()?)?;
        Ok(slot.get_or_init(|| loaded))
    }

    /// Turns the status of one of the library's functions into ours.
    pub fn check(self, status: c_int, function: &str) -> Result<()> {
        let allocation_failed = if self == Self::Cublas { 3 } else { 2 };
        ensure!(status != allocation_failed, OutOfMemory, "{function} could not allocate device memory");
        ensure!(status == 0, Cuda, "{function} failed with status {status}");
        Ok(())
    }

    /// The functions that make a handle and that set its stream.
    fn symbols(self) -> (&'static str, &'static str) {
        match self {
            Self::Cublas => ("cublasCreate_v2", "cublasSetStream_v2"),
            Self::Cusolver => ("cusolverDnCreate", "cusolverDnSetStream"),
        }
    }
}

#[derive(Clone, Copy)]
struct Pooled {
    vendor: Vendor,
    handle: *mut c_void,
    /// The id of the stream that it last ran on, and an event after that work.
    stream: Option<u64>,
    finished: sys::CUevent,
}

// SAFETY: handles and events may move between threads, and the pool lends each to one at a time.
unsafe impl Send for Pooled {}

/// One GPU's idle handles.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Pooled>>);

/// The use of a handle, set to the queue's stream, with the device's context current.
pub struct Lease<'a> {
    pool: &'a Pool,
    pooled: Pooled,
    /// `None` in a rehearsal, where the handle serves size queries alone.
    stream: Option<sys::CUstream>,
    _scopes: (RelaxedCapture, ContextScope),
}

impl<'a> Lease<'a> {
    pub(super) fn new(device: &'a Device, vendor: Vendor, stream: Option<sys::CUstream>) -> Result<Self> {
        let (library, (create, set_stream)) = (vendor.library()?, vendor.symbols());
        let scopes = (RelaxedCapture::enter()?, device.enter()?);
        let mut id = 0;
        // SAFETY: a live queue's stream is live, and `id` is writable.
        let id =
            stream.map(|stream| unsafe { cu!(cuStreamGetId(stream, &mut id)).map(|()| id) }).transpose()?;

        let mut idle = device.vendors.0.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: pooled events are never destroyed.
        let has_finished = |pooled: &Pooled| unsafe { cu!(cuEventQuery(pooled.finished)) }.is_ok();
        let is_free = |p: &Pooled| p.vendor == vendor && (id.is_none() || p.stream == id || has_finished(p));
        let found = idle.iter().position(is_free).map(|index| idle.remove(index));
        drop(idle);

        let mut pooled =
            found.unwrap_or(Pooled { vendor, handle: null_mut(), stream: None, finished: null_mut() });
        if found.is_none() {
            // SAFETY: the type follows the library's header, and both results are writable.
            unsafe {
                let make = library.function::<unsafe extern "C" fn(*mut *mut c_void) -> c_int>(create)?;
                vendor.check(make(&mut pooled.handle), create)?;
                cu!(cuEventCreate(&mut pooled.finished, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            }
        }
        pooled.stream = id.or(pooled.stream);
        let lease = Self { pool: &device.vendors, pooled, stream, _scopes: scopes };
        if let Some(stream) = stream {
            // SAFETY: the type follows the library's header, and the handle and the stream are live.
            unsafe {
                let set = library
                    .function::<unsafe extern "C" fn(*mut c_void, sys::CUstream) -> c_int>(set_stream)?;
                vendor.check(set(pooled.handle, stream), set_stream)?;
            }
        }
        Ok(lease)
    }

    pub fn handle(&self) -> *mut c_void {
        self.pooled.handle
    }

    /// Makes a call that enqueues work and checks its status. A rehearsal skips it.
    pub fn enqueue(&self, function: &str, call: impl FnOnce(*mut c_void) -> c_int) -> Result<()> {
        self.stream.map_or(Ok(()), |_| self.pooled.vendor.check(call(self.handle()), function))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // SAFETY: the event and the stream are live.
        let recorded =
            self.stream.map_or(Ok(()), |stream| unsafe { cu!(cuEventRecord(self.pooled.finished, stream)) });
        if recorded.is_ok() {
            self.pool.0.lock().unwrap_or_else(PoisonError::into_inner).push(self.pooled);
        }
    }
}
