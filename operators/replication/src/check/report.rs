//! What a check has found. Subjects that have the same problem share one finding.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use serde::Serialize;
use twinlog_engine::Error;

use crate::state::is_denied;

#[derive(Serialize)]
pub struct Report {
    pub clusters: Vec<Cluster>,
    /// How many are selected.
    pub topics: usize,
    pub groups: usize,
    /// The offsets that all links together have yet to read, if each of them could tell.
    pub backfill: Option<u64>,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// By cluster, the shell commands that grant what is missing.
    pub acls: BTreeMap<String, Vec<String>>,
    /// Other tools' topics and groups that the patterns match, and that are left out all the same.
    pub internal: Vec<String>,
    pub excluded: Vec<Excluded>,
}

/// The figures are `None` where the cluster did not answer.
#[derive(Default, Serialize)]
pub struct Cluster {
    pub name: String,
    pub id: Option<String>,
    pub brokers: Option<usize>,
    /// To the slowest broker.
    pub round_trip_ms: Option<f64>,
    pub principal: Option<String>,
    /// Until the first of the certificates in use expires.
    pub certificate_days: Option<u64>,
}

#[derive(Serialize)]
pub struct Excluded {
    pub topic: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    pub kind: Kind,
    pub subjects: BTreeSet<String>,
    pub problem: String,
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Something that the file asks for will not happen.
    Fail,
    /// A question went unanswered.
    Skip,
    Warn,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Unreachable,
    Certificate,
    Version,
    Identity,
    Lost,
    State,
    Rights,
    Pattern,
    Missing,
    Partitions,
    Start,
    Size,
    Timestamps,
    Compaction,
    Retention,
    Streams,
    Drift,
    Unanswered,
}

/// The subjects, by their level, kind, problem and fix.
type Subjects = BTreeMap<(Level, Kind, String, String), BTreeSet<String>>;

#[derive(Default)]
pub(super) struct Findings(Mutex<Subjects>);

impl Findings {
    pub fn add(&self, level: Level, kind: Kind, subject: impl ToString, problem: impl ToString, fix: impl ToString) {
        let key = (level, kind, problem.to_string(), fix.to_string());
        self.0.lock().entry(key).or_default().insert(subject.to_string());
    }

    pub fn fail(&self, kind: Kind, subject: impl ToString, problem: impl ToString, fix: impl ToString) {
        self.add(Level::Fail, kind, subject, problem, fix);
    }

    pub fn warn(&self, kind: Kind, subject: impl ToString, problem: impl ToString, fix: impl ToString) {
        self.add(Level::Warn, kind, subject, problem, fix);
    }

    /// Notes a question that failed, unless for want of a right, which has a finding of its own.
    pub fn unanswered(&self, subject: impl ToString, what: &str, error: &Error) {
        if !is_denied(error) {
            let problem = format!("{what} not checked: {}", error.root_cause());
            self.add(Level::Skip, Kind::Unanswered, subject, problem, "check again once the cluster is healthy");
        }
    }

    /// The answer to a question, or else a note that there was none.
    pub fn known<T>(&self, subject: impl ToString, what: &str, answer: Result<T, impl Into<Error>>) -> Option<T> {
        answer.map_err(|error| self.unanswered(subject, what, &error.into())).ok()
    }

    pub fn subjects(&self, of: Kind) -> BTreeSet<String> {
        self.0.lock().iter().filter(|((_, kind, ..), _)| *kind == of).flat_map(|(_, all)| all.clone()).collect()
    }

    pub fn take(&self) -> Vec<Finding> {
        let all = std::mem::take(&mut *self.0.lock()).into_iter();
        all.map(|((level, kind, problem, fix), subjects)| Finding { level, kind, subjects, problem, fix }).collect()
    }
}
