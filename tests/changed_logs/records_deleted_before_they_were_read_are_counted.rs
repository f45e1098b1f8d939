//! When retention overtakes the copy, the gap is named and counted, and copying goes on.

use crate::support::*;

#[test]
fn and_the_count_survives_a_restart() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let lost = format!("lost {}/0", source.name());
    let worker = pipeline.run();
    let mut expected = source.append(100);
    target.await_records(&expected);
    worker.stop();

    expected.extend_from_slice(&source.append(400)[200..]);
    source.delete_below(300);
    let worker = pipeline.run();
    worker.await_line(&["WARN", &lost, "offsets 100 to 299", "(200 so far)"]);
    target.await_records(&expected);
    worker.stop();

    // This time nothing is left behind the gap.
    source.append(50);
    source.delete_below(550);
    let worker = pipeline.run();
    worker.await_line(&["WARN", &lost, "offsets 500 to 549", "(250 so far)"]);
    expected.extend(source.append(10));
    target.await_records(&expected);
    assert_eq!(worker.lines_with(&[&lost]).len(), 1);
}

#[test]
fn but_the_holes_of_compaction_raise_no_alarm() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("accounts").create(1, EAGER_COMPACTION);
    let target = dc2.topic("accounts").create(1, &[]);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    let copied = plain("copied", 0..100);
    source.write(&copied);
    target.await_records(&copied);
    worker.stop();

    // The record at the checkpoint goes, and the 199 after it.
    for _ in 0..3 {
        source.write_with(&[], &plain("overwritten", 0..100));
    }
    source.write(&[Record { timestamp: now_ms(), ..Record::new("rolls the segment", "") }]);
    await_eq("compaction of the source", || source.read().len(), 201);
    let worker = pipeline.run();

    pipeline.await_drained(&[&source]);
    target.await_records(&source.read());
    worker.assert_never_said("lost ");
}
