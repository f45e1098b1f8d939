//! Trying again: back-off, and panics turned into errors.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::anyhow;
use futures::FutureExt;
use tokio::time::{Instant, sleep};
use tracing::{debug, warn};

use crate::operator::Passing;
use crate::{Error, Result};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Work that no lane waits for is tried more often, since there is little of it.
const LONGEST_SERVICE_PAUSE: Duration = Duration::from_secs(1);

/// Pauses that double, up to ten seconds.
#[derive(Default)]
pub struct Backoff {
    last: Duration,
}

impl Backoff {
    /// The next pause.
    pub fn next_pause(&mut self) -> Duration {
        self.last = (self.last * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.last
    }
}

/// Runs `work` until it returns `Ok`, and logs each new reason for its failure.
pub(super) async fn keep_running<F: Future<Output = Result<()>>>(name: &str, work: impl Fn() -> F) {
    let (mut backoff, mut last_reason) = (Backoff::default(), String::new());
    loop {
        let started = Instant::now();
        let Err(error) = catch_panic(work()).await else { return };
        let reason = format!("{error:#}");
        if started.elapsed() > LONGEST_PAUSE {
            (backoff, last_reason) = Default::default();
        }
        if reason == last_reason || error.is::<Passing>() {
            debug!("{name}: {reason}");
        } else {
            warn!("{name}: {reason}");
        }
        last_reason = reason;
        sleep(backoff.next_pause().min(LONGEST_SERVICE_PAUSE)).await;
    }
}

pub(super) async fn catch_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| Err(panic_error(panic)))
}

pub(super) fn panic_error(panic: Box<dyn Any + Send>) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    anyhow!("an operator panicked: {}", message.unwrap_or("no message"))
}
