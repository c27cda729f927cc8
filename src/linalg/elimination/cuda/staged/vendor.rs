//! cuSOLVER's `getrf` and `getrs` on matrices in the workspace.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::stages::StagedArguments;
use crate::cuda::{Queue, Vendor};
use crate::error::Result;
use crate::linalg::elimination::{Job, PROBES};
use crate::linalg::product::pitch;
use crate::tensor::{Float, Operand};

type Handle = *mut c_void;
/// Device pointers cross as integers.
type Address = usize;
type BufferSize = unsafe extern "C" fn(Handle, c_int, c_int, Address, c_int, *mut c_int) -> c_int;
type Getrf = unsafe extern "C" fn(Handle, c_int, c_int, Address, c_int, Address, Address, Address) -> c_int;
type Getrs = unsafe extern "C" fn(
    Handle,
    c_int,
    c_int,
    c_int,
    Address,
    c_int,
    Address,
    Address,
    c_int,
    Address,
) -> c_int;

pub struct Cusolver {
    /// Whether `getrs` does the solving too.
    pub solves: bool,
    getrf: Getrf,
    getrs: Getrs,
    element_size: usize,
    scratch: Address,
    /// Where both routines put their `info`, which nothing reads.
    status: Address,
}

impl Cusolver {
    /// These routines count elements in 32 bits.
    pub fn takes(job: &Job) -> bool {
        pitch(job.rows) * job.columns.max(job.right_sides + PROBES) <= c_int::MAX as usize
    }

    pub fn new(job: &Job, solves: bool, queue: &mut Queue) -> Result<Self> {
        let float = job.float.computed();
        let letter = match float {
            Float::F64 => 'D',
            Float::C64 => 'C',
            Float::C128 => 'Z',
            _ => 'S',
        };
        let (library, name) = (Vendor::Cusolver.library()?, |routine| format!("cusolverDn{letter}{routine}"));
        let (m, n, mut elements) = (job.rows as c_int, job.columns as c_int, 0);
        // SAFETY: the types follow cuSOLVER's header. The size query reads no matrix, and `elements` is writable.
        let (getrf, getrs) = unsafe {
            let buffer_size = library.function::<BufferSize>(&name("getrf_bufferSize"))?;
            let status = buffer_size(queue.vendor(Vendor::Cusolver)?.handle(), m, n, 0, m, &mut elements);
            Vendor::Cusolver.check(status, "cuSOLVER's getrf_bufferSize")?;
            (library.function(&name("getrf"))?, library.function(&name("getrs"))?)
        };
        let (scratch, status) =
            (queue.carve(elements as usize, float.size())?, queue.carve(1, size_of::<c_int>())?);
        Ok(Self { solves, getrf, getrs, element_size: float.size(), scratch, status })
    }

    /// An item's factors, pivots and work matrix.
    fn addresses(&self, arguments: &StagedArguments, item: usize) -> [Address; 3] {
        let operands = &arguments.operands;
        // SAFETY: all three are in the workspace, so none is an array of pointers.
        let address = |operand: &Operand, size: usize| unsafe { operands.batch.address(operand, item, size) };
        [
            address(&operands.a, self.element_size),
            address(&operands.pivots, 4),
            address(&arguments.work, self.element_size),
        ]
    }

    pub(super) fn factor(
        &self,
        queue: &mut Queue,
        arguments: &StagedArguments,
        mut items: Range<usize>,
    ) -> Result<()> {
        let (lease, m, n) =
            (queue.vendor(Vendor::Cusolver)?, arguments.rows as c_int, arguments.columns as c_int);
        items.try_for_each(|item| {
            let [a, pivots, _] = self.addresses(arguments, item);
            // SAFETY: each address was carved from the workspace for these sizes.
            lease.enqueue("cuSOLVER's getrf", |handle| unsafe {
                (self.getrf)(handle, m, n, a, m, self.scratch, pivots, self.status)
            })
        })
    }

    /// With no pivots. Our kernels permute the rows as they move them, which `getrs` does a swap at a time.
    pub(super) fn solve(
        &self,
        queue: &mut Queue,
        arguments: &StagedArguments,
        mut items: Range<usize>,
        columns: usize,
        transposed: bool,
    ) -> Result<()> {
        let (lease, n, k) = (queue.vendor(Vendor::Cusolver)?, arguments.rows as c_int, columns as c_int);
        let pitch = arguments.work.column_stride as c_int;
        items.try_for_each(|item| {
            let [a, _, b] = self.addresses(arguments, item);
            // SAFETY: as in `factor`.
            lease.enqueue("cuSOLVER's getrs", |handle| unsafe {
                (self.getrs)(handle, transposed.into(), n, k, a, n, 0, b, pitch, self.status)
            })
        })
    }
}
