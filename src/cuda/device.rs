//! What the library keeps for each GPU. It is never freed, because queued kernels and captured graphs can
//! outlive every handle.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute};

use super::driver::{self, ContextScope, RelaxedCapture, cu};
use super::kernel::Kernel;
use super::nvrtc::Compiler;
use super::queue::Queue;
use super::record::{Reporter, Slab};
use super::vendor;
use crate::error::{Error, Result, ensure};

const OLDEST_ARCHITECTURE: i32 = 75;

/// All that a plan may know about a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: usize,
    /// The most that one block can opt in to.
    pub shared_bytes: usize,
}

/// A context or a loaded kernel.
struct Object<T>(*mut T);

// SAFETY: the driver's objects may be used from any thread.
unsafe impl<T> Send for Object<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Object<T> {}

/// One kernel's place in the table. Threads that need it wait on its lock, and no others do.
#[derive(Default)]
struct Slot {
    function: OnceLock<Object<sys::CUfunc_st>>,
    loading: Mutex<()>,
}

pub struct Device {
    pub ordinal: i32,
    pub limits: Limits,
    pub records: Slab,
    pub(super) vendors: vendor::Pool,
    context: Object<sys::CUctx_st>,
    compiler: Compiler,
    kernels: RwLock<HashMap<Kernel, Arc<Slot>>>,
}

impl Device {
    pub fn get(ordinal: i32) -> Result<&'static Self> {
        static DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());
        let driver_major = driver::start()?;
        let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(device) = devices.iter().find(|device| device.ordinal == ordinal) {
            return Ok(device);
        }
        let device = Box::leak(Box::new(Self::open(ordinal, driver_major)?));
        devices.push(device);
        Ok(device)
    }

    fn open(ordinal: i32, driver_major: u32) -> Result<Self> {
        let (mut count, mut device) = (0, 0);
        // SAFETY: the driver has started, and `count` is writable.
        unsafe { cu!(cuDeviceGetCount(&mut count))? };
        ensure!(
            (0..count).contains(&ordinal),
            Device,
            "device.device_id is {ordinal}; CUDA sees {count} device(s)"
        );
        // SAFETY: `device` is writable.
        unsafe { cu!(cuDeviceGet(&mut device, ordinal))? };
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is writable.
            unsafe { cu!(cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value) }
        };
        let architecture = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        ensure!(
            architecture >= OLDEST_ARCHITECTURE,
            Unavailable,
            "CUDA device {ordinal} is sm_{architecture}; batchla needs sm_{OLDEST_ARCHITECTURE} (Turing) or later"
        );
        let limits = Limits {
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                as usize,
        };
        let compiler = Compiler::new(driver_major, architecture)?;

        let _relaxed = RelaxedCapture::enter()?;
        let mut context = null_mut();
        // SAFETY: `context` is writable, and stays live because it is never released.
        let _scope = unsafe {
            cu!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            ContextScope::enter(context)?
        };
        let (records, context) = (Slab::allocate()?, Object(context));
        Ok(Self {
            ordinal,
            limits,
            records,
            vendors: Default::default(),
            context,
            compiler,
            kernels: RwLock::default(),
        })
    }

    /// Rehearses `enqueue`: loads its kernels, launches nothing, and gives the workspace that it needs.
    pub fn prepare(&self, enqueue: impl Fn(&mut Queue) -> Result<()>) -> Result<usize> {
        driver::refuse_if_forked()?;
        self.rehearse(None, enqueue)
    }

    fn rehearse(
        &self,
        stream: Option<sys::CUstream>,
        enqueue: impl Fn(&mut Queue) -> Result<()>,
    ) -> Result<usize> {
        let mut rehearsal = Queue::rehearsal(self, stream);
        enqueue(&mut rehearsal).map(|()| rehearsal.workspace_size())
    }

    /// Runs `enqueue` on a stream, after a rehearsal, so that whatever can be refused is refused before
    /// anything is written. `workspace` is an address and a size.
    ///
    /// # Safety
    /// The stream is NULL or live, and the workspace and all that the kernels touch stay valid until they
    /// have run.
    pub unsafe fn run(
        &self,
        stream: *mut c_void,
        workspace: Option<(usize, usize)>,
        reporter: Reporter,
        enqueue: impl Fn(&mut Queue) -> Result<()>,
    ) -> Result<()> {
        driver::refuse_if_forked()?;
        let stream: sys::CUstream = stream.cast();
        let _scope = self.enter()?;
        let needed = self.rehearse(Some(stream), &enqueue)?;
        // SAFETY: passed on from the caller; each address below has `needed` bytes.
        let run = |address| enqueue(&mut unsafe { Queue::live(self, stream, address, reporter) });
        match workspace {
            Some((_, given)) if given < needed => Err(Error::Workspace { given, needed }),
            Some((address, _)) => run(address),
            None if needed == 0 => run(0),
            // SAFETY: the stream is live, and it orders the free after the kernels.
            None => unsafe {
                let (mut address, _relaxed) = (0, RelaxedCapture::enter()?);
                cu!(cuMemAllocAsync(&mut address, needed, stream))?;
                let outcome = run(address as usize);
                outcome.and(cu!(cuMemFreeAsync(address, stream)))
            },
        }
    }

    pub(super) fn enter(&self) -> Result<ContextScope> {
        // SAFETY: the context is never released.
        unsafe { ContextScope::enter(self.context.0) }
    }

    /// Compiles and loads the kernel, unless that has been done.
    pub(super) fn function(&self, kernel: &Kernel) -> Result<sys::CUfunction> {
        let kernels = self.kernels.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = kernels.get(kernel).and_then(|slot| slot.function.get()) {
            return Ok(function.0);
        }
        drop(kernels);
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(kernels.entry(kernel.clone()).or_default());
        drop(kernels);
        let _loading = slot.loading.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = slot.function.get() {
            return Ok(function.0);
        }
        let function = self.compiler.build(kernel, |image| self.load(image, kernel.shared_bytes))?;
        Ok(slot.function.get_or_init(|| Object(function)).0)
    }

    fn load(&self, image: &[u8], shared_bytes: usize) -> Result<sys::CUfunction> {
        let (_scope, _relaxed) = (self.enter()?, RelaxedCapture::enter()?);
        let (mut library, mut kernel, mut function) = (null_mut(), null_mut(), null_mut());
        let shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the image is NVRTC's output, which the driver copies, and each result is writable. The
        // library is unloaded only if no function of it has been handed out.
        unsafe {
            let code = image.as_ptr().cast();
            cu!(cuLibraryLoadData(&mut library, code, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))?;
            cu!(cuLibraryGetKernel(&mut kernel, library, c"run".as_ptr()))
                .and_then(|()| cu!(cuKernelGetFunction(&mut function, kernel)))
                .and_then(|()| cu!(cuFuncSetAttribute(function, shared, shared_bytes as i32)))
                .inspect_err(|_| drop(cu!(cuLibraryUnload(library))))?;
        }
        Ok(function)
    }
}
