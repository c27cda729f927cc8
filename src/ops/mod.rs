//! The operations, a folder for each family. A call is checked against its declaration, and then built into
//! an [`Operation`]; [`crate::handle`] checks devices and overlap, and picks the back end.

pub mod cholesky;
pub mod eigh;
pub mod indexing;
pub mod inv;
pub mod lu;
pub mod matmul;
pub mod qr;
pub mod report;
pub mod svd;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::spec::Spec;
use crate::{cpu, cuda};

pub static TABLE: &[&Spec] = &[
    &inv::spec::INV,
    &lu::spec::SOLVE,
    &lu::spec::LU_FACTOR,
    &lu::spec::LU_SOLVE,
    &lu::spec::LU_INV,
    &lu::spec::DET,
    &lu::spec::SLOGDET,
    &svd::spec::SVD,
    &svd::spec::SVDVALS,
    &svd::spec::PINV,
    &svd::spec::PINV_EACH,
    &svd::spec::POLAR_FACTOR,
    &indexing::spec::DIAGONAL,
    &indexing::spec::DIAG_EMBED,
    &indexing::spec::SEARCHSORTED,
    &indexing::spec::TAKE,
    &indexing::spec::INDEX_ADD,
    &matmul::spec::MATMUL,
    &cholesky::spec::CHOLESKY,
    &cholesky::spec::CHOLESKY_SOLVE,
    &cholesky::spec::SOLVE_POS,
    &cholesky::spec::SOLVE_TRIANGULAR,
    &qr::spec::QR,
    &qr::spec::LSTSQ,
    &eigh::spec::EIGH,
    &eigh::spec::EIGVALSH,
    &eigh::spec::HERMITIAN_FUNCTION,
    &eigh::spec::HERMITIAN_SVD,
    &eigh::spec::HERMITIAN_SVDVALS,
    &report::spec::REPORT,
    &inv::spec::INV_VJP,
    &inv::spec::SLOGDET_VJP,
    &svd::spec::SVD_VJP,
    &svd::spec::SVD_VJP_CORE,
    &svd::spec::POLAR_FACTOR_VJP,
    &cholesky::spec::CHOLESKY_VJP,
];

/// `batchla_fault.operation` of `batchla_inv`.
pub const BATCHLA_OP_INV: i32 = 1;
/// `batchla_fault.operation` of `batchla_solve`.
pub const BATCHLA_OP_SOLVE: i32 = 2;
/// `batchla_fault.operation` of `batchla_lu_factor`.
pub const BATCHLA_OP_LU_FACTOR: i32 = 3;
/// `batchla_fault.operation` of `batchla_lu_solve`.
pub const BATCHLA_OP_LU_SOLVE: i32 = 4;
/// Stands for `batchla_det` and `batchla_slogdet`, which have no faults.
pub const BATCHLA_OP_DET: i32 = 5;
/// `batchla_fault.operation` of `batchla_lu_inv`.
pub const BATCHLA_OP_LU_INV: i32 = 6;
/// `batchla_fault.operation` of `batchla_svd`.
pub const BATCHLA_OP_SVD: i32 = 7;
/// `batchla_fault.operation` of `batchla_pinv`.
pub const BATCHLA_OP_PINV: i32 = 8;
/// `batchla_fault.operation` of `batchla_polar_factor`.
pub const BATCHLA_OP_POLAR_FACTOR: i32 = 9;
/// `batchla_fault.operation` of `batchla_diagonal`.
pub const BATCHLA_OP_DIAGONAL: i32 = 10;
/// `batchla_fault.operation` of `batchla_diag_embed`.
pub const BATCHLA_OP_DIAG_EMBED: i32 = 11;
/// `batchla_fault.operation` of `batchla_searchsorted`.
pub const BATCHLA_OP_SEARCHSORTED: i32 = 12;
/// `batchla_fault.operation` of `batchla_take`.
pub const BATCHLA_OP_TAKE: i32 = 13;
/// `batchla_fault.operation` of `batchla_index_add`.
pub const BATCHLA_OP_INDEX_ADD: i32 = 14;
/// Stands for `batchla_matmul`, which has no faults.
pub const BATCHLA_OP_MATMUL: i32 = 15;
/// `batchla_fault.operation` of `batchla_cholesky`.
pub const BATCHLA_OP_CHOLESKY: i32 = 16;
/// `batchla_fault.operation` of `batchla_cholesky_solve`.
pub const BATCHLA_OP_CHOLESKY_SOLVE: i32 = 17;
/// `batchla_fault.operation` of `batchla_solve_pos`.
pub const BATCHLA_OP_SOLVE_POS: i32 = 18;
/// `batchla_fault.operation` of `batchla_solve_triangular`.
pub const BATCHLA_OP_SOLVE_TRIANGULAR: i32 = 19;
/// `batchla_fault.operation` of `batchla_qr`.
pub const BATCHLA_OP_QR: i32 = 20;
/// `batchla_fault.operation` of `batchla_lstsq`.
pub const BATCHLA_OP_LSTSQ: i32 = 21;
/// `batchla_fault.operation` of `batchla_eigh`.
pub const BATCHLA_OP_EIGH: i32 = 22;
/// `batchla_fault.operation` of `batchla_hermitian_function`.
pub const BATCHLA_OP_HERMITIAN_FUNCTION: i32 = 23;

pub trait Operation {
    /// The `BATCHLA_OP_*` that its faults carry, if that is not the declared one.
    fn reported_code(&self) -> Option<i32> {
        None
    }

    /// False if it has an `info`, but its options rule out every fault.
    fn can_fail(&self) -> bool {
        true
    }

    /// Whether a bad index is a fault that would show in none of the outputs. With no monitor, it becomes a
    /// status.
    fn hides_bad_indices(&self) -> bool {
        false
    }

    /// # Safety
    /// The views describe valid host memory, and overlap only as their roles allow.
    unsafe fn run_on_cpu(&self, reporter: &cpu::Reporter) -> Result<()>;

    /// Carves the workspace and launches the kernels, which must stay inside the views and what they
    /// carved. It runs twice, first as a dry run, so its choices must not depend on addresses.
    fn enqueue(&self, queue: &mut cuda::Queue) -> Result<()>;
}
