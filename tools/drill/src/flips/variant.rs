//! The kinds of consumer that are left running. Each is a group of its own, so one flip serves them all.

use std::time::Duration;

use crate::apps::{Client, Mode, SAFE_SETTINGS, Spec};

/// How much higher a record's offset is on the new cluster than on the old, with a topic for each. The old position
/// then lies beyond the log's end, ahead of the right place, behind it, and below the log's start.
pub const SHIFTS: [i64; 4] = [-FAR, -NEAR, NEAR, FAR];
pub const NEAR: i64 = 200;
const FAR: i64 = 10_000;

/// Slow enough that a commit or two show where a consumer began.
const PAUSE: Duration = Duration::from_millis(10);

/// All but the last keep the clients' default, `metadata.recovery.strategy=rebootstrap`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settings {
    Latest,
    Earliest,
    NoReset,
    Runbook,
}

#[derive(Clone, Copy)]
pub struct Variant {
    pub client: Client,
    pub mode: Mode,
    pub settings: Settings,
    pub shift: i64,
}

impl Variant {
    /// In the order of the table's cells.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for client in [Client::Java, Client::Librdkafka] {
            for mode in Mode::ALL {
                for settings in [Settings::Latest, Settings::Earliest, Settings::NoReset, Settings::Runbook] {
                    all.extend(SHIFTS.map(|shift| Self { client, mode, settings, shift }));
                }
            }
        }
        all
    }

    /// Whether the runbook says that it skips nothing.
    pub fn is_safe(self) -> bool {
        self.settings == Settings::Runbook || self.mode != Mode::Assigned
    }

    pub fn spec(self, pipeline: &str) -> Spec {
        let Self { client, mode, settings, shift } = self;
        let group = format!("{pipeline}-{client:?}-{mode:?}-{settings:?}-{shift}");
        let settings = match (settings, client) {
            (Settings::Latest, _) => "auto.offset.reset=latest",
            (Settings::Earliest, _) => "auto.offset.reset=earliest",
            (Settings::NoReset, Client::Java) => "auto.offset.reset=none",
            (Settings::NoReset, Client::Librdkafka) => "auto.offset.reset=error",
            (Settings::Runbook, _) => SAFE_SETTINGS,
        };
        Spec { group, topic: topic(pipeline, shift), client, mode, pause: PAUSE, settings: settings.into() }
    }
}

pub fn topic(pipeline: &str, shift: i64) -> String {
    format!("{pipeline}-shift{shift}")
}

/// The offsets at which a topic begins on the old cluster and on the new.
pub fn first_offsets(shift: i64) -> [i64; 2] {
    [(-shift).max(0), shift.max(0)]
}
