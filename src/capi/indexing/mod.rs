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

use crate::error::{Result, ensure};
pub use crate::ops::indexing::searchsorted::{BATCHLA_SIDE_LEFT, BATCHLA_SIDE_RIGHT};
pub use crate::ops::indexing::slices::{
    BATCHLA_MODE_CLIP, BATCHLA_MODE_FILL, BATCHLA_MODE_RAISE, BATCHLA_MODE_WRAP,
};

fn check_reserved(reserved: i32) -> Result<()> {
    ensure!(reserved == 0, Argument, "options.reserved is {reserved}; expected 0, or a newer batchla");
    Ok(())
}
