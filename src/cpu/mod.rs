//! The CPU back end: threads across the batch, SIMD across small matrices, faer for large ones.

pub mod lanes;
mod matrix;
mod pool;
mod record;
mod scalar;

pub use matrix::{Breakdown, Matrix, filled, largest_row_sum, norm_weight};
pub use pool::for_each_range;
pub use record::{Record, Reporter};
pub use scalar::{Divisor, Part, Real, Scalar, Stored};

pub(crate) use lanes::specialise;
pub(crate) use scalar::dispatch_float;
