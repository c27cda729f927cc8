//! The exports of the indexing operations.

mod diag_embed;
mod diagonal;
mod index_add;
mod searchsorted;
mod take;

pub use diag_embed::*;
pub use diagonal::*;
pub use index_add::*;
pub use searchsorted::*;
pub use take::*;

pub use crate::ops::indexing::searchsorted::{BATCHLA_SIDE_LEFT, BATCHLA_SIDE_RIGHT};
pub use crate::ops::indexing::slices::{
    BATCHLA_MODE_CLIP, BATCHLA_MODE_FILL, BATCHLA_MODE_RAISE, BATCHLA_MODE_WRAP,
};
