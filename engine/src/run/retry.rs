//! Trying again: back-off, and panics turned into errors.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::anyhow;
use futures::FutureExt;
use tokio::time::{Instant, sleep};
use tracing::{debug, warn};

use super::trouble::Trouble;
use crate::{Error, Result};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Work that no lane waits for is tried more often, since there is little of it.
const LONGEST_SERVICE_PAUSE: Duration = Duration::from_secs(1);
/// Work that has run this long before it fails had recovered: no single attempt waits as long.
const RECOVERY_TIME: Duration = Duration::from_secs(60);

/// Pauses that double, up to ten seconds.
#[derive(Default)]
pub(super) struct Backoff {
    last: Duration,
}

impl Backoff {
    pub(super) fn next_pause(&mut self) -> Duration {
        self.last = (self.last * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.last
    }
}

/// Runs `work` until it returns `Ok`, and logs each new reason for its failure.
pub(super) async fn keep_running<F: Future<Output = Result<()>>>(name: &str, work: impl Fn() -> F) {
    let (mut backoff, mut trouble) = (Backoff::default(), None::<Trouble>);
    loop {
        let started = Instant::now();
        let Err(error) = catch_panic(work()).await else { return };
        if started.elapsed() > RECOVERY_TIME {
            (backoff, trouble) = Default::default();
        }
        match trouble.get_or_insert_default().news(&error) {
            Some(reason) => warn!("{name}: {reason}"),
            None => debug!("{name}: {error:#}"),
        }
        sleep(backoff.next_pause().min(LONGEST_SERVICE_PAUSE)).await;
    }
}

/// No `async fn`, which would take twice the memory of `work`.
pub(super) fn catch_panic<T>(work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    AssertUnwindSafe(work).catch_unwind().map(|outcome| outcome.unwrap_or_else(|panic| Err(panic_error(panic))))
}

pub(super) fn panic_error(panic: Box<dyn Any + Send>) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    anyhow!("an operator panicked: {}", message.unwrap_or("no message"))
}
