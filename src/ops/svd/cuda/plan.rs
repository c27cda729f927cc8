//! Which kernels decompose a batch, and with what geometry.

use std::ops::RangeInclusive;

use super::bidiagonal::Bidiagonal;
use super::tiled::{PAIRS_WORDS, Tiled, pairs};
use super::{HEADERS, JacobiArguments, Problem, Task};
use crate::cuda::{Kernel, Limits, Source, source, tuned};
use crate::linalg::condensed::bisects;
use crate::linalg::householder;
use crate::linalg::registers::{resident, words};
use crate::linalg::tile::tile_bytes;
use crate::tensor::Float;

static THREAD: Source<JacobiArguments> = source!("thread.cu", HEADERS);

/// The most registers of matrix data that one thread takes for a whole matrix, and the most rows.
const THREAD_WORDS: usize = 72;
const THREAD_ROWS: usize = 8;
/// From so many columns bisection beats Jacobi, for types computed in 4, 8 and 16 bytes.
const BIDIAGONAL_FROM: [usize; 3] = [32, 24, 20];
/// But here its second warp is all but idle, while Jacobi's lanes are full.
const JACOBI_STILL: RangeInclusive<usize> = 33..=35;

pub enum Plan {
    /// X has no columns.
    Empty,
    Thread(Kernel<JacobiArguments>),
    Tiled(Tiled),
    /// A tall QR, then Jacobi on Rᵀ, which takes fewer sweeps than on R.
    Tall(Tiled),
    Bidiagonal(Box<Bidiagonal>),
    Vendor,
}

pub fn plan(problem: Problem, count: usize, limits: Limits) -> Plan {
    let Problem { task, float, m, n, .. } = problem;
    // Beyond these heights a QR first costs less than it saves.
    let direct_rows = if task == Task::Full || n > 8 { 32.max(2 * n) } else { 128 };
    // Long, thin matrices spend their time on loads and stores, which more warps overlap.
    let budget = if n <= 8 && m > 32 { PAIRS_WORDS / 2 } else { PAIRS_WORDS };
    let is_past_jacobi = bisects(float, limits)
        && n >= tuned("bidiagonal_from", float.by_computed_size(BIDIAGONAL_FROM))
        && !(words(float) == 1 && JACOBI_STILL.contains(&n));
    let bidiagonal = || {
        Bidiagonal::new(problem, count, limits).map_or(Plan::Vendor, |plan| Plan::Bidiagonal(Box::new(plan)))
    };
    let is_direct = m <= tuned("direct_rows", direct_rows);
    if n == 0 {
        Plan::Empty
    } else if fits_a_thread(problem) {
        Plan::Thread(thread(problem))
    } else if is_direct && is_past_jacobi {
        bidiagonal()
    } else if let Some(pairs) = is_direct.then(|| pairs(problem, float, budget, limits)).flatten() {
        Plan::Tiled(pairs)
    } else if n <= householder::MOST_COLUMNS {
        let task = if task == Task::Full { Task::Thin } else { task };
        // Tall matrices come in smaller batches, which more warps on each finish sooner.
        let words = if n > 32 { PAIRS_WORDS / 2 } else { PAIRS_WORDS };
        let core =
            pairs(Problem { task, m: n, transposed: true, ..problem }, float.computed(), words, limits);
        core.map_or_else(bidiagonal, Plan::Tall)
    } else {
        bidiagonal()
    }
}

pub fn fits_a_thread(problem: Problem) -> bool {
    let Problem { float, m, n, .. } = problem;
    m <= THREAD_ROWS && (m * problem.width() + n * n) * words(float) <= tuned("thread_words", THREAD_WORDS)
}

pub fn jacobi<A>(kernel: Kernel<A>, problem: Problem, inner: Float) -> Kernel<A> {
    let Problem { task, float, m, n, transposed } = problem;
    let kernel = kernel.with_type("Stored", float.cuda_name()).with_type("Inner", inner.cuda_name());
    kernel.with("M", m).with("N", n).with("TASK", task as usize).with("TRANSPOSED", transposed.into())
}

fn thread(problem: Problem) -> Kernel<JacobiArguments> {
    let Problem { task, float, m, n, .. } = problem;
    let threads = tuned("threads", if (m * problem.width() + n * n) * words(float) <= 32 { 128 } else { 64 });
    let tile = |size, entries| tile_bytes(size, threads, entries, entries);
    let mut shared = tile(float.size(), m * n).max(tile(float.size(), m * problem.width()));
    if task == Task::Values || task.gives_factors() {
        shared += tile(float.size().min(float.real().size()), n) + tile(float.size(), n * n);
    }
    let kernel =
        Kernel::new(&THREAD, threads, shared).with("RESIDENT", resident(threads, tuned("registers", 255)));
    jacobi(kernel, problem, float)
}

#[cfg(test)]
mod tests {
    use super::*;

    const H100: Limits = Limits { multiprocessors: 132, shared_bytes: 227 << 10, fp64_ratio: 2 };
    const SMALL: Limits = Limits { multiprocessors: 40, shared_bytes: 64 << 10, fp64_ratio: 32 };

    fn first_order(float: Float, limits: Limits, holds: impl Fn(Plan) -> bool) -> Option<usize> {
        (1..).find(|&n| {
            holds(plan(Problem { task: Task::Thin, float, m: n, n, transposed: false }, 1, limits))
        })
    }

    /// The manual states these, and the tests of the cuSOLVER paths choose their shapes by them.
    #[test]
    fn cusolver_takes_over_past_these_orders() {
        for (float, last) in [(Float::F32, 2048), (Float::C64, 1024), (Float::F64, 1024), (Float::C128, 512)]
        {
            let by_vendor = |plan| matches!(plan, Plan::Vendor);
            assert_eq!(first_order(float, H100, by_vendor), Some(last + 1), "{float:?}");
            assert!(
                first_order(float, SMALL, by_vendor) >= crate::ops::svd::spec::SVD.vendor_from,
                "{float:?}"
            );
        }
    }

    #[test]
    fn with_slow_fp64_single_precision_keeps_to_jacobi_while_that_fits() {
        let bisects = |plan| matches!(plan, Plan::Bidiagonal(_));
        let found = [Float::F32, Float::C64, Float::F64].map(|float| first_order(float, SMALL, bisects));
        assert_eq!(found, [Some(129), Some(65), Some(BIDIAGONAL_FROM[1])]);
    }

    #[test]
    fn up_to_64_columns_our_own_kernels_take_every_height_and_fit_a_small_gpu() {
        let limits = SMALL;
        let fits = |kernel: &Kernel<_>| {
            assert!(kernel.shared_bytes <= limits.shared_bytes && kernel.threads <= 1024)
        };
        let tasks = [Task::Values, Task::Thin, Task::Full, Task::Pinv];
        for (float, task) in Float::ALL.into_iter().flat_map(|float| tasks.map(|task| (float, task))) {
            for (m, n) in (1..=64).flat_map(|n| (n..260).chain([4097, 70_000, 1 << 33]).map(move |m| (m, n)))
            {
                let problem = Problem { task, float, m, n, transposed: false };
                match plan(problem, 1, limits) {
                    Plan::Thread(kernel)
                    | Plan::Tiled(Tiled { kernel, .. })
                    | Plan::Tall(Tiled { kernel, .. }) => fits(&kernel),
                    Plan::Bidiagonal(_) => {}
                    Plan::Empty | Plan::Vendor => panic!("{problem:?} has no kernel"),
                }
            }
        }
    }
}
