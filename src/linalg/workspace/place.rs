//! Matrices for kernels that take either a caller's tensor or workspace.

use std::ops::Range;

use crate::cuda::{Queue, mirror};
use crate::error::Result;
use crate::tensor::{Batch, Operand};

/// A caller's tensor, or with a `pitch`, that many elements of workspace for each item of a part.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Place {
    operand: Operand,
    pitch: usize,
}

mirror!(impl Place(operand: Operand) as "Place<char>" { pitch });
mirror!(impl Part as "Part" { batch, first, count } with Batch);

impl Place {
    pub fn tensor(operand: Operand) -> Self {
        Self { operand, pitch: 0 }
    }

    /// Workspace for `count` row-major matrices.
    pub fn carve(queue: &mut Queue, count: usize, rows: usize, columns: usize, size: usize) -> Result<Self> {
        let pitch = rows.saturating_mul(columns);
        Ok(Self::workspace(queue.carve(count, pitch.saturating_mul(size))?, columns, pitch))
    }

    /// Row-major matrices in what has been carved, with so many elements between rows, and between items.
    pub fn workspace(address: usize, row_pitch: usize, pitch: usize) -> Self {
        let mut operand = Operand::default();
        (operand.address, operand.row_stride, operand.column_stride) = (address, row_pitch as isize, 1);
        Self { operand, pitch }
    }

    pub fn transposed(self) -> Self {
        Self { operand: self.operand.transposed(), ..self }
    }
}

/// The items of the batch that one launch works on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Part {
    pub batch: Batch,
    pub first: usize,
    pub count: usize,
}

impl Part {
    pub fn new(batch: Batch, items: Range<usize>) -> Self {
        Self { batch, first: items.start, count: items.len() }
    }

    pub fn whole(batch: Batch) -> Self {
        Self::new(batch, 0..batch.count)
    }
}
