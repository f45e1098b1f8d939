//! Decides when a failure that repeats is worth a warning.

use std::time::Duration;

use tokio::time::Instant;

use crate::Error;
use crate::operator::Passing;

/// Errors that should pass by themselves count only after this long.
const PATIENCE: Duration = Duration::from_secs(5);

/// An unbroken series of failures of one piece of work.
pub struct Trouble {
    since: Instant,
    told: Option<String>,
}

impl Default for Trouble {
    fn default() -> Self {
        Self { since: Instant::now(), told: None }
    }
}

impl Trouble {
    /// Whether this error will not pass by itself, or should have by now.
    pub fn is_serious(&self, error: &Error) -> bool {
        !error.is::<Passing>() || self.since.elapsed() >= PATIENCE
    }

    /// The error's text, if it is serious and differs from the last that was told.
    pub fn news(&mut self, error: &Error) -> Option<&str> {
        let reason = format!("{error:#}");
        let is_news = self.is_serious(error) && self.told.as_ref() != Some(&reason);
        is_news.then(|| self.told.insert(reason).as_str())
    }

    /// Whether there has been any news.
    pub fn was_told(&self) -> bool {
        self.told.is_some()
    }
}
