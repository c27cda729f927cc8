//! Chains of products of small matrices, whose intermediate results never reach the device's memory. The
//! fused gradients are made of these. They serve small matrices alone, and a caller has `matmul` for the
//! others.

pub mod cpu;
pub mod cuda;
mod squares;

pub use self::squares::{SquareArguments, Squares};
use crate::error::{Error, Result, ensure};
use crate::tensor::{Float, Memory, View};

/// A chain keeps everything in the type of its operands, so that must be one that arithmetic is done in.
pub fn float(view: &View) -> Result<Float> {
    let float = view.float()?;
    ensure!(
        float == float.computed(),
        DType,
        "{} has dtype {}; expected float32, float64, complex64 or complex128",
        view.name,
        view.dtype
    );
    Ok(float)
}

/// Whether only the CPU can take this tensor. It serves any size, but is to refuse those that it is slow at.
pub fn is_on_host(view: &View) -> bool {
    view.memory == Memory::Host
}

pub fn too_large(rows: usize, columns: usize) -> Error {
    Error::Unsupported(format!(
        "matrices of {rows} x {columns} are too large for a fused gradient on this device; compose it from \
         matmul"
    ))
}
