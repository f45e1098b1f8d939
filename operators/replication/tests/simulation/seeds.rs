//! Runs a case under many seeds, or replays one with its logs.

use std::cell::Cell;
use std::sync::Once;
use std::{env, panic, thread};

use anyhow::{Result, anyhow};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use crate::counters;

/// A few failures say more than one, and more would only take time.
const MOST_FAILURES: usize = 5;

thread_local! {
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `usual` seeds, unless the environment asks for others, and returns what each yields.
pub fn run<T>(usual: u64, case: impl Fn(u64) -> Result<T>) -> Vec<T> {
    let variable = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let replay = variable("TWINLOG_SEED");
    let _logging = replay.map(|_| {
        let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
        let logs = tracing_subscriber::fmt().with_env_filter(filter).without_time().with_target(false);
        tracing::subscriber::set_default(logs.with_ansi(false).with_test_writer().finish())
    });
    let (mut outcomes, mut failures) = (Vec::new(), Vec::new());
    for seed in replay.map_or(0..variable("TWINLOG_SEEDS").unwrap_or(usual), |seed| seed..seed + 1) {
        match counters::record(|| without_panics(|| case(seed))) {
            Ok(outcome) => outcomes.push(outcome),
            Err(error) => failures.push(format!("seed {seed}: {error:#}")),
        }
        if failures.len() == MOST_FAILURES {
            break;
        }
    }
    let (test, failed) = (thread::current().name().unwrap_or_default().to_owned(), failures.join("\n"));
    assert!(
        failures.is_empty(),
        "\n{failed}\nreplay one: TWINLOG_SEED=N cargo test --workspace --test simulation {test}"
    );
    outcomes
}

/// The engine survives an operator's panic, so only the hook can tell that there was one.
fn without_panics<T>(case: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            report(panic);
        }));
    });
    HAS_PANICKED.set(false);
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(case)).ok().filter(|_| !HAS_PANICKED.get());
    outcome.unwrap_or_else(|| Err(anyhow!("something panicked")))
}
