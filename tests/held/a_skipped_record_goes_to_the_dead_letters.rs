//! `resume --skip-record` moves one record aside, whole and with its origin, and copying goes on behind it.

use bytes::Bytes;

use super::oversized::{Oversized, SECRET};
use crate::support::*;

#[test]
fn under_a_running_worker() {
    let (held, _worker) = Oversized::hold();
    skip_twice(&held);
    assert_skipped_once(&held);
}

#[test]
fn with_no_worker_running() {
    let (held, worker) = Oversized::hold();
    worker.stop();
    skip_twice(&held);
    let _worker = held.pipeline.run();
    assert_skipped_once(&held);
}

#[test]
fn and_a_group_at_that_record_resumes_at_the_next() {
    let (held, worker) = Oversized::hold();
    worker.stop();
    let _worker = held.pipeline.clone().with_groups().run();
    held.pipeline.resume(&held.source, &["--skip-record"]);
    assert_skipped_once(&held);

    for (name, on_source, on_target) in [("before", 9, 9), ("at", 10, 10), ("next", 11, 10), ("later", 15, 14)] {
        held.source.group(name).commit(&[on_source]);
        held.target.group(name).await_offsets(&[on_target]);
    }
}

fn skip_twice(Oversized { pipeline, source, .. }: &Oversized) {
    let first = pipeline.resume(source, &["--skip-record"]);
    first.assert_says(&["twinlog.dead-letters"]);
    assert!(!first.says(SECRET));
    pipeline.resume(source, &["--skip-record"]).assert_says(&["not held"]);
}

fn assert_skipped_once(Oversized { pipeline, source, target, records, dc1 }: &Oversized) {
    pipeline.await_drained(&[source]);
    target.await_records(&[&records[..10], &records[11..]].concat());

    let [mut letter] = dc1.dead_letters(source).try_into().expect("one dead letter");
    let added = letter.headers.split_off(records[10].headers.len());
    assert!(Record { partition: 0, ..letter } == records[10], "the dead letter differs from the record");
    let text = |value: &Option<Bytes>| String::from_utf8(value.as_deref().unwrap().into()).unwrap();
    let (keys, values): (Vec<_>, Vec<_>) = added.iter().map(|(key, value)| (key.as_str(), text(value))).unzip();
    assert_eq!(keys, ["twinlog.topic", "twinlog.partition", "twinlog.offset", "twinlog.reason"]);
    assert_eq!(values[..3], [source.name(), "0", "10"]);
    assert!(values[3].contains("max.message.bytes"), "{values:?}");
}
