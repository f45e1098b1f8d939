//! Runs a pipeline inside this process, to see its metrics: the binary exports none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::thread;

use anyhow::ensure;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;
use twinlog::engine::pipeline::{self, Shared};
use twinlog::engine::run::run;

use super::{Pipeline, await_eq, eventually};

/// The text of every metric of this process, as `name label=value`.
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
/// The bits of each gauge's value, by that text. Other numbers are not kept.
static GAUGES: Mutex<BTreeMap<String, Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());

impl Pipeline {
    /// Runs the pipeline for as long as `test` takes.
    pub fn while_metered(&self, test: impl FnOnce()) {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| metrics::set_global_recorder(Notes).expect("no other recorder"));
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

#[track_caller]
pub fn await_gauge(text: &str, expected: f64) {
    let value = || GAUGES.lock().get(text).map(|bits| f64::from_bits(bits.load(Ordering::Relaxed)));
    await_eq(&format!("the gauge `{text}`"), value, Some(expected));
}

struct Notes;

/// Gives the metric's text.
fn note(key: &Key) -> String {
    let labels: String = key.labels().map(|label| format!(" {}={}", label.key(), label.value())).collect();
    let text = format!("{}{labels}", key.name());
    SEEN.lock().insert(text.clone());
    text
}

fn note_description(name: &KeyName, text: &str) {
    SEEN.lock().insert(format!("{}: {text}", name.as_str()));
}

impl Recorder for Notes {
    fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
        note(key);
        Counter::noop()
    }

    fn register_gauge(&self, key: &Key, _: &Metadata) -> Gauge {
        let text = note(key);
        Gauge::from_arc(GAUGES.lock().entry(text).or_default().clone())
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
