//! Waiting for what must come about.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// How long anything may take to recover.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until `attempt` succeeds or [`PATIENCE`] runs out.
pub fn patiently<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(250)),
            outcome => return outcome.with_context(|| format!("gave up after {PATIENCE:?}")),
        }
    }
}
