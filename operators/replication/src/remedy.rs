//! What `twinlog resume` can do for a held partition. It travels in the lane's error, and is saved with the reason.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use twinlog_engine::{Error, Offset};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remedy {
    /// The cause lies elsewhere.
    Retry,
    /// The record or batch at this offset is the cause.
    Skip(Offset),
    /// Another pipeline has the partition.
    TakeOver,
    /// The target's copies cannot be accounted for. Copying again repeats this many of them.
    CopyAgain(u64),
}

#[derive(Debug)]
struct Stuck {
    reason: String,
    remedy: Remedy,
}

impl Remedy {
    /// An error that this remedy would cure.
    pub fn of(self, reason: impl Display) -> Error {
        Error::new(Stuck { reason: format!("{reason:#}"), remedy: self })
    }

    pub fn behind(error: &Error) -> Self {
        error.downcast_ref::<Stuck>().map_or(Self::Retry, |stuck| stuck.remedy)
    }
}

impl Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hint = match self.remedy {
            Remedy::Retry => "",
            Remedy::Skip(_) => " (`twinlog resume --skip-record` sets it aside)",
            Remedy::TakeOver => " (`twinlog resume` takes it over)",
            Remedy::CopyAgain(_) => " (`twinlog resume` copies it again from the start)",
        };
        write!(f, "{}{hint}", self.reason)
    }
}

impl std::error::Error for Stuck {}
