//! Where an operation sends its launches. One routine both sizes and carves the workspace, so the query
//! and the call cannot disagree.

use super::context::Context;
use super::device::{Device, Limits, Needs};
use super::driver::{self, cu};
use super::kernel::{Kernel, Variant};
use super::record::Reporter;
use super::sys;
use super::vendor::{Lease, Vendor};
use crate::error::{Result, bail, ensure};

const WORKSPACE_ALIGNMENT: usize = 256;
const MAX_BLOCKS: usize = i32::MAX as usize;
/// Tensors that fit a GPU need far fewer, and the dry run of a call that has no such limit could take hours.
const MAX_LAUNCHES: usize = 1 << 20;

pub struct Queue<'a> {
    device: &'a Device,
    /// It is current while the queue lives.
    context: Context,
    /// `None` in a dry run.
    stream: Option<sys::CUstream>,
    workspace: usize,
    carved: usize,
    /// The most that was ever carved.
    peak: usize,
    launches: usize,
    /// Whether the last thing that it put on the stream is one of our kernels.
    ends_in_a_kernel: bool,
    uses_vendor: bool,
    /// The kernels that a dry run has yet to load.
    missing: Vec<Variant>,
    /// In the dry run of a call, the stream that the call will run on.
    upcoming: Option<sys::CUstream>,
    /// For the kernels' arguments.
    pub reporter: Reporter,
}

impl<'a> Queue<'a> {
    pub(super) fn dry_run(device: &'a Device, context: Context, upcoming: Option<sys::CUstream>) -> Self {
        Self {
            device,
            context,
            stream: None,
            workspace: 0,
            carved: 0,
            peak: 0,
            launches: 0,
            ends_in_a_kernel: false,
            uses_vendor: false,
            missing: Vec::new(),
            upcoming,
            reporter: Reporter::default(),
        }
    }

    /// # Safety
    /// The stream is live and its `context` is current, `workspace` has the size that a dry run gave,
    /// and all that the launched kernels touch stays valid until they have run.
    pub(super) unsafe fn live(
        device: &'a Device,
        context: Context,
        stream: sys::CUstream,
        workspace: usize,
        reporter: Reporter,
    ) -> Self {
        let workspace = workspace.next_multiple_of(WORKSPACE_ALIGNMENT);
        Self { stream: Some(stream), workspace, reporter, ..Self::dry_run(device, context, None) }
    }

    /// Ends a dry run, and loads its kernels. The workspace is enough for what was carved, at any alignment.
    pub(super) fn finish(self) -> Result<Needs> {
        self.device.kernels.load_all(&self.missing, self.context)?;
        let workspace_size = if self.peak == 0 { 0 } else { self.peak + WORKSPACE_ALIGNMENT };
        Ok(Needs { workspace_size, vendor: self.uses_vendor })
    }

    /// A handle of cuBLAS or cuSOLVER. A call that takes one is refused under a stream capture.
    pub fn vendor(&mut self, vendor: Vendor) -> Result<Lease<'a>> {
        if let Some(stream) = self.upcoming {
            // SAFETY: the call's stream is live.
            let is_capturing = unsafe { driver::is_capturing(stream)? };
            ensure!(
                !is_capturing,
                Unsupported,
                "launch.stream is being captured, but these shapes run on cuSOLVER, which cannot be; the \
                 capture is still valid"
            );
        }
        (self.uses_vendor, self.ends_in_a_kernel) = (true, false);
        Lease::new(&self.device.vendors, self.context, vendor, self.stream)
    }

    /// Sets `bytes` bytes.
    ///
    /// # Safety
    /// They lie in an output of the call, or in what was carved.
    pub unsafe fn fill(&mut self, address: usize, byte: u8, bytes: usize) -> Result<()> {
        self.ends_in_a_kernel = false;
        match self.stream {
            // SAFETY: whoever made this queue live vouched for the stream, the outputs and the workspace.
            Some(stream) if bytes > 0 => unsafe { cu!(cuMemsetD8Async(address, byte, bytes, stream)) },
            _ => Ok(()),
        }
    }

    pub fn limits(&self) -> Limits {
        self.device.limits
    }

    /// The address of `count` times `bytes` of workspace, aligned for any type and with any contents.
    pub fn carve(&mut self, count: usize, bytes: usize) -> Result<usize> {
        let start = self.carved;
        match count.checked_mul(bytes).and_then(|total| total.checked_add(start)) {
            Some(end) if end < isize::MAX as usize => self.carved = end.next_multiple_of(WORKSPACE_ALIGNMENT),
            _ => bail!(Unsupported, "the workspace for these shapes overflows 64 bits"),
        }
        self.peak = self.peak.max(self.carved);
        Ok(self.workspace + start)
    }

    /// What `enqueue` carves is free again for the launches that follow.
    pub fn scoped(&mut self, enqueue: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let carved = self.carved;
        enqueue(self).map(|()| self.carved = carved)
    }

    /// # Safety
    /// With these arguments, the kernel reads only the call's tensors and what was carved, and writes only its
    /// outputs and what was carved.
    pub unsafe fn launch<A>(&mut self, kernel: &Kernel<A>, blocks: usize, arguments: &A) -> Result<()> {
        ensure!(
            blocks <= MAX_BLOCKS,
            Unsupported,
            "the batch needs {blocks} thread blocks; the limit is {MAX_BLOCKS}"
        );
        self.launches += 1;
        ensure!(
            self.launches <= MAX_LAUNCHES,
            Unsupported,
            "these shapes need more kernel launches than the limit of {MAX_LAUNCHES}; split the batch"
        );
        if blocks == 0 {
            return Ok(());
        }
        let Some(stream) = self.stream else {
            if self.device.kernels.ready(kernel, self.context).is_none() && !self.missing.contains(kernel) {
                self.missing.push(Variant::clone(kernel));
            }
            return Ok(());
        };
        let function = self.device.kernels.function(kernel, self.context)?;
        let mut parameters = [std::ptr::from_ref(arguments).cast_mut().cast()];
        let attribute = sys::CUlaunchAttribute {
            id: sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: 0,
            value: [1; _],
        };
        let follows_a_kernel = std::mem::replace(&mut self.ends_in_a_kernel, true);
        let config = sys::CUlaunchConfig {
            grid: [blocks as u32, 1, 1],
            block: [kernel.threads as u32, 1, 1],
            shared_bytes: kernel.shared_bytes as u32,
            stream,
            attributes: &attribute,
            attribute_count: (kernel.is_dependent && follows_a_kernel && self.device.has_dependent_launches)
                .into(),
        };
        // SAFETY: the driver copies the one argument, the caller vouches for the kernel, and whoever made
        // this queue live for the stream and the memory. A dependent kernel touches none before it has waited.
        unsafe { cu!(cuLaunchKernelEx(&config, function, parameters.as_mut_ptr(), std::ptr::null_mut())) }
    }
}
