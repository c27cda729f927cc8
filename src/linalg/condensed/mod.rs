//! Eigenvalues and singular values by way of a condensed form, in the workspace and with no wait.
//!
//! Householder's reflections make a Hermitian matrix tridiagonal, or any other bidiagonal. A thread then finds each
//! value by bisection, and its vector by a twisted factorization. A matrix whose vectors fail their checks goes to an
//! iteration instead. Last, the vectors pass back through the reflections.

mod newton_schulz;
mod plan;
mod tensors;

pub use self::newton_schulz::NewtonSchulz;
pub use self::plan::SAMPLE_BYTES;
use self::plan::{Reduction, pitch};
pub use self::tensors::{Columns, Given, Output, SignRule, combine, load, measure};
use crate::cuda::{Headers, Kernel, Limits, Queue, headers, mirror, tuned};
use crate::error::Result;
use crate::tensor::Float;

static HEADERS: Headers = headers!(super::HEADERS, ["pieces.cuh", "trailing.cuh"], [Given::MIRROR]);

/// The size of `State` in `state.cuh`.
pub const STATE_BYTES: usize = 32;
/// Each block that shares a matrix reads the others' sums.
const MOST_BLOCKS: usize = 32;
/// The steps are taken for about so many bytes of matrices at a time, which a large GPU's cache holds.
const CACHED_BYTES: usize = 40 << 20;
/// Or for about so many matrices, so that a batch that fills the GPU's memory stays within a call's launches.
const FEWEST_TOGETHER: usize = 16;

/// Bisection works in double precision. So for single precision it is quicker than iterating only where the GPU
/// is fast at that.
pub fn bisects(float: Float, limits: Limits) -> bool {
    float.real() == Float::F64 || limits.has_fast_fp64()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Tridiagonal,
    Bidiagonal,
}

impl Form {
    /// The sets of vectors.
    fn sides(self) -> usize {
        if self == Self::Bidiagonal { 2 } else { 1 }
    }
}

/// Matrices of m × n, with m ≥ n > 0, in a type that is computed in.
#[derive(Clone, Copy)]
pub struct Shape {
    pub form: Form,
    pub float: Float,
    pub m: usize,
    pub n: usize,
    /// The vectors of m rows that are wanted: none, n or m.
    pub width: usize,
}

mirror! {
    /// Each array has a share for each item of the part.
    struct ReductionArguments {
        states: usize as "State*",
        matrix: usize as "T*",
        right_reflectors: usize as "T*",
        /// What one launch leaves for the next.
        passed: usize as "T*",
        /// The condensed matrix, whose last coupling is zero, and the phases that were taken from it.
        diagonal: usize as "Real*",
        couplings: usize as "Real*",
        left_phases: usize as "T*",
        right_phases: usize as "T*",
        /// The launch's first item.
        first: usize as "i64",
        n: i32,
        pitch: i32,
        right_pitch: i32,
        first_step: i32,
        /// For each item: in this launch, in the one before, and in any.
        blocks: i32,
        blocks_before: i32,
        most_blocks: i32,
    }
}

mirror! {
    struct SpectrumArguments {
        states: usize as "State*",
        diagonal: usize as "const Real*",
        couplings: usize as "const Real*",
        /// From bisection: the values, `order` rows of the vectors, and what gives each side of those unit length.
        shifts: usize as "double*",
        z: usize as "Real*",
        normalisers: usize as "Real*",
        /// The values in their order, and which of the iteration's vectors goes with each.
        values: usize as "Real*",
        sources: usize as "int*",
        n: i32,
        order: i32,
        z_pitch: i32,
        unused: i32,
    }
}

mirror! {
    /// The left vectors, or the right ones.
    struct Side {
        reflectors: usize as "const T*",
        phases: usize as "const T*",
        vectors: usize as "T*",
        /// The reflectors, and the lines from one item's to the next.
        steps: i32,
        lines: i32,
        pitch: i32,
        width: i32,
    }
}

mirror! {
    struct TransformArguments(spectrum: SpectrumArguments) {
        left: Side,
        right: Side,
        /// The launch takes so many from this one on. The left is number 0.
        first_side: i32,
        sides: i32,
        has_iterated: usize as "i64",
    }
}

/// The kernels for one shape.
pub struct Plan {
    shape: Shape,
    /// Takes the steps before the last kernel's first.
    stepping: Option<Reduction>,
    last: (usize, Reduction),
    bisect: Kernel<SpectrumArguments>,
    iterate: Kernel<SpectrumArguments>,
    /// With the vectors of a block: for each side that has any, or one for both sides of a square matrix.
    transforms: Vec<(Kernel<TransformArguments>, usize)>,
}

/// A [`Plan`] with its workspace.
pub struct Launches<'a> {
    plan: &'a Plan,
    reduction: ReductionArguments,
    spectrum: SpectrumArguments,
    /// The items whose steps are taken together.
    together: usize,
    /// A `State` for each item.
    pub states: usize,
    /// Where [`Self::decompose`] takes the matrices from.
    pub matrix: Columns,
    /// Where it leaves n values for each item. Eigenvalues ascend, and singular values descend.
    pub values: usize,
    /// Where it leaves the eigenvectors, or L and Z of L S Zᵀ.
    pub left: Columns,
    pub right: Columns,
}

impl Plan {
    /// `None` if a column outgrows a warp's registers, or a kernel the GPU's shared memory.
    pub fn new(shape: Shape, limits: Limits) -> Option<Self> {
        let Shape { m, n, width, .. } = shape;
        let stepping = Reduction::stepping(shape, limits);
        let last = Reduction::last(shape, limits).filter(|(step, _)| *step == 0 || stepping.is_some())?;
        let kernels = if width == 0 {
            0
        } else if m == n {
            1
        } else {
            2
        };
        let sides = [(m, width), (n, n)].into_iter().take(kernels);
        let transforms: Vec<_> =
            sides.map(|(rows, width)| plan::transform(shape, rows, width)).collect::<Option<_>>()?;
        let (bisect, iterate) = (plan::bisect(shape), plan::iterate(shape));
        let sizes = transforms.iter().map(|(kernel, _)| kernel.shared_bytes);
        let fits = sizes
            .chain([bisect.shared_bytes, iterate.shared_bytes])
            .all(|bytes| bytes <= limits.shared_bytes);
        let stepping = stepping.filter(|_| last.0 > 0);
        fits.then_some(Self { shape, stepping, last, bisect, iterate, transforms })
    }

    /// About the workspace that one matrix needs.
    pub fn item_bytes(&self) -> usize {
        let Shape { form, float, m, n, width } = self.shape;
        let squares = form.sides() - 1 + if width > 0 { 2 * form.sides() - 1 } else { 0 };
        let lists = 16 + 2 * (MOST_BLOCKS + 1).min(n);
        (pitch(float, m) * (n + width + lists) + squares * n.next_multiple_of(8).pow(2)) * float.size()
    }

    /// For parts of up to `count` items.
    pub fn carve(&self, queue: &mut Queue, count: usize) -> Result<Launches<'_>> {
        let Shape { form, float, m, n, width } = self.shape;
        let (size, real, order) = (float.size(), float.real().size(), plan::order(self.shape));
        let (left_pitch, right_pitch, z_pitch) = (pitch(float, m), pitch(float, n), n.next_multiple_of(8));
        let groups = (count * m * n * size).div_ceil(tuned("cached_bytes", CACHED_BYTES));
        let together = count.div_ceil(groups.min(count.div_ceil(FEWEST_TOGETHER)));
        let most_blocks = self.stepping.as_ref().map_or(0, |stepping| {
            let filling = queue.limits().multiprocessors * stepping.resident / together;
            filling.clamp(1, tuned("most_blocks", MOST_BLOCKS))
        });
        let right_columns = if form == Form::Bidiagonal { n } else { 0 };
        let left = Columns::carve(queue, count, float, m, width)?;
        let right = Columns::carve(queue, count, float, n, right_columns.min(width))?;
        let mut each = |bytes| queue.carve(count, bytes);
        let reduction = ReductionArguments {
            states: each(STATE_BYTES)?,
            matrix: each((n + 1) * left_pitch * size)?,
            right_reflectors: each(right_columns * right_pitch * size)?,
            passed: each(2 * (most_blocks + 1) * left_pitch * size)?,
            diagonal: each(n * real)?,
            couplings: each(n * real)?,
            left_phases: each(n * size)?,
            right_phases: each(right_columns * size)?,
            first: 0,
            n: n as i32,
            pitch: left_pitch as i32,
            right_pitch: right_pitch as i32,
            first_step: 0,
            blocks: 1,
            blocks_before: 0,
            most_blocks: most_blocks as i32,
        };
        let spectrum = SpectrumArguments {
            states: reduction.states,
            diagonal: reduction.diagonal,
            couplings: reduction.couplings,
            shifts: each(n * size_of::<f64>())?,
            z: each(if width > 0 { order * z_pitch * real } else { 0 })?,
            normalisers: each(2 * n * real)?,
            values: each(n * real)?,
            sources: each(n * size_of::<i32>())?,
            n: n as i32,
            order: order as i32,
            z_pitch: z_pitch as i32,
            unused: 0,
        };
        let matrix = Columns::after_a_spare(reduction.matrix, float, m, n);
        let (states, values) = (reduction.states, spectrum.values);
        Ok(Launches { plan: self, reduction, spectrum, together, states, matrix, values, left, right })
    }
}

impl Launches<'_> {
    /// # Safety
    /// There are no more items than were carved for. Their states have been [measured](measure), and their matrices
    /// [loaded](load).
    pub unsafe fn decompose(&self, queue: &mut Queue, count: usize) -> Result<()> {
        let Plan { shape, bisect, iterate, .. } = self.plan;
        // SAFETY: every array was carved for these items.
        unsafe {
            self.reduce(queue, count)?;
            queue.launch(bisect, count * shape.n.div_ceil(bisect.threads), &self.spectrum)?;
            self.transform(queue, count, false)?;
            queue.launch(iterate, count, &self.spectrum)?;
            self.transform(queue, count, true)
        }
    }

    /// # Safety
    /// As for [`Self::decompose`].
    unsafe fn reduce(&self, queue: &mut Queue, count: usize) -> Result<()> {
        let Plan { shape: Shape { n, .. }, stepping, last: (last_step, last), .. } = self.plan;
        let mut blocks_before = 0;
        for (first, stepping) in (0..count).step_by(self.together).zip(stepping.iter().cycle()) {
            blocks_before = 0;
            for step in 0..*last_step {
                let blocks = self.reduction.most_blocks.min((n - step).div_ceil(stepping.groups) as i32);
                let arguments = ReductionArguments {
                    first,
                    first_step: step as i32,
                    blocks,
                    blocks_before,
                    ..self.reduction
                };
                // SAFETY: passed on from the caller.
                unsafe {
                    queue.launch(
                        &stepping.kernel,
                        self.together.min(count - first) * blocks as usize,
                        &arguments,
                    )?
                };
                blocks_before = blocks;
            }
        }
        let arguments = ReductionArguments { first_step: *last_step as i32, blocks_before, ..self.reduction };
        // SAFETY: passed on from the caller.
        unsafe { queue.launch(&last.kernel, count, &arguments) }
    }

    /// # Safety
    /// As for [`Self::decompose`].
    unsafe fn transform(&self, queue: &mut Queue, count: usize, has_iterated: bool) -> Result<()> {
        let ReductionArguments { matrix, right_reflectors, left_phases, right_phases, n, .. } =
            self.reduction;
        let Plan { shape: Shape { form, .. }, transforms, .. } = self.plan;
        let side = |reflectors, phases, to: Columns, steps, lines| Side {
            reflectors,
            phases,
            vectors: to.address,
            steps,
            lines,
            pitch: to.pitch as i32,
            width: to.columns as i32,
        };
        let left =
            side(matrix, left_phases, self.left, if *form == Form::Bidiagonal { n } else { n - 1 }, n + 1);
        let right = side(right_reflectors, right_phases, self.right, n - 1, n);
        transforms.iter().zip([left, right]).zip(0..).try_for_each(
            |(((kernel, in_block), own), first_side)| {
                let (spectrum, sides) = (self.spectrum, form.sides() / transforms.len());
                let arguments = TransformArguments {
                    spectrum,
                    left,
                    right,
                    first_side,
                    sides: sides as i32,
                    has_iterated: has_iterated.into(),
                };
                // SAFETY: passed on from the caller.
                unsafe {
                    queue.launch(kernel, count * sides * (own.width as usize).div_ceil(*in_block), &arguments)
                }
            },
        )
    }
}
