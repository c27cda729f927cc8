//! Blocked LU with partial pivoting, on padded row-major matrices in the workspace.
//!
//! Rows never move: `order` says which one has each place. The steps are taken in blocks, and a block in
//! panels by Crout's method, where only a panel's own rows and columns are brought up to date. The rest of the
//! matrix is updated once for each block.

use std::ops::Range;

use crate::cuda::{Headers, Kernel, Queue, Source, WARP, headers, members, mirror, source, tuned};
use crate::error::Result;
use crate::linalg;
use crate::linalg::product::{Tiling, pitch};
use crate::linalg::registers::{resident, words};
use crate::tensor::{Batch, Float, Operand};

static HEADERS: Headers = headers!(linalg::HEADERS, ["blocked.cuh"]);
static PANEL: Source<BlockedArguments> = source!("panel.cu", HEADERS);
static TALL_PANEL: Source<BlockedArguments> = source!("tall_panel.cu", HEADERS);
static UPDATE: Source<BlockedArguments> = source!("update.cu", HEADERS);

/// The steps of a block.
const BLOCK_STEPS: usize = 128;
/// A panel is as wide as fits in this many registers, which are half of a multiprocessor's.
const PANEL_WORDS: usize = 1 << 15;
const PANEL_WIDTHS: [usize; 3] = [32, 16, 8];
/// The first panel is always in the workspace.
pub const COPIED: usize = PANEL_WIDTHS[0];

mirror! {
    struct BlockedArguments {
        /// As in [`Input`].
        batch: Batch,
        input: Operand as "Operand<T>",
        first: usize as "i64",
        summaries: usize as "Summary*",
        matrices: usize as "T*",
        orders: usize as "int*",
        swaps: usize as "int*",
        rows: usize as "i64",
        pitch: usize as "i64",
        steps: usize as "i64",
        /// The rectangle that the launch writes, and its tiles.
        top: usize as "i64",
        bottom: usize as "i64",
        left: usize as "i64",
        right: usize as "i64",
        down: usize as "i64",
        across: usize as "i64",
        /// The block's first step.
        first_step: usize as "i64",
    }
}

/// Consecutive matrices in the workspace, with room for their row orders and swap lists.
pub struct Matrices {
    /// The type that is computed in.
    pub float: Float,
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub address: usize,
    pub orders: usize,
    pub swaps: usize,
}

/// Where matrices lie of which the workspace has only the first [`COPIED`] columns. Their rows are contiguous.
#[derive(Clone, Copy)]
pub struct Input {
    /// Otherwise the workspace has all their columns.
    pub is_read: bool,
    pub batch: Batch,
    pub operand: Operand,
    pub first: usize,
    pub summaries: usize,
}

/// The widest panel of so many rows that the registers hold.
pub fn panel_width(float: Float, rows: usize) -> Option<usize> {
    PANEL_WIDTHS.into_iter().find(|width| rows <= PANEL_WORDS / (width * words(float)))
}

/// The kernel for panels of up to so many rows, and their width.
fn panel(float: Float, rows: usize) -> (Kernel<BlockedArguments>, usize) {
    let (height, words) = (rows.next_power_of_two().max(8 * WARP / words(float)), words(float));
    let Some(width) = panel_width(float, rows) else {
        let kernel = Kernel::new(&TALL_PANEL, WARP * WARP, WARP * 12).dependent();
        return (kernel.with_type("Stored", float.cuda_name()), PANEL_WIDTHS[2]);
    };
    // A thread has about 64 registers of the panel, and needs some more for the pivot row and the search.
    let slots = (tuned("panel_words", 64) / (width * words))
        .max(height / tuned("panel_threads", 512))
        .clamp(1, height / WARP);
    let (threads, registers) = (height / slots, slots * width * words + 32 + 8 * words);
    let kernel = Kernel::new(&PANEL, threads, members(&[width * float.size(), WARP * 16]))
        .dependent()
        .with_type("Stored", float.cuda_name())
        .with("WIDTH", width)
        .with("SLOTS", slots)
        .with("RESIDENT", resident(threads, registers));
    (kernel, width)
}

/// # Safety
/// The addresses were carved for these sizes, with [`pitch`] entries in a row. The input has these matrices.
pub unsafe fn factor(matrices: &Matrices, input: Input, queue: &mut Queue) -> Result<()> {
    let Matrices { float, count, rows, columns, address, orders, swaps } = *matrices;
    let (steps, limits, block) = (rows.min(columns), queue.limits(), tuned("block_steps", BLOCK_STEPS));
    let update = |tiling: Tiling, solves: bool| {
        let own_bytes = tiling.result_bytes() + if solves { tiling.diagonal_bytes() } else { 0 };
        let kernel = tiling.kernel(&UPDATE, own_bytes, limits).dependent().with("SOLVES", solves.into());
        let kernel = kernel.with("HAS_INPUT", input.is_read.into());
        (kernel.with_type("Stored", float.cuda_name()), [tiling.rows, tiling.columns])
    };
    let (of_rows, of_columns) = (update(Tiling::flat(float), true), update(Tiling::tall(float), false));
    let of_the_rest = update(Tiling::square(float), false);

    let mut of_panels = panel(float, rows);
    for first_step in (0..steps).step_by(block) {
        // Each kernel costs a compile, so a shorter panel gets its own only if that is wider, or if more of
        // its blocks would run at once.
        let shorter = panel(float, rows - first_step);
        if shorter.1 > of_panels.1
            || count > limits.multiprocessors * (PANEL_WORDS / (of_panels.1 * words(float) * rows)).max(1)
        {
            of_panels = shorter;
        }
        let mut launch = |kernel: &Kernel<_>, tile: [usize; 2], lines: Range<usize>, span: Range<usize>| {
            let (down, across) = (lines.len().div_ceil(tile[0]), span.len().div_ceil(tile[1]));
            let arguments = BlockedArguments {
                batch: input.batch,
                input: input.operand,
                first: input.first,
                summaries: input.summaries,
                matrices: address,
                orders,
                swaps,
                rows,
                pitch: pitch(columns),
                steps,
                top: lines.start,
                bottom: lines.end,
                left: span.start,
                right: span.end,
                down,
                across,
                first_step,
            };
            // SAFETY: the rectangle lies within the matrices that the caller vouches for.
            unsafe { queue.launch(kernel, count.saturating_mul(down * across), &arguments) }
        };
        let (end, width) = (steps.min(first_step + block), of_panels.1);
        for step in (first_step..end).step_by(width) {
            let (bottom, right) = (rows.min(step + width), columns.min(step + width));
            if step > first_step {
                launch(&of_columns.0, of_columns.1, step..rows, step..right)?;
            }
            launch(&of_panels.0, [rows, width], step..rows, step..right)?;
            launch(&of_rows.0, of_rows.1, step..bottom, right..columns)?;
        }
        launch(&of_the_rest.0, of_the_rest.1, end..rows, end..columns)?;
    }
    Ok(())
}
