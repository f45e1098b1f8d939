//! twinlog's counters, added up over all workers of the run on this thread, those that have crashed too.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

thread_local! {
    /// By the counter's name and the node's.
    static TOTALS: RefCell<BTreeMap<(String, String), Arc<AtomicU64>>> = RefCell::default();
}

/// Runs with all counters at zero.
pub fn record<T>(run: impl FnOnce() -> T) -> T {
    TOTALS.take();
    metrics::with_local_recorder(&Totals, run)
}

pub fn total(counter: &str, node: &str) -> u64 {
    find(counter, node).load(Relaxed)
}

fn find(counter: &str, node: &str) -> Arc<AtomicU64> {
    TOTALS.with_borrow_mut(|totals| totals.entry((counter.into(), node.into())).or_default().clone())
}

struct Totals;

impl Recorder for Totals {
    fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
        Counter::from_arc(find(key.name(), key.labels().next().map_or("", |node| node.value())))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata) -> Histogram {
        Histogram::noop()
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}
