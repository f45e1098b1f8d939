//! In the few cases where a record can arrive twice, the log says so, with a total that outlives the worker.

use crate::support::*;

#[test]
fn across_restarts() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    let mut expected = source.append(10);
    target.await_records(&expected);
    worker.stop();

    for total in 1..=2 {
        // Two workers in turn wrote the record after the checkpoint, and both were killed.
        let (last, twice) = (target.last_stamps()[0], plain("twice", total..total + 1));
        source.write(&twice);
        for epoch in [last.epoch + 1, last.epoch + 2] {
            target.plant(Stamp { epoch, sequence: 0, ..last }, &twice);
            expected.extend_from_slice(&twice);
        }

        let worker = pipeline.run();
        expected.extend(source.append(10));

        worker.await_line(&["WARN", &format!("{}/0 has 1 duplicate", source.name()), &format!("({total} so far)")]);
        target.await_records(&expected);
        worker.stop();
    }
}

#[test]
fn when_the_copies_since_the_checkpoint_no_longer_match_the_source() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("accounts").create(1, EAGER_COMPACTION);
    let target = dc2.topic("accounts").create(1, &[]);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    let first = plain("first", 0..1);
    source.write(&first);
    target.await_records(&first);
    worker.stop();

    // A worker copied these and was killed. Compaction then leaves the last alone, which looks like the first.
    let tail = ["on", "off", "on"].map(|value| Record::new("switch", value));
    source.write_with(&[], &tail);
    target.plant(Stamp { sequence: 1, ..target.last_stamps()[0] }, &tail);
    source.write(&[Record { timestamp: now_ms(), ..Record::new("rolls the segment", "") }]);
    await_eq("compaction of the source", || source.read().len(), 3);
    let worker = pipeline.run();

    worker.await_line(&["WARN", source.name(), "duplicate", "so far", "no longer match"]);
    pipeline.await_drained(&[&source]);
    target.await_records(&[&first, &tail[..], &source.read()[1..]].concat());
}
