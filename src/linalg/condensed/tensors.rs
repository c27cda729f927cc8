//! From the caller's tensors to the workspace, and back.

use super::plan::pitch;
use super::{HEADERS, STATE_BYTES};
use crate::cuda::{Kernel, PACK_BYTES, Queue, Source, WARP, mirror, source};
use crate::error::Result;
use crate::linalg::product::Tiling;
use crate::linalg::workspace::{Part, Place};
use crate::tensor::Float;

static LOAD: Source<LoadArguments> = source!("load.cu", HEADERS);
static LEADS: Source<StoreArguments> = source!("leads.cu", HEADERS);
static STORE: Source<StoreArguments> = source!("store.cu", HEADERS);
static COMBINE: Source<CombineArguments> = source!("combine.cu", HEADERS);

const THREADS: usize = 2 * WARP;
/// As in `pieces.cuh`.
const PIECES: usize = 4;

mirror! {
    /// Which entries of a tensor give the matrix.
    pub enum Given {
        Whole,
        /// Those on and above the diagonal. The others are zero.
        Triangular,
        /// One triangle of a Hermitian matrix.
        Lower,
        Upper,
    }
}

mirror! {
    struct LoadArguments {
        part: Part,
        from: Place as "Place<Stored>",
        /// Null for a matrix that keeps its scale.
        states: usize as "State*",
        to: usize as "T*",
        rows: usize as "i64",
        columns: usize as "i64",
        pitch: usize as "i64",
        item_pitch: usize as "i64",
        blocks: usize as "i64",
        given: i32,
        conjugates: i32,
    }
}

mirror! {
    struct StoreArguments {
        part: Part,
        to: Place as "Place<Stored>",
        states: usize as "const State*",
        from: usize as "const T*",
        rows: usize as "i64",
        columns: usize as "i64",
        pitch: usize as "i64",
        blocks: usize as "i64",
        /// For each vector that leads: the entry that becomes real and positive, and its phase.
        leading_columns: usize as "i64",
        places: usize as "i64*",
        phases: usize as "T*",
        /// As in [`SignRule`].
        ranks: usize as "const int*",
        weights: usize as "const T*",
        leads: i32,
        conjugates: i32,
    }
}

mirror! {
    struct CombineArguments {
        part: Part,
        left: Place as "Place<T>",
        right_transposed: Place as "Place<T>",
        out: Place as "Place<Stored>",
        states: usize as "const State*",
        weights: usize as "const T*",
        m: usize as "i64",
        n: usize as "i64",
        is_hermitian: i32,
        conjugates: i32,
    }
}

/// A column-major matrix in the workspace for each item of a part. Its columns start on packs.
#[derive(Clone, Copy)]
pub struct Columns {
    pub(super) address: usize,
    pub(super) float: Float,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) pitch: usize,
    item_pitch: usize,
}

/// A tensor of the caller's, and its type.
#[derive(Clone, Copy)]
pub struct Output {
    pub place: Place,
    pub float: Float,
}

impl Columns {
    pub fn carve(queue: &mut Queue, count: usize, float: Float, rows: usize, columns: usize) -> Result<Self> {
        let (pitch, item_pitch) = (pitch(float, rows), pitch(float, rows).saturating_mul(columns));
        let address = queue.carve(count, item_pitch.saturating_mul(float.size()))?;
        Ok(Self { address, float, rows, columns, pitch, item_pitch })
    }

    /// In room that has one more column for each item.
    pub(super) fn after_a_spare(room: usize, float: Float, rows: usize, columns: usize) -> Self {
        let pitch = pitch(float, rows);
        Self {
            address: room + pitch * float.size(),
            float,
            rows,
            columns,
            pitch,
            item_pitch: (columns + 1) * pitch,
        }
    }

    /// Sets the rows after the last, which are read with it, for a writer that leaves them out.
    ///
    /// # Safety
    /// It was carved for so many items, and holds nothing yet.
    pub unsafe fn pad(self, queue: &mut Queue, count: usize) -> Result<()> {
        let bytes = if self.pitch > self.rows { count * self.item_pitch * self.float.size() } else { 0 };
        // SAFETY: passed on from the caller.
        unsafe { queue.fill(self.address, 0, bytes) }
    }

    /// The first so many columns of each.
    pub fn first(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    pub fn place(self) -> Place {
        Place::workspace(self.address, self.pitch, self.item_pitch).transposed()
    }

    /// Of one item, in a kernel built on `pieces.cuh`.
    fn blocks(self) -> usize {
        ((self.pitch * self.float.size()).div_ceil(PIECES * PACK_BYTES) * self.columns).div_ceil(THREADS)
    }
}

/// Starts the items' states, and loads the matrices at a scale where their largest entries are near 1.
///
/// # Safety
/// `from` is a tensor of the call, of this type and of the shape of `to`. The rest was carved for such a part.
pub unsafe fn measure(
    queue: &mut Queue,
    part: Part,
    from: Output,
    (given, conjugates): (Given, bool),
    to: Columns,
    states: usize,
) -> Result<()> {
    let arguments = LoadArguments {
        states,
        conjugates: conjugates.into(),
        ..load_arguments(part, from.place, given, to)
    };
    // SAFETY: passed on from the caller.
    unsafe {
        queue.fill(states, 0, part.count * STATE_BYTES)?;
        [false, true].into_iter().try_for_each(|copies| launch_load(queue, from.float, copies, &arguments))
    }
}

/// Copies the upper triangles of the first rows.
///
/// # Safety
/// Both were carved for such a part, with one type and as many columns.
pub unsafe fn load(queue: &mut Queue, part: Part, from: Columns, to: Columns) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe { launch_load(queue, to.float, true, &load_arguments(part, from.place(), Given::Triangular, to)) }
}

fn load_arguments(part: Part, from: Place, given: Given, to: Columns) -> LoadArguments {
    let Columns { address, rows, columns, pitch, item_pitch, .. } = to;
    let (blocks, given) = (to.blocks(), given as i32);
    LoadArguments {
        part,
        from,
        states: 0,
        to: address,
        rows,
        columns,
        pitch,
        item_pitch,
        blocks,
        given,
        conjugates: 0,
    }
}

/// # Safety
/// As for [`Queue::launch`].
unsafe fn launch_load(
    queue: &mut Queue,
    float: Float,
    copies: bool,
    arguments: &LoadArguments,
) -> Result<()> {
    let kernel =
        Kernel::new(&LOAD, THREADS, 0).with_type("Stored", float.cuda_name()).with("COPIES", copies.into());
    // SAFETY: passed on from the caller.
    unsafe { queue.launch(&kernel, arguments.part.count * arguments.blocks, arguments) }
}

/// Stores vectors under the sign rule.
pub struct SignRule {
    /// The vectors that it applies to, or with `conjugates`, whose conjugates it applies to.
    leading: Columns,
    conjugates: bool,
    states: usize,
    places: usize,
    phases: usize,
    /// Null, or for each vector the column that it goes to.
    pub ranks: usize,
    /// Null, or what each vector that follows is also multiplied by.
    pub weights: usize,
}

impl SignRule {
    /// For parts of up to `count` items.
    pub fn carve(
        queue: &mut Queue,
        count: usize,
        leading: Columns,
        conjugates: bool,
        states: usize,
    ) -> Result<Self> {
        let mut each = |size: usize| queue.carve(count, leading.columns * size);
        let (places, phases) = (each(size_of::<i64>())?, each(leading.float.size())?);
        Ok(Self { leading, conjugates, states, places, phases, ranks: 0, weights: 0 })
    }

    /// Stores those of the two sets that have a tensor. An item whose state has failed gets NaN.
    ///
    /// # Safety
    /// The part is no longer than was carved for, and each tensor is the call's, with the shape of its vectors.
    pub unsafe fn store(
        &self,
        queue: &mut Queue,
        part: Part,
        leading: Option<Output>,
        following: Option<(Columns, Output)>,
    ) -> Result<()> {
        let Self { states, places, phases, ranks, weights, .. } = *self;
        let arguments = |from: Columns, to: Place, leads: bool| StoreArguments {
            part,
            to,
            states,
            from: from.address,
            rows: from.rows,
            columns: from.columns,
            pitch: from.pitch,
            blocks: from.blocks(),
            leading_columns: self.leading.columns,
            places,
            phases,
            ranks,
            weights,
            leads: leads.into(),
            conjugates: (leads && self.conjugates).into(),
        };
        let kernel =
            |source, float: Float| Kernel::new(source, THREADS, 0).with_type("Stored", float.cuda_name());
        let lanes = if self.leading.rows <= 128 { 4 } else { WARP };
        let blocks = (part.count * self.leading.columns).div_ceil(THREADS / lanes);
        let sets =
            [leading.map(|to| (self.leading, to, true)), following.map(|(from, to)| (from, to, false))];
        // SAFETY: passed on from the caller.
        unsafe {
            queue.launch(
                &kernel(&LEADS, self.leading.float).with("LANES", lanes),
                blocks,
                &arguments(self.leading, Place::default(), true),
            )?;
            sets.into_iter().flatten().try_for_each(|(from, to, leads)| {
                queue.launch(
                    &kernel(&STORE, to.float),
                    part.count * from.blocks(),
                    &arguments(from, to.place, leads),
                )
            })
        }
    }
}

/// Writes L diag(weights) Zᵀ, or with `conjugates` its conjugate. With no Z it is L diag(weights) Lᴴ. An item whose
/// state has failed gets NaN.
///
/// # Safety
/// `out` is a tensor of the call, with the shape of L. The rest was carved for such a part.
pub unsafe fn combine(
    queue: &mut Queue,
    part: Part,
    (left, weights, right): (Columns, usize, Option<Columns>),
    conjugates: bool,
    out: Output,
    states: usize,
) -> Result<()> {
    let (m, n) = (left.rows, left.columns);
    let tiling = Tiling::square(left.float);
    let kernel = tiling.kernel(&COMBINE, 0, queue.limits());
    let arguments = CombineArguments {
        part,
        left: left.place(),
        right_transposed: right.unwrap_or(left).place().transposed(),
        out: out.place,
        states,
        weights,
        m,
        n,
        is_hermitian: right.is_none().into(),
        conjugates: conjugates.into(),
    };
    let blocks = part.count * m.div_ceil(tiling.rows) * n.div_ceil(tiling.columns);
    // SAFETY: passed on from the caller.
    unsafe { queue.launch(&kernel.with_type("Stored", out.float.cuda_name()), blocks, &arguments) }
}
