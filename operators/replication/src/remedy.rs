//! What `twinlog resume` can do for a held partition. It travels in the lane's error, and is saved with the reason.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use twinlog_engine::operator::Passing;
use twinlog_engine::{Error, Offset};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remedy {
    /// A cluster or a broker is out of reach.
    Wait,
    /// The cause lies elsewhere.
    Retry,
    /// The record or batch at this offset is the cause.
    Skip(Offset),
    /// Another pipeline has the partition.
    TakeOver,
    /// The target's copies cannot be accounted for. Copying again repeats this many of them.
    CopyAgain(u64),
    /// The target's topic, or the whole target, has been replaced.
    Rebuild,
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
        let other = if error.is::<Passing>() { Self::Wait } else { Self::Retry };
        error.downcast_ref::<Stuck>().map_or(other, |stuck| stuck.remedy)
    }
}

impl Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hint = match self.remedy {
            Remedy::Wait | Remedy::Retry => "",
            Remedy::Skip(_) => " (`twinlog resume --skip-record` sets it aside)",
            Remedy::TakeOver => " (`twinlog resume` takes it over)",
            Remedy::CopyAgain(_) => " (`twinlog resume` copies it again from the start)",
            Remedy::Rebuild => " (`twinlog rebuild` refills it)",
        };
        write!(f, "{}{hint}", self.reason)
    }
}

impl std::error::Error for Stuck {}
