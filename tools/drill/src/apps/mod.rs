//! The consuming applications: ordinary consumers that commit automatically, and report every record that they get.

mod app;
mod host;
pub mod librdkafka;
mod tally;

pub use app::{App, Mode, Spec, await_marks};
pub use host::{Client, Host, Launcher};

/// The settings that the runbook gives for consumers, which are spelt the same in both clients.
pub const SAFE_SETTINGS: &str = "metadata.recovery.strategy=none auto.offset.reset=earliest";

#[test]
fn the_safe_settings_are_the_runbooks() {
    let block = format!("```properties\n{}\n```", SAFE_SETTINGS.replace(' ', "\n"));
    assert!(include_str!("../../../../docs/runbook.md").contains(&block));
}
