//! The way back for a site that was lost: `rejoin` if it returns with its logs, and `rebuild` if it does not.
//! They decide, by changing checkpoints, and the workers then copy.

pub mod rebuild;
pub mod rejoin;
mod stranded;

use twinlog_engine::Result;

use crate::link::Link;
use crate::state::{Entry, Key, PIPELINE_SLOT};

/// Lets a link out of a lost cluster run again.
async fn release(link: &Link) -> Result<()> {
    link.to.state.write(PIPELINE_SLOT, vec![Entry::Removed(Key::Lost(link.key_of(&link.from)))]).await
}
