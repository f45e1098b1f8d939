//! Wall-clock times, as reports show them.

use std::time::{Duration, SystemTime};

/// Zero for a time in the future, which another host's clock may give.
pub fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

/// Such as `2027-01-31T09:00:00Z`.
pub fn text(time: SystemTime) -> String {
    format!("{:.0}", jiff::Timestamp::try_from(time).unwrap_or(jiff::Timestamp::MAX))
}
