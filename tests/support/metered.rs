//! Runs a pipeline inside this process, to see its metrics: the binary exports none.

use std::collections::BTreeSet;
use std::sync::Once;
use std::thread;

use anyhow::ensure;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;
use twinlog::engine::pipeline::{self, Shared};
use twinlog::engine::run::run;

use super::{Pipeline, eventually};

/// The text of every metric of this process, as `name label=value`. Its numbers are not kept.
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

impl Pipeline {
    /// Runs the pipeline for as long as `test` takes.
    pub fn while_metered(&self, test: impl FnOnce()) {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| metrics::set_global_recorder(Texts).expect("no other recorder"));
        let variable = |name: &str| self.variables.iter().find(|it| it.0 == name).map(|it| it.1.clone());
        let pipeline = pipeline::Pipeline::parse("test.yaml", &self.yaml(), &twinlog::operators(), variable).unwrap();
        let stop = CancellationToken::new();
        thread::scope(|scope| {
            scope.spawn(|| Runtime::new().unwrap().block_on(run(&pipeline, Shared::default(), stop.clone())).unwrap());
            let _stops_it = stop.clone().drop_guard();
            test();
        });
    }
}

/// One metric a line.
pub fn metrics_seen() -> String {
    Vec::from_iter(SEEN.lock().clone()).join("\n")
}

#[track_caller]
pub fn await_metric(text: &str) {
    eventually(&format!("the metric `{text}`"), || {
        let seen = metrics_seen();
        ensure!(seen.lines().any(|line| line == text), "there are only\n{seen}");
        Ok(())
    });
}

struct Texts;

fn note(key: &Key) {
    let labels: String = key.labels().map(|label| format!(" {}={}", label.key(), label.value())).collect();
    SEEN.lock().insert(format!("{}{labels}", key.name()));
}

fn note_description(name: &KeyName, text: &str) {
    SEEN.lock().insert(format!("{}: {text}", name.as_str()));
}

impl Recorder for Texts {
    fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
        note(key);
        Counter::noop()
    }

    fn register_gauge(&self, key: &Key, _: &Metadata) -> Gauge {
        note(key);
        Gauge::noop()
    }

    fn register_histogram(&self, key: &Key, _: &Metadata) -> Histogram {
        note(key);
        Histogram::noop()
    }

    fn describe_counter(&self, name: KeyName, _: Option<Unit>, text: SharedString) {
        note_description(&name, &text);
    }

    fn describe_gauge(&self, name: KeyName, _: Option<Unit>, text: SharedString) {
        note_description(&name, &text);
    }

    fn describe_histogram(&self, name: KeyName, _: Option<Unit>, text: SharedString) {
        note_description(&name, &text);
    }
}
