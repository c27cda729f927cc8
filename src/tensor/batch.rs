//! The batch indexer: finds item i of each tensor of a call. Kernels take these structs as they are
//! (`cuda/device/batch.cuh`).

use super::{BATCHLA_MAX_RANK, View};

/// The batch axes, innermost first, merged wherever every operand allows it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub count: usize,
    rank: usize,
    extents: [usize; BATCHLA_MAX_RANK],
}

/// One tensor as a batch of matrices. A vector is one row; a scalar is one element.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Operand {
    /// Zero for an absent tensor.
    pub address: usize,
    pub row_stride: isize,
    pub column_stride: isize,
    batch_strides: [isize; BATCHLA_MAX_RANK],
}

impl Batch {
    /// Each tensor comes with the number of its trailing axes (0 to 2) that make up one item. Its other
    /// axes must broadcast to `shape`.
    pub fn new<const K: usize>(
        shape: &[usize],
        tensors: [(Option<&View>, usize); K],
    ) -> (Self, [Operand; K]) {
        let stride_from_end = |view: Option<&View>, i: usize| {
            view.and_then(|v| v.strides.iter().rev().nth(i)).map_or(0, |&s| s)
        };
        let mut operands = tensors.map(|(view, item_rank)| Operand {
            address: view.map_or(0, |view| view.address),
            row_stride: if item_rank > 1 { stride_from_end(view, 1) } else { 0 },
            column_stride: if item_rank > 0 { stride_from_end(view, 0) } else { 0 },
            ..Operand::default()
        });
        let mut batch = Self { count: shape.iter().product(), rank: 0, extents: [1; BATCHLA_MAX_RANK] };
        for (axis, &extent) in shape.iter().rev().enumerate().filter(|&(_, &extent)| extent > 1) {
            let strides = tensors.map(|(view, item_rank)| stride_from_end(view, item_rank + axis));
            let continues = |inner: usize| {
                let next = |operand: &Operand| operand.batch_strides[inner] * batch.extents[inner] as isize;
                operands.iter().map(next).eq(strides)
            };
            if batch.rank > 0 && continues(batch.rank - 1) {
                batch.extents[batch.rank - 1] *= extent;
                continue;
            }
            for (operand, stride) in operands.iter_mut().zip(strides) {
                operand.batch_strides[batch.rank] = stride;
            }
            batch.extents[batch.rank] = extent;
            batch.rank += 1;
        }
        (batch, operands)
    }

    /// Where `item`, counted in row-major order, starts in `operand`, in elements.
    #[inline(always)]
    pub fn offset(&self, operand: &Operand, mut item: usize) -> isize {
        let outermost = self.rank.saturating_sub(1);
        let mut offset = 0;
        for axis in 0..outermost {
            offset += (item % self.extents[axis]) as isize * operand.batch_strides[axis];
            item /= self.extents[axis];
        }
        offset + item as isize * operand.batch_strides[outermost]
    }
}
