//! The kernels that a GPU has loaded. They belong to no context, so they outlive a reset.

use std::collections::HashMap;
use std::ffi::c_void;
use std::num::NonZero;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread;

use super::context::Context;
use super::driver::{RelaxedCapture, cu};
use super::kernel::Variant;
use super::nvrtc::Compiler;
use super::sys::{self, CUfunction, CUkernel};
use crate::error::Result;

/// A `CUkernel` or a `CUfunction`.
#[derive(Clone, Copy)]
struct Object(*mut c_void);

// SAFETY: the driver's objects may be used from any thread.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

#[derive(Default)]
enum Stage {
    #[default]
    Missing,
    /// Compiled or read from the disk cache, by a thread that has no context.
    Image(Vec<u8>),
    Loaded(Object),
}

/// One kernel's place in the table.
#[derive(Default)]
struct Slot {
    /// Threads that need the kernel wait on this lock while it compiles, and no others do.
    stage: Mutex<Stage>,
    /// Its function in the context that used it last.
    latest: RwLock<Option<(Context, Object)>>,
}

impl Slot {
    fn function_in(&self, context: Context) -> Option<CUfunction> {
        let (owner, function) = (*self.latest.read().unwrap_or_else(PoisonError::into_inner))?;
        (owner == context).then_some(function.0)
    }
}

pub struct KernelTable {
    compiler: Compiler,
    slots: RwLock<HashMap<Variant, Arc<Slot>>>,
}

impl KernelTable {
    pub fn new(compiler: Compiler) -> Self {
        Self { compiler, slots: RwLock::default() }
    }

    /// The kernel's function, if `context` was the last to use it.
    pub fn ready(&self, kernel: &Variant, context: Context) -> Option<CUfunction> {
        self.slots.read().unwrap_or_else(PoisonError::into_inner).get(kernel)?.function_in(context)
    }

    fn slot(&self, kernel: &Variant) -> Arc<Slot> {
        let mut slots = self.slots.write().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(slots.entry(kernel.clone()).or_default())
    }

    /// As [`Self::function`] for each, but they compile side by side.
    pub fn load_all(&self, kernels: &[Variant], context: Context) -> Result<()> {
        if kernels.len() > 1 {
            let next = AtomicUsize::new(0);
            let work = || {
                while let Some(kernel) = kernels.get(next.fetch_add(1, Ordering::Relaxed)) {
                    self.compile(kernel);
                }
            };
            let threads = thread::available_parallelism().map_or(1, NonZero::get).min(kernels.len());
            thread::scope(|scope| {
                // The work of a thread that cannot start falls to the others.
                (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
                work();
            });
        }
        kernels.iter().try_for_each(|kernel| self.function(kernel, context).map(drop))
    }

    /// An error is left for [`Self::function`] to meet again.
    fn compile(&self, kernel: &Variant) {
        let slot = self.slot(kernel);
        let mut stage = slot.stage.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(*stage, Stage::Missing) {
            *stage =
                self.compiler.build(kernel, |image| Ok(Stage::Image(image.to_vec()))).unwrap_or_default();
        }
    }

    /// Compiles the kernel and loads it into `context`, which is current, unless that has been done.
    pub fn function(&self, kernel: &Variant, context: Context) -> Result<CUfunction> {
        if let Some(function) = self.ready(kernel, context) {
            return Ok(function);
        }
        let (slot, _relaxed) = (self.slot(kernel), RelaxedCapture::enter()?);
        let mut stage = slot.stage.lock().unwrap_or_else(PoisonError::into_inner);
        let load = |image: &[u8]| load(image, kernel.shared_bytes);
        let loaded = match &*stage {
            Stage::Missing => None,
            Stage::Image(image) => load(image).ok(),
            Stage::Loaded(handle) => Some(*handle),
        };
        let handle = loaded.map_or_else(|| self.compiler.build(kernel, load), Ok)?;
        *stage = Stage::Loaded(handle);
        drop(stage);
        // SAFETY: a kernel in the table is never unloaded.
        let function = unsafe { bind(handle.0, kernel.shared_bytes)? };
        *slot.latest.write().unwrap_or_else(PoisonError::into_inner) = Some((context, Object(function)));
        Ok(function)
    }
}

/// Loading is lazy, so only binding shows whether the driver takes the image.
fn load(image: &[u8], shared_bytes: usize) -> Result<Object> {
    let (mut library, mut kernel) = (null_mut(), null_mut());
    // SAFETY: the image is NVRTC's output, which the driver copies, and each result is writable. The library
    // is unloaded only if its kernel has not been handed out.
    unsafe {
        let code = image.as_ptr().cast();
        cu!(cuLibraryLoadData(&mut library, code, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))?;
        cu!(cuLibraryGetKernel(&mut kernel, library, c"run".as_ptr()))
            .and_then(|()| bind(kernel, shared_bytes))
            .inspect_err(|_| drop(cu!(cuLibraryUnload(library))))?;
    }
    Ok(Object(kernel))
}

/// The kernel's function in the current context.
///
/// # Safety
/// `kernel` is loaded.
unsafe fn bind(kernel: CUkernel, shared_bytes: usize) -> Result<CUfunction> {
    let (mut function, attribute) = (null_mut(), sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    // SAFETY: `function` is writable, and the caller vouches for `kernel`.
    unsafe {
        cu!(cuKernelGetFunction(&mut function, kernel))?;
        cu!(cuFuncSetAttribute(function, attribute, shared_bytes as i32))?;
    }
    Ok(function)
}
