//! Large matrices, on cuSOLVER and cuBLAS in double precision.
//!
//! Single precision goes through the Gram matrix: XᴴX = V S² Vᴴ, and L is X V with its columns normalised,
//! or orthonormalised where that would not be enough. Double precision has no digits to spare for squaring,
//! and takes cuSOLVER's own SVD of each matrix.
//!
//! cuSOLVER's quick routines give up on some structured matrices, and for others return vectors that are not
//! orthonormal. So their results are probed, and a matrix that fails goes to `gesvd`.

use super::signs::FactorPlaces;
use super::solver::{Matrices, Solver, Vectors, give_up};
use super::{Job, Problem, THREADS, Task, WORKSPACE_CAP};
use crate::cpu::{Real, filled};
use crate::cuda::{Headers, Kernel, Queue, Reporter, SCRATCH_BYTES, Source, headers, mirror, source};
use crate::error::{Result, ensure};
use crate::linalg::elimination;
use crate::linalg::singular::probe_entry;
use crate::linalg::workspace::{self, Part, Parts, Place};
use crate::tensor::{Float, Operand};

static HEADERS: Headers = headers!(super::HEADERS, ["large.cuh"], [Step::MIRROR]);
static LARGE: Source<Arguments> = source!("large.cu", HEADERS);

/// As in `large.cuh`.
const SHARE: usize = 8 * THREADS;

/// A matrix whose values spread further than this is singular to rounding, and so has no well-defined polar
/// factor for `gesvdp` to start from.
const POLAR_RCOND: f64 = 1e-14;

mirror! {
    /// Of `large.cu`, in their order.
    enum Step {
        Measure,
        Pack,
        Judge,
        Weigh,
        Orient,
        Unpack,
    }
}

mirror! {
    /// The workspace has one of each array for every item of the part.
    struct Arguments {
        part: Part,
        x: Place as "Place<Stored>",
        left: Place as "Place<Stored>",
        values: Place as "Place<Value>",
        right: Place as "Place<Stored>",
        info: Operand as "Operand<int>",
        reporter: Reporter,
        rtol: f64,
        rtols: Operand as "Operand<Real>",
        task: usize as "i64",
        m: usize as "i64",
        n: usize as "i64",
        width: usize as "i64",
        /// The bits of the largest entry, by whose scale `packed` has been divided.
        largest: usize as "u64*",
        /// X, and later a product.
        packed: usize as "Wide*",
        /// L and conj(Z).
        u: usize as "Wide*",
        v: usize as "Wide*",
        /// S, or from the Gram matrix either S² or -S².
        spectrum: usize as "double*",
        /// From the Gram matrix, the diagonal of the QR that made `u` orthonormal, or NaN if it took none.
        diagonal: usize as "Wide*",
        /// What each column of `u` is yet to be multiplied by.
        weights: usize as "Wide*",
        /// The solver's status, and then whether the item failed.
        status: usize as "int*",
        /// Of each polar factor's determinant.
        signs: usize as "double*",
        /// The vector of n entries that cuSOLVER's factors are checked on. All items share it.
        probe: usize as "Wide*",
    }
}

struct Pipeline<'a, 'q> {
    problem: Problem,
    queue: &'a mut Queue<'q>,
    solver: Solver<'q>,
    arguments: Arguments,
    /// Bytes in an element of the workspace.
    size: usize,
    x: Matrices,
    u: Matrices,
    v: Matrices,
    /// For one item at a time: a copy of X or a QR's factors, and the status of a routine that cannot fail.
    spare: usize,
    unused_status: usize,
    /// A factor Q times the probe, and Qᴴ times that, for each item.
    images: [usize; 2],
}

pub fn enqueue(job: &Job, queue: &mut Queue) -> Result<()> {
    let Job { problem, operands, rtol, .. } = *job;
    let (Problem { task, float, m, n, .. }, width) = (problem, problem.width());
    ensure!(m < i32::MAX as usize, Unsupported, "a has a side of {m}; cuSOLVER takes fewer than 2^31 - 1");
    let complex = matches!(float, Float::C64 | Float::C128);
    let (size, by_gram) = (if complex { 16 } else { 8 }, float.real() == Float::F32);
    // The eigensolver's scratch is a few times its matrices.
    let parts =
        Parts::new(operands.batch.count, (m * (n + width) + 4 * n * n).saturating_mul(size), WORKSPACE_CAP);
    let factors = FactorPlaces::new(job, queue, parts.length)?;
    let mut matrices = |rows: usize, columns: usize| -> Result<Matrices> {
        let address = queue.carve(parts.length, (rows * columns).saturating_mul(size))?;
        Ok(Matrices { address, rows, columns, pitch: rows * columns })
    };
    let (x, u, v) =
        (matrices(m, n)?, matrices(m, if task == Task::Values { 0 } else { width })?, matrices(n, n)?);
    let mut each = |bytes| queue.carve(parts.length, bytes);
    let arguments = Arguments {
        part: Part::whole(operands.batch),
        x: Place::tensor(operands.x),
        left: factors.left,
        values: Place::tensor(operands.values),
        right: factors.right,
        info: operands.info,
        rtol,
        rtols: operands.rtols,
        task: task as usize,
        m,
        n,
        width,
        largest: each(size_of::<u64>())?,
        packed: x.address,
        u: u.address,
        v: v.address,
        spectrum: each(n * size_of::<f64>())?,
        diagonal: each(n * size)?,
        weights: each(n * size)?,
        status: each(size_of::<i32>())?,
        signs: each(2 * size_of::<f64>())?,
        probe: queue.carve(n, size)?,
        reporter: queue.reporter,
    };
    let images = if by_gram { [parts.length * n; 2] } else { [m, n] };
    let images = [queue.carve(images[0], size)?, queue.carve(images[1], size)?];
    let (spare, unused_status) = (queue.carve(if by_gram { 1 } else { m }, n * size)?, queue.carve(1, 4)?);
    // SAFETY: the pipeline gives it only what was carved above, and reserves its scratch first.
    let solver = unsafe { Solver::new(queue, complex)? };
    let mut pipeline =
        Pipeline { problem, queue, solver, arguments, size, x, u, v, spare, unused_status, images };
    pipeline.reserve(parts.length, by_gram)?;

    for part in parts.iter().map(|items| Part::new(operands.batch, items)) {
        pipeline.arguments.part = part;
        // SAFETY: `largest` was carved for a part of this length.
        unsafe { pipeline.queue.fill(pipeline.arguments.largest, 0, part.count * size_of::<u64>())? };
        pipeline.launch(Step::Measure, m * n)?;
        pipeline.launch(Step::Pack, m * n)?;
        if by_gram { pipeline.by_gram() } else { pipeline.one_by_one() }?;
        pipeline.launch(Step::Judge, 1)?;
        if task.gives_factors() {
            pipeline.launch(Step::Unpack, m * width)?;
            factors.fix_signs(problem, part, pipeline.queue)?;
        } else if task != Task::Values {
            pipeline.product()?;
        }
    }
    Ok(())
}

/// Whether the columns of X V are orthogonal enough for single precision, given S² in descending order.
/// The cosine of columns i and j is about eps s₁² / (sᵢ sⱼ), and their sum may grow with the order.
fn needs_no_qr(squares: &[f64], order: usize) -> bool {
    let (largest, smallest) = (squares[0], squares[squares.len() - 1]);
    let cosines: f64 = squares.iter().map(|square| f64::EPS * largest / (square * smallest).sqrt()).sum();
    smallest > 0.0 && cosines < order as f64 * f64::from(f32::EPS) / 4.0
}

impl Pipeline<'_, '_> {
    /// Gives each item the blocks for so many entries.
    fn launch(&mut self, step: Step, entries: usize) -> Result<()> {
        let kernel = Kernel::new(&LARGE, THREADS, SCRATCH_BYTES).with("STEP", step as usize);
        let blocks = self.arguments.part.count * entries.div_ceil(SHARE);
        // SAFETY: the arguments name the checked views and what was carved for these sizes.
        unsafe {
            self.queue.launch(
                &kernel.with_type("Stored", self.problem.float.cuda_name()),
                blocks,
                &self.arguments,
            )
        }
    }

    fn vectors(&self) -> Vectors {
        match self.problem.task {
            Task::Values => Vectors::None,
            Task::Full => Vectors::Full,
            _ => Vectors::Thin,
        }
    }

    fn gram_vectors(&self) -> Vectors {
        if self.problem.task == Task::Values { Vectors::None } else { Vectors::Left }
    }

    /// Waits, and tells for each of `count` items whether its status is zero and, on the probe, the first n
    /// columns of each of its `factors` are orthonormal to the precision of the result.
    fn check(&self, count: usize, status: usize, factors: &[Matrices]) -> Result<Vec<bool>> {
        let (n, parts) = (self.problem.n, self.size / size_of::<f64>());
        let mut sound = filled(count, true)?;
        for &factor in factors {
            let q = Matrices { columns: n, ..factor };
            let vector = |address, rows, pitch| Matrices { address, rows, columns: 1, pitch };
            let (image, echo) = (vector(self.images[0], q.rows, q.rows), vector(self.images[1], n, n));
            self.solver.multiply(
                count,
                image,
                1.0,
                [(q, false), (vector(self.arguments.probe, n, 0), false)],
            )?;
            self.solver.multiply(count, echo, 1.0, [(q, true), (image, false)])?;
            let bar = match self.problem.float.real() {
                Float::F32 => f32::EPS.into(),
                _ => 8.0 * q.rows as f64 * f64::EPS,
            };
            let expected =
                |part: usize| if part.is_multiple_of(parts) { probe_entry(part / parts) } else { 0.0 };
            let echoes = self.solver.download::<f64>(count * n * parts, echo.address)?;
            for (sound, echo) in sound.iter_mut().zip(echoes.chunks_exact(n * parts)) {
                *sound &= echo.iter().enumerate().all(|(part, x)| (x - expected(part)).abs() < bar);
            }
        }
        let statuses = self.solver.download::<i32>(count, status)?;
        sound.iter_mut().zip(statuses).for_each(|(sound, status)| *sound &= status == 0);
        Ok(sound)
    }

    fn reserve(&mut self, count: usize, by_gram: bool) -> Result<()> {
        let (Self { solver, x, u, v, .. }, vectors) = (&*self, self.vectors());
        let eigen_needs = |count| solver.eigen_needs(count, *v, vectors != Vectors::None);
        let mut needs = match by_gram {
            // The last part may be short enough to go one matrix at a time.
            true => vec![eigen_needs(count)?, eigen_needs(1)?, solver.svd_needs(*v, self.gram_vectors())?],
            false => vec![solver.svd_needs(*x, vectors)?],
        };
        if vectors != Vectors::None {
            needs.push(if by_gram {
                solver.orthonormalise_needs(*u, x.columns)
            } else {
                solver.polar_svd_needs(*x, vectors)
            }?);
        }
        self.solver.reserve(self.queue, &needs)
    }

    fn by_gram(&mut self) -> Result<()> {
        let Self { problem: Problem { task, m, n, .. }, x, u, v, size, .. } = *self;
        let Arguments { part: Part { count, .. }, spectrum, diagonal, status, .. } = self.arguments;
        // Negated, so that ascending eigenvalues are descending singular values.
        self.solver.multiply(count, v, -1.0, [(x, true), (x, false)])?;
        self.solver.eigen(self.queue, count, v, task != Task::Values, spectrum, status)?;
        let sound = self.check(count, status, (task != Task::Values).then_some(v).as_slice())?;
        (0..count).filter(|&index| !sound[index]).try_for_each(|index| self.redo_gram(index))?;
        if task == Task::Values {
            return Ok(());
        }
        // SAFETY: `diagonal` was carved for n elements of each item.
        unsafe { self.queue.fill(diagonal, 0xff, count * n * size)? };
        self.solver.multiply(count, Matrices { columns: n, ..u }, 1.0, [(x, false), (v, false)])?;
        let mut spectra = self.solver.download::<f64>(count * n, spectrum)?;
        for (index, spectrum) in spectra.chunks_exact_mut(n).enumerate() {
            let sign = spectrum[0].signum();
            spectrum.iter_mut().for_each(|square| *square *= sign);
            // The columns that the pseudo-inverse drops may be anything.
            let bar = self.arguments.rtol * spectrum[0].sqrt();
            let used = spectrum.iter().take_while(|square| task != Task::Pinv || square.sqrt() > bar).count();
            if task == Task::Full || (used > 0 && !needs_no_qr(&spectrum[..used], m.min(2 * n))) {
                let (q, diagonal) = (self.solver.item(u, index), diagonal + index * n * size);
                self.solver.orthonormalise(q, n, diagonal, self.spare, self.unused_status)?;
            }
        }
        Ok(())
    }

    /// Finds one item's V and S² as the SVD of its Gram matrix.
    fn redo_gram(&mut self, index: usize) -> Result<()> {
        let ([x, u, v], vectors) =
            ([self.x, self.u, self.v].map(|batch| self.solver.item(batch, index)), self.gram_vectors());
        let squares = self.arguments.spectrum + index * x.columns * size_of::<f64>();
        let status = self.arguments.status + index * size_of::<i32>();
        let gram = if vectors == Vectors::None { v } else { Matrices { address: u.address, ..v } };
        self.solver.multiply(1, gram, 1.0, [(x, true), (x, false)])?;
        self.solver.svd(self.queue, gram, vectors, [v.address, squares, v.address], status)?;
        if vectors != Vectors::None && !self.check(1, status, &[v])?[0] {
            // SAFETY: it is one of the part's statuses.
            unsafe { give_up(self.queue, status, 1)? };
        }
        Ok(())
    }

    fn one_by_one(&mut self) -> Result<()> {
        let (vectors, copy) = (self.vectors(), Matrices { address: self.spare, ..self.x });
        for index in 0..self.arguments.part.count {
            let [x, u, v] = [self.x, self.u, self.v].map(|batch| self.solver.item(batch, index));
            let s = self.arguments.spectrum + index * x.columns * size_of::<f64>();
            let status = self.arguments.status + index * size_of::<i32>();
            if vectors == Vectors::None {
                self.solver.svd(self.queue, x, vectors, [u.address, s, copy.address], status)?;
                continue;
            }
            self.solver.assign(copy, x, false)?;
            let unperturbed =
                self.solver.polar_svd(self.queue, copy, vectors, [u.address, s, v.address], status)?;
            let values = self.solver.download::<f64>(x.columns, s)?;
            let is_regular = unperturbed && values[x.columns - 1] > POLAR_RCOND * values[0];
            if !(is_regular && self.check(1, status, &[u, v])?[0]) {
                self.solver.svd(self.queue, x, vectors, [u.address, s, copy.address], status)?;
                self.solver.assign(v, Matrices { address: copy.address, ..v }, true)?;
            }
            self.refine(Matrices { columns: x.columns, ..u }, copy, Matrices { address: x.address, ..v })?;
        }
        Ok(())
    }

    /// A Newton-Schulz step, Q = Q (3 I - Qᴴ Q) / 2. On a matrix of equal entries cuSOLVER's U loses a few
    /// bits of orthogonality, and restoring them costs about as little as finding out.
    fn refine(&self, q: Matrices, copy: Matrices, gram: Matrices) -> Result<()> {
        self.solver.assign(copy, q, false)?;
        self.solver.multiply(1, gram, 1.0, [(copy, true), (copy, false)])?;
        self.solver.update(1, (1.5, q), -0.5, [(copy, false), (gram, false)])
    }

    fn product(&mut self) -> Result<()> {
        let Self { problem: Problem { task, m, n, .. }, x, u, v, .. } = *self;
        let count = self.arguments.part.count;
        self.launch(Step::Weigh, n * n)?;
        self.solver.multiply(count, x, 1.0, [(u, false), (v, true)])?;
        if task == Task::Rotation {
            let view = |address, shape: &[usize]| workspace::view(address, Float::F64.dtype(), shape);
            let (signs, logarithms) = (self.arguments.signs, self.arguments.signs + count * size_of::<f64>());
            let (matrices, signs) = (view(x.address, &[count, n, n])?, view(signs, &[count])?);
            let slogdet = elimination::Job::determinant(matrices, signs, Some(view(logarithms, &[count])?))?;
            self.queue.scoped(|queue| elimination::cuda::enqueue(&slogdet, queue))?;
            self.launch(Step::Orient, 1)?;
            self.solver.multiply(count, x, 1.0, [(u, false), (v, true)])?;
        }
        self.launch(Step::Unpack, m * n)
    }
}
