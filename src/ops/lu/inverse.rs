//! The inverse from given factors: the output becomes the identity, and is then solved for in place. A GPU's
//! kernel for the smallest matrices does both.

use num_traits::{One, Zero};

use crate::cpu::{self, Matrix, Reporter, Stored, dispatch_float};
use crate::cuda::{self, Kernel, Queue, Source, mirror, source};
use crate::error::Result;
use crate::linalg::elimination::cuda::makes_the_identity;
use crate::linalg::elimination::{Job, Operands, Task};
use crate::ops::Operation;
use crate::spec::Call;
use crate::tensor::{Batch, Operand};

static IDENTITY: Source<Arguments> = source!("identity.cu", cuda::HEADERS);

const THREADS: usize = 256;
const ENTRIES_PER_THREAD: usize = 8;

mirror! {
    struct Arguments {
        batch: Batch,
        out: Operand as "Operand<Stored>",
        n: usize as "u64",
    }
}

pub struct LuInv(Job);

impl LuInv {
    pub fn new(call: &Call) -> Result<Self> {
        let ([_, pivots, b, info], lu) = (call.operands(), call.view(0));
        let job = Job::new(Task::SolveFactored, lu.clone(), lu.matrices()?.0, call.view(2).clone(), info)?;
        Ok(Self(Job { pivots, b, right_sides: job.rows, ..job }))
    }

    /// The identity is its own transpose, so it is written along the rows in either layout.
    fn identity(&self) -> Arguments {
        let Operands { batch, out, .. } = self.0.operands();
        let by_columns = out.row_stride.unsigned_abs() < out.column_stride.unsigned_abs();
        Arguments { batch, out: if by_columns { out.transposed() } else { out }, n: self.0.rows }
    }
}

/// # Safety
/// `out` is valid host memory that holds `S`, and no other thread is using the item.
unsafe fn write_identity<S: Stored>(Arguments { batch, out, n }: &Arguments, item: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        let matrix = Matrix::<S>::of(batch, out, item);
        matrix.fill(*n, *n, Zero::zero());
        (0..*n).for_each(|k| matrix.set(k, k, One::one()));
    }
}

impl Operation for LuInv {
    unsafe fn run_on_cpu(&self, reporter: &Reporter) -> Result<()> {
        let identity = self.identity();
        let write = dispatch_float!(self.0.float, S => write_identity::<S> as unsafe fn(&Arguments, usize));
        cpu::for_each_range(identity.batch.count, identity.n * identity.n, |items, _| {
            // SAFETY: the caller vouches for the memory, and each item is in one range.
            items.for_each(|item| unsafe { write(&identity, item) });
            Ok(())
        })?;
        // SAFETY: passed on from the caller.
        unsafe { self.0.run_on_cpu(reporter) }
    }

    fn enqueue(&self, queue: &mut Queue) -> Result<()> {
        if makes_the_identity(&self.0, queue.limits()) {
            return Job { b: None, ..self.0.clone() }.enqueue(queue);
        }
        let identity = self.identity();
        let kernel = Kernel::new(&IDENTITY, THREADS, 0)
            .with_type("Stored", self.0.float.cuda_name())
            .with("ENTRIES_PER_THREAD", ENTRIES_PER_THREAD);
        let blocks = (identity.batch.count * identity.n * identity.n).div_ceil(THREADS * ENTRIES_PER_THREAD);
        // SAFETY: the arguments name only `out`.
        unsafe { queue.launch(&kernel, blocks, &identity)? };
        self.0.enqueue(queue)
    }
}
