//! `batchla_svd`, `batchla_pinv`, `batchla_pinv_each` and `batchla_polar_factor`.

use crate::capi::sized::{self, Growable};
use crate::capi::{batchla_handle, batchla_launch, batchla_status, batchla_tensor, call};
use crate::error::{Result, ensure};
use crate::ops::svd::spec::{PINV, PINV_EACH, POLAR_FACTOR, SVD};
use crate::spec::{Call, Value};

/// Options of `batchla_svd`. There are none yet; pass NULL.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct batchla_svd_options {
    /// `sizeof(batchla_svd_options)`.
    pub size: usize,
}

// SAFETY: `repr(C)` numbers with no padding, the size first.
unsafe impl Growable for batchla_svd_options {
    const FIRST_SIZE: usize = 8;
}

/// Decomposes each matrix as U diag(S) Vh. In each row of Vh, the first entry with at least 0.9 of the largest
/// magnitude is real and positive. With k = min(m, n), some shapes with k > 256 run on cuSOLVER: they wait for
/// the stream, and are refused under a capture.
///
/// - `a`: `[..., m, n]`
/// - `u`: output, `[..., m, k]` (thin) or `[..., m, m]` (full), of the dtype of `a`; or NULL
/// - `s`: output, `[..., k]`, descending, of the dtype of its real part
/// - `vh`: output, `[..., k, n]` (thin) or `[..., n, n]` (full), of the dtype of `a`; or NULL
///
/// # Safety
/// Each pointer is NULL or valid, and each tensor's memory stays valid until the work has run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_svd(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    u: *const batchla_tensor,
    s: *const batchla_tensor,
    vh: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_svd_options,
    launch: *const batchla_launch,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::run(handle, launch, || svd(a, u, s, vh, info, options)) }
}

/// As `batchla_inv_workspace_size`, for `batchla_svd`.
///
/// # Safety
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_svd_workspace_size(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    u: *const batchla_tensor,
    s: *const batchla_tensor,
    vh: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_svd_options,
    bytes: *mut usize,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::workspace_size(handle, bytes, || svd(a, u, s, vh, info, options)) }
}

/// # Safety
/// Each pointer is NULL or valid.
unsafe fn svd(
    a: *const batchla_tensor,
    u: *const batchla_tensor,
    s: *const batchla_tensor,
    vh: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_svd_options,
) -> Result<Call> {
    // SAFETY: passed on from the caller.
    unsafe {
        sized::read(options, "options")?;
        let mut call = call::typed(&SVD, &[(a, "a"), (u, "u"), (s, "s"), (vh, "vh"), (info, "info")], &[])?;
        call.options[0] = has_full_factors(&call)?.into();
        Ok(call)
    }
}

/// This export tells thin factors from full ones by their shapes. At most one of the two can differ.
fn has_full_factors(call: &Call) -> Result<bool> {
    let (batch, m, n) = call.view(0).matrices()?;
    let (position, thin, full) = if m > n { (1, [m, n], [m, m]) } else { (3, [m, n], [n, n]) };
    let Some(factor) = call.views[position].as_ref().filter(|_| m != n) else { return Ok(false) };
    let [thin, full] = [thin, full].map(|item| [batch, &item].concat());
    let (name, shape) = (factor.name, factor.shape.as_slice());
    ensure!(
        shape == thin || shape == full,
        Shape,
        "{name} has shape {shape:?}; expected {thin:?} (thin) or {full:?} (full)"
    );
    Ok(shape == full)
}

/// Options of `batchla_pinv`. NULL, or zero in a field, means the default.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct batchla_pinv_options {
    /// `sizeof(batchla_pinv_options)`.
    pub size: usize,
    /// 1 to use `rtol`. The default is max(m, n) times 2^-23, or 2^-52 in double precision, but at most
    /// 2^-10. For float16 it is at least 2^-13, and for bfloat16 it is 2^-10.
    pub has_rtol: i32,
    /// Must be zero.
    pub reserved: i32,
    /// Singular values up to `rtol` times the largest count as zero. Without `has_rtol` it must be zero.
    pub rtol: f64,
}

// SAFETY: `repr(C)` numbers with no padding, the size first.
unsafe impl Growable for batchla_pinv_options {
    const FIRST_SIZE: usize = 24;
}

/// Gives the pseudo-inverse of each matrix. It fails and waits as `batchla_svd` does.
///
/// - `a`: `[..., m, n]`
/// - `out`: output, `[..., n, m]`, of the dtype of `a`
///
/// # Safety
/// Each pointer is NULL or valid, and each tensor's memory stays valid until the work has run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_pinv(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_pinv_options,
    launch: *const batchla_launch,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::run(handle, launch, || pinv(a, out, info, options)) }
}

/// As `batchla_inv_workspace_size`, for `batchla_pinv`.
///
/// # Safety
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_pinv_workspace_size(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_pinv_options,
    bytes: *mut usize,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::workspace_size(handle, bytes, || pinv(a, out, info, options)) }
}

/// # Safety
/// Each pointer is NULL or valid.
unsafe fn pinv(
    a: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_pinv_options,
) -> Result<Call> {
    // SAFETY: passed on from the caller.
    unsafe {
        let batchla_pinv_options { has_rtol, reserved, rtol, .. } = sized::read(options, "options")?;
        sized::check_reserved(reserved)?;
        call::typed(&PINV, &[(a, "a"), (out, "out"), (info, "info")], &[optional_rtol(has_rtol, rtol)?])
    }
}

pub(super) fn optional_rtol(has_rtol: i32, rtol: f64) -> Result<Value> {
    ensure!(matches!(has_rtol, 0 | 1), Argument, "options.has_rtol is {has_rtol}; expected 0 or 1");
    ensure!(has_rtol == 1 || rtol == 0.0, Argument, "options.rtol is {rtol}; expected has_rtol = 1 with it");
    Ok(Value { integer: has_rtol.into(), real: rtol })
}

/// Options of `batchla_pinv_each`. There are none yet; pass NULL.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct batchla_pinv_each_options {
    /// `sizeof(batchla_pinv_each_options)`.
    pub size: usize,
}

// SAFETY: `repr(C)` numbers with no padding, the size first.
unsafe impl Growable for batchla_pinv_each_options {
    const FIRST_SIZE: usize = 8;
}

/// As `batchla_pinv`, with an `rtol` for each matrix. One that is negative or NaN fails its item, with 1 in
/// slot 0 of `info`. Faults carry `BATCHLA_OP_PINV`.
///
/// - `a`: `[..., m, n]`
/// - `rtol`: `[...]`, which broadcasts with the batch axes of `a`. float64 if `a` is in double precision, else
///   float32
/// - `out`: output, `[..., n, m]`, of the dtype of `a`
///
/// # Safety
/// Each pointer is NULL or valid, and each tensor's memory stays valid until the work has run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_pinv_each(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    rtol: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_pinv_each_options,
    launch: *const batchla_launch,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::run(handle, launch, || pinv_each([a, rtol, out, info], options)) }
}

/// As `batchla_inv_workspace_size`, for `batchla_pinv_each`.
///
/// # Safety
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_pinv_each_workspace_size(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    rtol: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_pinv_each_options,
    bytes: *mut usize,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::workspace_size(handle, bytes, || pinv_each([a, rtol, out, info], options)) }
}

/// # Safety
/// Each pointer is NULL or valid.
unsafe fn pinv_each(
    [a, rtol, out, info]: [*const batchla_tensor; 4],
    options: *const batchla_pinv_each_options,
) -> Result<Call> {
    // SAFETY: passed on from the caller.
    unsafe {
        sized::read(options, "options")?;
        call::typed(&PINV_EACH, &[(a, "a"), (rtol, "rtol"), (out, "out"), (info, "info")], &[])
    }
}

/// Options of `batchla_polar_factor`. NULL, or zero in a field, means the default.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct batchla_polar_factor_options {
    /// `sizeof(batchla_polar_factor_options)`.
    pub size: usize,
    /// 1 for the nearest matrix with determinant +1. `a` must then be real and square.
    pub rotation: i32,
    /// Must be zero.
    pub reserved: i32,
}

// SAFETY: `repr(C)` numbers with no padding, the size first.
unsafe impl Growable for batchla_polar_factor_options {
    const FIRST_SIZE: usize = 16;
}

/// Gives the nearest matrix with orthonormal columns (rows, if wide) to each matrix. That of a zero matrix is
/// the identity. It fails and waits as `batchla_svd` does.
///
/// - `a`: `[..., m, n]`
/// - `out`: output, like `a`
///
/// # Safety
/// Each pointer is NULL or valid, and each tensor's memory stays valid until the work has run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_polar_factor(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_polar_factor_options,
    launch: *const batchla_launch,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::run(handle, launch, || polar_factor(a, out, info, options)) }
}

/// As `batchla_inv_workspace_size`, for `batchla_polar_factor`.
///
/// # Safety
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn batchla_polar_factor_workspace_size(
    handle: *mut batchla_handle,
    a: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_polar_factor_options,
    bytes: *mut usize,
) -> batchla_status {
    // SAFETY: passed on from the caller.
    unsafe { call::workspace_size(handle, bytes, || polar_factor(a, out, info, options)) }
}

/// # Safety
/// Each pointer is NULL or valid.
unsafe fn polar_factor(
    a: *const batchla_tensor,
    out: *const batchla_tensor,
    info: *const batchla_tensor,
    options: *const batchla_polar_factor_options,
) -> Result<Call> {
    // SAFETY: passed on from the caller.
    unsafe {
        let batchla_polar_factor_options { rotation, reserved, .. } = sized::read(options, "options")?;
        sized::check_reserved(reserved)?;
        call::typed(&POLAR_FACTOR, &[(a, "a"), (out, "out"), (info, "info")], &[rotation.into()])
    }
}
