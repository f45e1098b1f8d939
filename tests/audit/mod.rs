//! `twinlog audit`.

mod a_healthy_mirror_is_clean;
mod compacted_topics_are_compared_by_key;
mod each_kind_of_damage_is_found;
mod logs_may_begin_at_different_records;
mod what_was_not_compared_is_never_clean;

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::*;

/// Expects an exit code, and returns the report on each link.
#[track_caller]
fn audit(pipeline: &Pipeline, options: &[&str], code: i32) -> Value {
    let outcome = pipeline.command("audit", &[&["--json"], options].concat());
    assert_eq!((outcome.code, &*outcome.stderr), (Some(code), ""));
    serde_json::from_str::<Value>(&outcome.stdout).unwrap()["links"].take()
}

/// Each kind of finding in a link's first partition, with the first and last offset of its ranges.
fn findings(link: &Value) -> Value {
    let range = |span: &Value| json!([span["first"], span["last"]]);
    let fields = link["partitions"][0].as_object().unwrap().iter();
    let findings = fields.filter_map(|(kind, finding)| Some((kind, finding["offsets"].as_array()?)));
    findings.map(|(kind, offsets)| (kind, Value::from_iter(offsets.iter().map(range)))).collect()
}

fn secrets(numbers: Range<i64>) -> Vec<Record> {
    numbers.map(|n| Record::new(format!("secret key {n}"), format!("secret value {n}"))).collect()
}

/// Writes to a target as its link does, after a real worker has copied one record and stopped.
struct Forger {
    target: Topic,
    next: Stamp,
}

impl Forger {
    fn after_first_copy(pipeline: &Pipeline, source: &Topic, target: &Topic) -> Self {
        source.write(&secrets(0..1));
        let worker = pipeline.run();
        target.await_at_least(1);
        worker.stop();
        let first = target.batches()[0].stamp;
        Self { target: target.clone(), next: Stamp { sequence: first.sequence + 1, ..first } }
    }

    fn write(&mut self, records: &[Record]) {
        for batch in records.chunks(1000) {
            self.target.plant(self.next, batch);
            self.next.sequence += batch.len() as i32;
        }
    }
}
