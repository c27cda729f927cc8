//! The sign rule, for factors that are finished without it.

use super::{HEADERS, Job, Problem, THREADS};
use crate::cuda::{Kernel, Queue, SCRATCH_BYTES, Source, WARP, mirror, source};
use crate::error::Result;
use crate::linalg::workspace::{Part, Place};

static SIGNS: Source<Arguments> = source!("signs.cu", HEADERS);

mirror! {
    struct Arguments {
        part: Part,
        /// Vhᵀ and U.
        leading: Place as "Place<Stored>",
        following: Place as "Place<Stored>",
        leading_rows: usize as "i64",
        leading_columns: usize as "i64",
        following_rows: usize as "i64",
        following_columns: usize as "i64",
    }
}

/// Where L and Z go on the paths that apply the sign rule to finished factors. Workspace stands in for a
/// factor that the caller did not ask for.
#[derive(Clone, Copy)]
pub struct FactorPlaces {
    pub left: Place,
    pub right: Place,
}

impl FactorPlaces {
    pub fn new(job: &Job, queue: &mut Queue, count: usize) -> Result<Self> {
        let Problem { float, m, n, .. } = job.problem;
        let mut place = |operand, lacking, rows| match lacking {
            true => Place::carve(queue, count, rows, n, float.size()),
            false => Ok(Place::tensor(operand)),
        };
        let left = place(job.operands.left, job.lacks_left, m)?;
        Ok(Self { left, right: place(job.operands.right, job.lacks_right, n)? })
    }

    pub fn fix_signs(&self, problem: Problem, part: Part, queue: &mut Queue) -> Result<()> {
        let Problem { float, m, n, transposed, .. } = problem;
        let (mut places, mut shapes) = ([self.left, self.right], [[m, problem.width()], [n, n]]);
        if !transposed {
            places.reverse();
            shapes.reverse();
        }
        let threads = if m <= 2 * THREADS { WARP } else { THREADS };
        let kernel = Kernel::new(&SIGNS, threads, SCRATCH_BYTES).with_type("Stored", float.cuda_name());
        let ([leading, following], [[leading_rows, leading_columns], [following_rows, following_columns]]) =
            (places, shapes);
        let arguments = Arguments {
            part,
            leading,
            following,
            leading_rows,
            leading_columns,
            following_rows,
            following_columns,
        };
        // SAFETY: each place is a checked view or was carved for its shape.
        unsafe { queue.launch(&kernel, part.count * leading_columns, &arguments) }
    }
}
