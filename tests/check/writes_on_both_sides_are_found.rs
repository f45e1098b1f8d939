//! Applications' records on both sides hold a topic at its first start, and are a risk in a compacted one. Copies are neither.

use super::{findings, report};
use crate::support::*;

#[test]
fn before_the_first_start() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 2);
    let [one_sided, _] = Topic::on([&dc1, &dc2], "one-sided", 1);
    a.append(20);
    b.write_with(&[("enable.idempotence", "false")], &plain("dc2", 0..1));
    one_sided.append(20);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    assert_eq!(findings(&pipeline.yaml(), 1), ["fail start: orders"]);

    let decided = pipeline.clone().set("start", "earliest");
    assert_eq!(findings(&decided.yaml(), 0), [""; 0]);

    let worker = decided.run();
    decided.await_settled(&[&a, &b]);
    worker.stop();
    assert_eq!(findings(&pipeline.yaml(), 0), [""; 0]);
}

#[test]
fn in_a_compacted_topic() {
    let [dc1, dc2] = Site::shared();
    let [[a, b], [c, d]] = ["with-id", "without-id"]
        .map(|name| [&dc1, &dc2].map(|site| site.topic(name).create(1, &[("cleanup.policy", "compact")])));
    // Far more than is read at either end.
    let many: Vec<_> = (0..600).map(|number| Record::new(number.to_string(), noise(number, 1000))).collect();
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let _worker = pipeline.run();
    for (source, target) in [(&a, &b), (&c, &d)] {
        source.write(&many[..300]);
        target.await_at_least(300);
    }
    assert_eq!(findings(&pipeline.yaml(), 0), [""; 0]);

    b.write(&[Record::new("key", "among copies")]);
    a.write(&many[300..]);
    b.await_at_least(601);
    d.write_with(&[("enable.idempotence", "false")], &[Record::new("key", "at the end")]);

    assert_eq!(findings(&pipeline.yaml(), 0), ["warn compaction: with-id, without-id"]);
}

#[test]
fn and_a_file_of_offsets_must_settle_each_topic() {
    let [dc1, dc2] = Site::shared();
    let [listed, unlisted] = ["listed", "unlisted"].map(|name| dc1.topic(name).create(1, &[]));
    listed.append(10);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{},0,4\n", listed.name())).unwrap();
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("start", serde_json::json!({ "dc1": file.path() }));
    assert_eq!(report(&pipeline.yaml(), 0)["backfill"], 6);

    unlisted.append(1);

    assert_eq!(findings(&pipeline.yaml(), 1), ["fail start: unlisted"]);
}
