//! The bits of a staged kernel's `flags`. Each kernel says what its own mean.

use crate::cuda::{Enum, mirror};
pub use crate::linalg::elimination::{SCALE_COLUMNS, SCALE_ROWS};

pub const EVEN_ROWS: i32 = 1 << 2;
pub const RESTORE: i32 = 1 << 3;
pub const CLEAN: i32 = 1 << 4;
pub const GIVEN: i32 = 1 << 5;
pub const ROUNDED: i32 = 1 << 6;
pub const GATHER: i32 = 1 << 7;
pub const SUBSTITUTE: i32 = 1 << 8;
pub const JUDGE: i32 = 1 << 9;
pub const SCATTER: i32 = 1 << 10;
pub const CONJUGATE: i32 = 1 << 11;
/// The factors' rows lie where the matrix's did, and `order` finds them.
pub const UNMOVED: i32 = 1 << 12;
pub const PADDED: i32 = 1 << 13;
pub const IN_PLACE: i32 = 1 << 14;

pub(super) const MIRROR: Enum = mirror!(
    enum Flag = [
        EVEN_ROWS, RESTORE, CLEAN, GIVEN, ROUNDED, GATHER, SUBSTITUTE, JUDGE, SCATTER, CONJUGATE, UNMOVED, PADDED,
        IN_PLACE
    ]
);
