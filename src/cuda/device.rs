//! What the library keeps for each GPU. Only a reset of the device ends it, because queued kernels and
//! captured graphs can outlive every handle.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

use super::context::Primary;
use super::driver::{self, RelaxedCapture, cu};
use super::kernel::tuned;
use super::nvrtc::Compiler;
use super::queue::Queue;
use super::record::{RECORDS, Record, Reporter, Slab};
use super::sys::{self, CUstream};
use super::table::KernelTable;
use super::vendor;
use crate::error::{Error, Result, bail, ensure};

const OLDEST_ARCHITECTURE: i32 = 75;

/// All that a plan may know about a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: usize,
    /// The most that one block can opt in to.
    pub shared_bytes: usize,
    /// How many times as fast single precision is as double: 2 on a data-centre GPU, and 32 or 64 on most others.
    pub fp64_ratio: usize,
}

impl Limits {
    /// Whether single-precision work may take a route through double precision.
    pub fn has_fast_fp64(&self) -> bool {
        tuned("fp64_ratio", self.fp64_ratio) <= 4
    }
}

/// What a call takes from the device, beside its kernels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub workspace_size: usize,
    /// Whether it runs on cuBLAS or cuSOLVER.
    pub vendor: bool,
}

pub struct Device {
    pub ordinal: i32,
    pub limits: Limits,
    pub(super) kernels: Arc<KernelTable>,
    pub(super) vendors: vendor::Pool,
    primary: Primary,
    has_memory_pools: bool,
    pub(super) has_dependent_launches: bool,
    monitor_records: Arc<Slab>,
    /// These grow, since there is no limit on handles.
    handle_records: Mutex<Vec<Arc<Slab>>>,
}

impl Device {
    pub fn get(ordinal: i32) -> Result<Arc<Self>> {
        static DEVICES: Mutex<BTreeMap<i32, Arc<Device>>> = Mutex::new(BTreeMap::new());
        let driver_major = driver::start()?;
        let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
        let kernels = match devices.get(&ordinal) {
            Some(device) if !device.primary.was_reset()? => return Ok(Arc::clone(device)),
            before_reset => before_reset.map(|device| Arc::clone(&device.kernels)),
        };
        let device = Arc::new(Self::open(ordinal, driver_major, kernels)?);
        devices.insert(ordinal, Arc::clone(&device));
        Ok(device)
    }

    fn open(ordinal: i32, driver_major: u32, kernels: Option<Arc<KernelTable>>) -> Result<Self> {
        let (mut count, mut device) = (0, 0);
        // SAFETY: `count` is writable.
        unsafe { cu!(cuDeviceGetCount(&mut count))? };
        ensure!(
            (0..count).contains(&ordinal),
            Device,
            "device.device_id is {ordinal}; CUDA sees {count} device(s)"
        );
        // SAFETY: `device` is writable.
        unsafe { cu!(cuDeviceGet(&mut device, ordinal))? };
        let attribute = |attribute: c_int| {
            let mut value = 0;
            // SAFETY: `value` is writable.
            unsafe { cu!(cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value) }
        };
        let architecture = 10 * attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        ensure!(
            architecture >= OLDEST_ARCHITECTURE,
            Unavailable,
            "CUDA device {ordinal} is sm_{architecture}; batchla needs sm_{OLDEST_ARCHITECTURE} (Turing) or later"
        );
        let limits = Limits {
            multiprocessors: attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared_bytes: attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
            fp64_ratio: attribute(sys::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? as usize,
        };
        let has_memory_pools = attribute(sys::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let kernels = match kernels {
            Some(kernels) => kernels,
            None => Arc::new(KernelTable::new(Compiler::new(driver_major, architecture)?)),
        };

        let _relaxed = RelaxedCapture::enter()?;
        let primary = Primary::retain(device)?;
        Ok(Self {
            ordinal,
            limits,
            kernels,
            vendors: Default::default(),
            primary,
            has_memory_pools,
            has_dependent_launches: architecture >= 90 && driver::captures_dependent_launches(),
            monitor_records: Slab::allocate(primary)?,
            handle_records: Mutex::default(),
        })
    }

    /// A record for a monitor. It never waits.
    pub fn monitor_record(&self) -> Result<Record> {
        match self.monitor_records.claim("monitor")? {
            Some(record) => Ok(record),
            None => bail!(Unsupported, "all {RECORDS} monitors of this GPU are in use; destroy one first"),
        }
    }

    /// A record for a handle's own use. It may wait for the device.
    pub fn handle_record(&self) -> Result<Record> {
        let mut slabs = self.handle_records.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            if let Some(record) = slabs.iter().find_map(|slab| slab.claim("handle").transpose()) {
                return record;
            }
            slabs.push(Slab::allocate(self.primary)?);
        }
    }

    pub fn ensure_usable(&self) -> Result<()> {
        self.primary.ensure_usable("handle")
    }

    pub fn owns(&self, record: &Record) -> bool {
        record.primary() == self.primary
    }

    /// A dry run of `enqueue`: loads its kernels, launches nothing, and gives what it needs.
    pub fn prepare(&self, enqueue: impl Fn(&mut Queue) -> Result<()>) -> Result<Needs> {
        // SAFETY: NULL is a default stream.
        let scope = unsafe { self.primary.enter_for(null_mut())? };
        let mut queue = Queue::dry_run(self, scope.context, None);
        enqueue(&mut queue).and_then(|()| queue.finish())
    }

    /// # Safety
    /// The stream is a default one or live.
    pub unsafe fn is_capturing(&self, stream: CUstream) -> Result<bool> {
        // The legacy stream cannot be captured, and asking is an error while another is.
        if stream.is_null() || stream == sys::CU_STREAM_LEGACY {
            return Ok(false);
        }
        // SAFETY: passed on from the caller.
        unsafe { self.primary.enter_for(stream).and_then(|_scope| driver::is_capturing(stream)) }
    }

    /// # Safety
    /// The stream is a default one or live.
    pub unsafe fn wait_for(&self, stream: CUstream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.primary.enter_for(stream).and_then(|_scope| cu!(cuStreamSynchronize(stream))) }
    }

    /// Runs `enqueue` on a stream, after a dry run, so that whatever can be refused is refused before
    /// anything is written. `workspace` is an address and a size. With the `needs` that `prepare` gave, only
    /// a vendor's library has anything left to refuse, so other calls skip the dry run.
    ///
    /// # Safety
    /// The stream is a default one or live, and the workspace and all that the kernels touch stay valid until
    /// they have run.
    pub unsafe fn run(
        &self,
        stream: CUstream,
        workspace: Option<(usize, usize)>,
        reporter: Reporter,
        needs: Option<Needs>,
        enqueue: impl Fn(&mut Queue) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        let scope = unsafe { self.primary.enter_for(stream)? };
        let dry_run = || {
            let mut queue = Queue::dry_run(self, scope.context, Some(stream));
            enqueue(&mut queue).and_then(|()| queue.finish())
        };
        let needed = needs.filter(|needs| !needs.vendor).map_or_else(dry_run, Ok)?.workspace_size;
        // SAFETY: passed on from the caller; each address below has `needed` bytes.
        let run =
            |address| enqueue(&mut unsafe { Queue::live(self, scope.context, stream, address, reporter) });
        match workspace {
            Some((_, given)) if given < needed => Err(Error::Workspace { given, needed }),
            Some((address, _)) => run(address),
            None if needed == 0 => run(0),
            // SAFETY: the stream is live, and its context is current.
            None => unsafe { self.with_workspace(needed, stream, run) },
        }
    }

    /// Gives `run` the address of `bytes` bytes, which are freed after the work that it puts on the stream.
    ///
    /// # Safety
    /// The stream is live, and its context is current.
    unsafe fn with_workspace(
        &self,
        bytes: usize,
        stream: CUstream,
        run: impl FnOnce(usize) -> Result<()>,
    ) -> Result<()> {
        let (mut address, _relaxed) = (0, RelaxedCapture::enter()?);
        // SAFETY: `address` is writable, and the free comes after the kernels: in the stream's order, or once
        // the stream has been waited for.
        unsafe {
            if self.has_memory_pools {
                cu!(cuMemAllocAsync(&mut address, bytes, stream))?;
                return run(address).and(cu!(cuMemFreeAsync(address, stream)));
            }
            ensure!(
                !driver::is_capturing(stream)?,
                Unsupported,
                "launch.stream is being captured, and this GPU has no stream-ordered allocator. Pass \
                 launch.workspace, of {bytes} bytes; the capture is still valid"
            );
            cu!(cuMemAlloc_v2(&mut address, bytes))?;
            run(address).and(cu!(cuStreamSynchronize(stream))).and(cu!(cuMemFree_v2(address)))
        }
    }
}
