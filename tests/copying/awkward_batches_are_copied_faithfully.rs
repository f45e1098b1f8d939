//! Batches that a target would refuse or misread as they are.

use crate::support::*;

#[test]
fn with_holes_left_by_compaction() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = [&dc1, &dc2].map(|site| site.topic("accounts").create(1, EAGER_COMPACTION));
    let version = |version: &'static str| move |n: i64| Record::new(format!("key {n}"), version);
    // The middle batch loses its first record, its last and many between. The one before it loses all.
    source.write_with(&[], &(0..100).map(version("oldest")).collect::<Vec<_>>());
    source.write_with(&[("compression.type", "lz4")], &(0..100).map(version("older")).collect::<Vec<_>>());
    source.write_with(&[], &(0..100).step_by(3).map(version("new")).collect::<Vec<_>>());
    source.write(&[Record { timestamp: now_ms(), ..Record::new("rolls the segment", "") }]);
    await_eq("compaction of the source", || source.read().len(), 101);

    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let _worker = pipeline.run();

    pipeline.await_drained(&[&source]);
    target.await_records(&source.read());
}

#[test]
fn with_the_time_in_the_header_only() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("ticks").create(1, &[("message.timestamp.type", "LogAppendTime")]);
    let target = dc2.topic("ticks").create(1, &[]);
    let began = now_ms();
    source.append(20);
    let _worker = Pipeline::one_way(&dc1, &dc2).run();
    target.await_at_least(20);
    source.append(20);

    let stamped = source.read();
    assert!(stamped.iter().all(|record| record.timestamp >= began), "the source should have stamped them");
    target.await_records(&stamped);
}

#[test]
fn with_records_from_before_the_resume_point() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let records = numbered("one batch", 0..100, 1);
    source.write_with(&[("compression.type", "zstd")], &records);
    source.delete_below(37);
    assert!(source.batches()[0].offsets.start < 37);

    let _worker = Pipeline::one_way(&dc1, &dc2).run();

    target.await_records(&records[37..]);
}
