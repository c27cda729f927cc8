//! What the staged path keeps in the workspace.

use super::blocked::Matrices;
use crate::cuda::Queue;
use crate::error::Result;
use crate::linalg::elimination::{Job, PROBES, Task};
use crate::linalg::product::pitch;
use crate::linalg::substitution::cuda::SUMMARY;
use crate::linalg::workspace::Buffer;
use crate::tensor::DType;

/// Who makes the factors, which settles how they lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    Caller,
    /// Row-major. It makes its own probes.
    Fused,
    /// In padded rows, which lie where the matrix's did.
    Blocked,
    /// Column-major.
    Vendor,
}

/// The factors of some matrices, and the verdict on them. The caller's own factors need no `packed`.
pub struct FactorBuffers {
    pub maker: Maker,
    packed: Option<Packed>,
    order: Buffer,
    /// For an inverse, the place that the pivots give each row.
    pub places: Option<Buffer>,
    pub summary: Buffer,
    /// The right-hand sides that will judge the factors of a solve.
    pub probes: Option<Buffer>,
}

struct Packed {
    lu: Buffer,
    pivots: Buffer,
    exponents: Buffer,
}

impl FactorBuffers {
    pub fn carve(
        queue: &mut Queue,
        job: &Job,
        batch: &[usize],
        capacity: usize,
        maker: Maker,
    ) -> Result<Self> {
        let (m, n, computed) = (job.rows, job.columns, job.float.computed().dtype());
        let mut carve = |dtype, item: &[(usize, usize)]| Buffer::carve(queue, batch, capacity, dtype, item);
        let layout = match maker {
            Maker::Blocked => [(m, pitch(n)), (pitch(n), 1)],
            Maker::Vendor => [(m, 1), (n, m)],
            _ => [(m, n), (n, 1)],
        };
        let packed = match maker {
            Maker::Caller => None,
            _ => Some(Packed {
                lu: carve(computed, &layout)?,
                pivots: carve(DType::I32, &[(m.min(n), 1)])?,
                exponents: carve(DType::I32, &[(m.max(n), 1)])?,
            }),
        };
        let has_probes = job.task == Task::Solve && maker != Maker::Fused;
        let probes = has_probes.then(|| carve(computed, &[(m, 1), (PROBES, m)])).transpose()?;
        let places = (job.task == Task::Invert).then(|| carve(DType::I32, &[(m, 1)])).transpose()?;
        Ok(Self {
            maker,
            packed,
            order: carve(DType::I32, &[(m, 1)])?,
            places,
            summary: carve(SUMMARY, &[])?,
            probes,
        })
    }

    /// The first `count` matrices, if the blocked kernels are to factor them and have a step to take.
    pub fn for_blocked(&self, job: &Job, count: usize) -> Option<Matrices> {
        let Job { rows, columns, .. } = *job;
        let packed =
            self.packed.as_ref().filter(|_| self.maker == Maker::Blocked && rows.min(columns) > 0)?;
        let [address, orders, swaps] =
            [&packed.lu, &self.order, &packed.pivots].map(|buffer| buffer.from(0).address);
        Some(Matrices { float: job.float.computed(), count, rows, columns, address, orders, swaps })
    }

    /// `job` with these factors in place of its matrices.
    pub fn in_place_of_a(&self, job: &Job, first: usize) -> Job {
        let mut job = Job {
            order: Some(self.order.from(first)),
            summary: Some(self.summary.from(first)),
            ..job.clone()
        };
        if let Some(Packed { lu, pivots, exponents }) = &self.packed {
            (job.a, job.input) = (lu.from(first), job.float.computed());
            (job.pivots, job.exponents) = (Some(pivots.from(first)), Some(exponents.from(first)));
        }
        job
    }

    /// `job` with these buffers to take its factors.
    pub fn in_place_of_out(&self, job: &Job, first: usize) -> Job {
        let Job { a: out, pivots, order, summary, exponents, .. } = self.in_place_of_a(job, first);
        Job { out, pivots, order, summary, exponents, ..job.clone() }
    }
}

/// The padded, column-major solutions of some items, and the verdict on them.
pub struct Solutions {
    pub work: Buffer,
    pub outcome: Buffer,
}

impl Solutions {
    /// With room for the solutions of `probes`, if there are any.
    pub fn carve(queue: &mut Queue, job: &Job, capacity: usize, probes: Option<&Buffer>) -> Result<Self> {
        let (n, k) = (pitch(job.rows), job.right_sides + probes.map_or(0, |_| PROBES));
        let mut carve =
            |dtype, item: &[(usize, usize)]| Buffer::carve(queue, &job.batch, capacity, dtype, item);
        Ok(Self {
            work: carve(job.float.computed().dtype(), &[(n, 1), (k, n)])?,
            outcome: carve(SUMMARY, &[])?,
        })
    }
}
