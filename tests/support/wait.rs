//! Polling, for what must come about and for what must not.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// Long enough for a wrong copy or commit to show: a checkpoint takes a second, and a group's sync two.
pub const A_WHILE: Duration = Duration::from_secs(3);

const INTERVAL: Duration = Duration::from_millis(50);

/// Calls `attempt` until it succeeds.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(Instant::now() < deadline, "waited {PATIENCE:?} for {what}: {error:#}"),
        }
        sleep(INTERVAL);
    }
}

#[track_caller]
pub fn await_true(what: &str, condition: impl FnMut() -> bool) {
    await_eq(what, condition, true);
}

#[track_caller]
pub fn await_eq<T: PartialEq<U> + Debug, U: Debug>(what: &str, mut probe: impl FnMut() -> T, expected: U) {
    eventually(what, || {
        let found = probe();
        ensure!(found == expected, "found {found:?}, expected {expected:?}");
        Ok(())
    });
}

/// Repeats `assertions` for the whole of `period`, and once after it.
pub fn throughout(period: Duration, mut assertions: impl FnMut()) {
    let deadline = Instant::now() + period;
    while Instant::now() < deadline {
        assertions();
        sleep(4 * INTERVAL);
    }
    assertions();
}
