//! The exports. Raw pointers come in and checked views go out; there is no arithmetic here.
//! These doc comments become `include/batchla.h`.

#![allow(non_camel_case_types)]

mod call;
mod det;
mod guard;
mod handle;
mod indexing;
mod inv;
mod lu;
mod monitor;
mod sized;
mod solve;
mod status;
mod svd;
mod tensor;

pub use call::batchla_launch;
pub use det::*;
pub use handle::*;
pub use indexing::*;
pub use inv::*;
pub use lu::*;
pub use monitor::*;
pub use solve::*;
pub use status::*;
pub use svd::*;
pub use tensor::*;

pub use crate::fault::{
    BATCHLA_INFO_BAD_INDEX, BATCHLA_INFO_BAD_PIVOT, BATCHLA_INFO_ILL_CONDITIONED, BATCHLA_INFO_NONFINITE,
    BATCHLA_INFO_NOT_CONVERGED, BATCHLA_INFO_OVERFLOW, BATCHLA_SEVERITY_ERROR, BATCHLA_SEVERITY_NONE,
    BATCHLA_SEVERITY_WARNING, BATCHLA_STAGE_FACTOR, BATCHLA_STAGE_SOLVE,
};
pub use crate::ops::{
    BATCHLA_OP_DET, BATCHLA_OP_DIAG_EMBED, BATCHLA_OP_DIAGONAL, BATCHLA_OP_INDEX_ADD, BATCHLA_OP_INV,
    BATCHLA_OP_LU_FACTOR, BATCHLA_OP_LU_SOLVE, BATCHLA_OP_PINV, BATCHLA_OP_POLAR_FACTOR,
    BATCHLA_OP_SEARCHSORTED, BATCHLA_OP_SOLVE, BATCHLA_OP_SVD, BATCHLA_OP_TAKE,
};
pub use crate::tensor::{
    BATCHLA_DTYPE_BFLOAT, BATCHLA_DTYPE_BOOL, BATCHLA_DTYPE_COMPLEX, BATCHLA_DTYPE_FLOAT, BATCHLA_DTYPE_INT,
    BATCHLA_DTYPE_UINT, BATCHLA_MAX_RANK,
};
pub(crate) use guard::silence_panics_on_this_thread;
