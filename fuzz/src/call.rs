//! Valid calls of each operation, and ways to spoil them.

use std::ptr::null;

use batchla::capi::*;
use libfuzzer_sys::arbitrary::{Result, Unstructured};

use crate::tensor::{DType, Tensor, number};

const FLOATS: [DType; 6] = [(2, 32), (2, 64), (2, 16), (4, 16), (5, 64), (5, 128)];
const INTEGERS: [DType; 8] = [(0, 64), (0, 32), (0, 16), (0, 8), (1, 64), (1, 32), (1, 16), (1, 8)];
const I32: DType = (0, 32);
const I64: DType = (0, 64);

#[derive(Debug)]
pub struct Call {
    operation: &'static str,
    /// In the export's order. A last one beyond those is named by the options.
    pub tensors: Vec<Option<Tensor>>,
    /// The words after the size.
    options: Vec<u64>,
    /// For the options and the launch: a size to declare, and the words to add, in place of the usual.
    resized: [Option<(u64, u64)>; 2],
}

/// Now and then large enough for the blocked routines, or wild.
fn size(u: &mut Unstructured) -> Result<i64> {
    match u.int_in_range(0..=15)? {
        15 if u.arbitrary()? => number(u),
        15 => Ok(1 << u.int_in_range(20..=62)?),
        14 => u.int_in_range(6..=70),
        small => Ok((small + 1) % 6),
    }
}

fn sizes(u: &mut Unstructured) -> Result<Vec<i64>> {
    let ones = if u.int_in_range(0..=31)? == 31 { u.int_in_range(10..=15)? } else { 0 };
    (0..ones + u.int_in_range(0..=2)?).map(|axis| if axis < ones { Ok(1) } else { size(u) }).collect()
}

fn two(low: i64, high: i64) -> u64 {
    u64::from(low as u32) | (high as u64) << 32
}

impl Call {
    pub fn valid(u: &mut Unstructured) -> Result<Self> {
        let choice = u.int_in_range(0..=13)?;
        let (batch, m, n, flag) = (sizes(u)?, size(u)?, size(u)?, u.int_in_range(0..=1)?);
        let (t, index, k) = (*u.choose(&FLOATS)?, *u.choose(&INTEGERS)?, m.min(n));
        let any = if u.arbitrary()? { *u.choose(&INTEGERS)? } else { t };
        let part = if t.0 == BATCHLA_DTYPE_COMPLEX { (2, t.1 / 2) } else { t };
        let real = (2, part.1.max(32));
        let input = |dtype, item: &[i64]| Some(Tensor::new(dtype, &[&batch, item].concat(), false));
        let output = |dtype, item: &[i64]| Some(Tensor::new(dtype, &[&batch, item].concat(), true));
        let has_extras = u.arbitrary()?;
        let extra = |dtype, item: &[i64]| output(dtype, item).filter(|_| has_extras);
        let (square, matrix, info) = (input(t, &[n, n]), input(t, &[m, n]), extra(I32, &[2]));
        let (b, x) = (input(t, &[n, m]), output(t, &[n, m]));

        let (operation, tensors, options) = match choice {
            0 => ("inv", vec![square, output(t, &[n, n]), info, extra(real, &[])], vec![]),
            1 => ("solve", vec![square, b, x, info], vec![]),
            2 => {
                let (lu, pivots) = (output(t, &[m, n]), output(I32, &[k]));
                ("lu_factor", vec![matrix, lu, pivots, info, extra(I32, &[m])], vec![])
            }
            3 => ("lu_solve", vec![square, input(I32, &[n]), b, x, info], vec![two(flag, 0)]),
            4 => ("det", vec![square, output(t, &[])], vec![]),
            5 => ("slogdet", vec![square, output(t, &[]), output(part, &[])], vec![]),
            6 => {
                let [left, right] = if flag == 1 { [m, n] } else { [k, k] };
                let (left, right) = (output(t, &[m, left]), output(t, &[right, n]));
                ("svd", vec![matrix, left, output(part, &[k]), right, info], vec![])
            }
            7 => ("pinv", vec![matrix, x, info], vec![two(flag, 0), u.arbitrary()?]),
            8 => ("polar_factor", vec![matrix, output(t, &[m, n]), info], vec![two(flag, 0)]),
            9 | 10 => {
                let offset = number(u)?;
                let length = m.saturating_add(offset.min(0)).min(n.saturating_sub(offset.max(0))).max(0);
                let (name, from, to) = match choice {
                    9 => ("diagonal", &[m, n][..], &[length][..]),
                    _ => ("diag_embed", &[length][..], &[m, n][..]),
                };
                (name, vec![input(any, from), output(any, to)], vec![offset as u64])
            }
            11 => {
                let (keys, out) = (input(*u.choose(&[part, index])?, &[m]), *u.choose(&[I64, I32])?);
                ("searchsorted", vec![input(any, &[n]), keys, output(out, &[m])], vec![two(flag, 0)])
            }
            _ => {
                let (before, own, after) = (sizes(u)?, sizes(u)?, sizes(u)?);
                let [table, values] = [&[n][..], &own].map(|middle| [&before, middle, &after].concat());
                let axes = two((batch.len() + before.len()) as i64, batch.len() as i64);
                let (indices, info) = (input(index, &own), has_extras.then(|| Tensor::new(I64, &[2], true)));
                let (name, table, values, flag) = match choice {
                    12 => ("take", input(any, &table), output(any, &values), 0),
                    _ => ("index_add", output(any, &table), input(any, &values), flag),
                };
                (name, vec![table, indices, values, info], vec![axes, two(u.int_in_range(0..=3)?, flag)])
            }
        };
        Ok(Self { operation, tensors, options, resized: [None; 2] })
    }

    pub fn spoil(&mut self, u: &mut Unstructured) -> Result<()> {
        let (one, other) = (u.choose_index(self.tensors.len())?, u.choose(&self.tensors)?.clone());
        match (u.int_in_range(0..=7)?, &mut self.tensors[one], other) {
            (0, tensor, _) => *tensor = None,
            (1, Some(tensor), Some(other)) => {
                let is_output = std::mem::replace(tensor, other).is_output;
                tensor.is_output = is_output;
            }
            (2, Some(tensor), Some(other)) => {
                tensor.byte_offset = other.byte_offset.wrapping_add_signed(number(u)?.wrapping_mul(4));
            }
            (3, ..) if !self.options.is_empty() => {
                let word = u.choose_index(self.options.len())?;
                self.options[word] ^= two(number(u)?, 0) << u.choose(&[0, 32])?;
            }
            (4, ..) => self.resized[u.choose_index(2)?] = Some((number(u)? as u64, number(u)? as u64)),
            (_, Some(tensor), _) => tensor.spoil(u)?,
            _ => (),
        }
        Ok(())
    }

    /// The statuses of the workspace query and of the call. `launch` is the words after the size.
    ///
    /// # Safety
    /// The handle and the launch's monitor are live, and a call that passes the checks has its memory.
    pub unsafe fn make(&self, handle: *mut batchla_handle, launch: &[u64]) -> [batchla_status; 2] {
        let described: Vec<_> = self.tensors.iter().map(|t| t.as_ref().map(Tensor::describe)).collect();
        let tensor = |i: usize| described[i].as_ref().map_or(null(), |(tensor, _)| &raw const **tensor);
        let named = [tensor(described.len() - 1) as u64];
        let options = if matches!(self.operation, "inv" | "lu_factor") { &named } else { &self.options[..] };
        let (options, launch) = (sized(options, self.resized[0]), sized(launch, self.resized[1]));
        macro_rules! both {
            ($query:ident, $run:ident, $($i:literal)+) => {
                // SAFETY: each struct is as long as it declares, and the caller vouches for the rest.
                unsafe {
                    let options = options.as_ptr().cast();
                    let query = $query(handle, $(tensor($i),)+ options, &mut 0);
                    [query, $run(handle, $(tensor($i),)+ options, launch.as_ptr().cast())]
                }
            };
        }
        match self.operation {
            "inv" => both!(batchla_inv_workspace_size, batchla_inv, 0 1 2),
            "solve" => both!(batchla_solve_workspace_size, batchla_solve, 0 1 2 3),
            "lu_factor" => both!(batchla_lu_factor_workspace_size, batchla_lu_factor, 0 1 2 3),
            "lu_solve" => both!(batchla_lu_solve_workspace_size, batchla_lu_solve, 0 1 2 3 4),
            "det" => both!(batchla_det_workspace_size, batchla_det, 0 1),
            "slogdet" => both!(batchla_slogdet_workspace_size, batchla_slogdet, 0 1 2),
            "svd" => both!(batchla_svd_workspace_size, batchla_svd, 0 1 2 3 4),
            "pinv" => both!(batchla_pinv_workspace_size, batchla_pinv, 0 1 2),
            "polar_factor" => both!(batchla_polar_factor_workspace_size, batchla_polar_factor, 0 1 2),
            "diagonal" => both!(batchla_diagonal_workspace_size, batchla_diagonal, 0 1),
            "diag_embed" => both!(batchla_diag_embed_workspace_size, batchla_diag_embed, 0 1),
            "searchsorted" => both!(batchla_searchsorted_workspace_size, batchla_searchsorted, 0 1 2),
            "take" => both!(batchla_take_workspace_size, batchla_take, 0 1 2 3),
            _ => both!(batchla_index_add_workspace_size, batchla_index_add, 0 1 2 3),
        }
    }
}

/// A struct that begins with its size, in an allocation that ends where it does.
fn sized(fields: &[u64], resized: Option<(u64, u64)>) -> Box<[u64]> {
    let (size, tail) = resized.unwrap_or((8 + size_of_val(fields) as u64, 0));
    let mut words = [&[size], fields].concat();
    words.resize(words.len().max(size.min(4096).div_ceil(8) as usize), tail);
    words.into()
}
