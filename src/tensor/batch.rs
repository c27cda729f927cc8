//! The batch indexer: finds item i of each tensor of a call. Kernels take these structs as they are
//! (`cuda/device/batch.cuh`).

use super::{BATCHLA_MAX_RANK, Shape, View};
use crate::error::{Result, bail};

/// The batch axes, innermost first, merged wherever every operand allows it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub count: usize,
    pub(crate) rank: usize,
    pub(crate) extents: [usize; BATCHLA_MAX_RANK],
}

/// One tensor as a batch of matrices. A vector is one row; a scalar is one element.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Operand {
    /// Zero for an absent tensor.
    pub address: usize,
    pub row_stride: isize,
    pub column_stride: isize,
    /// 1 unless its items all lie `batch_strides[0]` apart.
    pub(crate) uneven: u32,
    /// 1 if `address` is that of pointers to its items, which `batch_strides` then count.
    pub(crate) indirect: u32,
    /// Added to each of those pointers.
    pub(crate) byte_offset: usize,
    pub(crate) batch_strides: [isize; BATCHLA_MAX_RANK],
}

impl Operand {
    /// Whether a column's entries lie closer together than a row's.
    pub fn runs_down_columns(&self) -> bool {
        self.row_stride.unsigned_abs() < self.column_stride.unsigned_abs()
    }

    pub fn transposed(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }
}

/// The shape that two tensors' batch axes broadcast to, by NumPy's rule. Each comes with its name.
pub fn broadcast((first, a): (&str, &[usize]), (second, b): (&str, &[usize])) -> Result<Shape> {
    let from_end = |shape: &[usize], i: usize| shape.iter().rev().nth(i).copied().unwrap_or(1);
    let extent = |i| match (from_end(a, i), from_end(b, i)) {
        (1, n) | (n, 1) => Ok(n),
        (m, n) if m == n => Ok(n),
        _ => {
            bail!(Shape, "{second} has batch axes {b:?}; expected ones that broadcast with {first}'s, {a:?}")
        }
    };
    (0..a.len().max(b.len())).rev().map(extent).collect()
}

impl Batch {
    /// Each tensor comes with the number of its trailing axes (0 to 2) that make up one item. Its other
    /// axes must broadcast to `shape`.
    pub fn new<const K: usize>(
        shape: &[usize],
        tensors: [(Option<&View>, usize); K],
    ) -> (Self, [Operand; K]) {
        let (batch, operands, _) = Self::reordered(shape, &(0..shape.len()).collect::<Shape>(), tensors);
        (batch, operands)
    }

    /// As [`Self::new`], with the items counted as if the batch axes were nested as `axes` lists them. The
    /// last result is an operand whose offsets are the items' places in the usual, row-major order.
    pub fn reordered<const K: usize>(
        shape: &[usize],
        axes: &[usize],
        tensors: [(Option<&View>, usize); K],
    ) -> (Self, [Operand; K], Operand) {
        let stride_from_end = |view: Option<&View>, i: usize| {
            view.and_then(|v| v.strides.iter().rev().nth(i)).map_or(0, |&s| s)
        };
        let mut operands = tensors.map(|(view, item_rank)| {
            // An empty tensor need not have its pointers.
            let byte_offset = view.and_then(|view| view.indirect.filter(|_| !view.is_empty()));
            Operand {
                address: view.map_or(0, |view| view.address),
                row_stride: if item_rank > 1 { stride_from_end(view, 1) } else { 0 },
                column_stride: if item_rank > 0 { stride_from_end(view, 0) } else { 0 },
                indirect: byte_offset.is_some().into(),
                byte_offset: byte_offset.unwrap_or(0),
                ..Operand::default()
            }
        });
        let mut places = Operand::default();
        let mut batch = Self { count: shape.iter().product(), rank: 0, extents: [1; BATCHLA_MAX_RANK] };
        for &axis in axes.iter().rev().filter(|&&axis| shape[axis] > 1) {
            let inner_axes = &shape[axis + 1..];
            let strides =
                tensors.map(|(view, item_rank)| stride_from_end(view, item_rank + inner_axes.len()));
            let strides = || strides.into_iter().chain([inner_axes.iter().product::<usize>() as isize]);
            let continues = |inner: usize| {
                let next = |operand: &Operand| operand.batch_strides[inner] * batch.extents[inner] as isize;
                operands.iter().chain([&places]).map(next).eq(strides())
            };
            if batch.rank > 0 && continues(batch.rank - 1) {
                batch.extents[batch.rank - 1] *= shape[axis];
                continue;
            }
            for (operand, stride) in operands.iter_mut().chain([&mut places]).zip(strides()) {
                operand.batch_strides[batch.rank] = stride;
            }
            batch.extents[batch.rank] = shape[axis];
            batch.rank += 1;
        }
        batch.rank = batch.rank.max(1);
        for operand in operands.iter_mut().chain([&mut places]) {
            let mut neighbours = operand.batch_strides[..batch.rank].windows(2).zip(batch.extents);
            let has_gaps = neighbours.any(|(pair, extent)| pair[0] * extent as isize != pair[1]);
            operand.uneven = u32::from(has_gaps) | operand.indirect;
        }
        (batch, operands, places)
    }

    /// Where `item` starts in `operand`, whose elements have `size` bytes. Items are found by this alone.
    ///
    /// # Safety
    /// If the operand is an array of pointers, that is valid host memory, and `item` is in the batch.
    #[inline(always)]
    pub unsafe fn address(&self, operand: &Operand, item: usize, size: usize) -> usize {
        let step = |offset: isize, size: usize| {
            operand.address.wrapping_add_signed(offset.wrapping_mul(size as isize))
        };
        if operand.uneven == 0 {
            return step(item as isize * operand.batch_strides[0], size);
        }
        let offset = self.offset_by_axes(operand, item);
        if operand.indirect == 0 {
            return step(offset, size);
        }
        let pointer = std::ptr::with_exposed_provenance::<usize>(step(offset, size_of::<usize>()));
        // SAFETY: passed on from the caller.
        unsafe { pointer.read() }.wrapping_add(operand.byte_offset)
    }

    /// Where `item` comes in row-major order, given the last result of [`Self::reordered`].
    pub fn place(&self, places: &Operand, item: usize) -> usize {
        self.offset_by_axes(places, item) as usize
    }

    /// In elements, or in pointers.
    #[inline(never)]
    fn offset_by_axes(&self, operand: &Operand, mut item: usize) -> isize {
        let outermost = self.rank - 1;
        let mut offset = 0;
        for axis in 0..outermost {
            offset += (item % self.extents[axis]) as isize * operand.batch_strides[axis];
            item /= self.extents[axis];
        }
        offset + item as isize * operand.batch_strides[outermost]
    }
}
