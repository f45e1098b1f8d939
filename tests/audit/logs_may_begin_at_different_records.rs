//! What only one side still holds is named, and is no damage. A gap further on is.

use super::*;

#[test]
fn after_retention_on_either_side() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let mut forger = Forger::after_first_copy(&pipeline, &source, &target);
    source.write(&secrets(1..100));
    forger.write(&secrets(1..100));

    target.delete_below(20);
    assert_eq!(findings(&audit(&pipeline, &[], 0)[0]), json!({ "older_on_source": [[0, 19]] }));
    source.delete_below(50);
    assert_eq!(findings(&audit(&pipeline, &[], 0)[0]), json!({ "older_on_target": [[20, 49]] }));
    pipeline.command("audit", &[]).assert_says(&["not comparable: 30 older records that only dc2 has", "Clean."]);

    source.write(&secrets(100..120));
    forger.write(&secrets(110..120));
    source.delete_below(105);
    assert_eq!(
        findings(&audit(&pipeline, &[], 1)[0]),
        json!({ "missing": [[105, 109]], "older_on_target": [[20, 99]] })
    );
}

#[test]
fn when_every_copy_has_expired() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("ticks").create(1, &[]);
    // Test records are half an hour old.
    let target = dc2.topic("ticks").create(1, &[("retention.ms", "60000")]);
    source.append(10);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    await_eq("the copies to expire", || target.spans().remove(0), 10..10);
    worker.stop();
    assert_eq!(findings(&audit(&pipeline, &[], 0)[0]), json!({ "older_on_source": [[0, 9]] }));

    source.write(&[Record { timestamp: now_ms(), ..Record::new("recent", "") }]);
    audit(&pipeline, &[], 3);
}

#[test]
fn but_only_if_the_link_began_late() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    source.append(40);
    let from_earliest = Pipeline::one_way(&dc1, &dc2);
    let from_latest = from_earliest.clone().set("start", "latest");
    let _worker = from_latest.run();
    target.await_records(&source.append(10));

    assert_eq!(findings(&audit(&from_latest, &[], 0)[0]), json!({ "older_on_source": [[0, 39]] }));
    assert_eq!(findings(&audit(&from_earliest, &[], 1)[0]), json!({ "missing": [[0, 39]] }));
}

#[test]
fn and_since_leaves_out_older_damage_only() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let mut forger = Forger::after_first_copy(&pipeline, &source, &target);
    let recent = Vec::from_iter(secrets(20..30).into_iter().map(|record| Record { timestamp: now_ms(), ..record }));
    source.write_with(&[], &[&secrets(1..20), &recent[..]].concat());
    forger.write(&[&secrets(5..20), &recent[2..]].concat());

    assert_eq!(findings(&audit(&pipeline, &[], 1)[0]), json!({ "missing": [[1, 4], [20, 21]] }));
    assert_eq!(findings(&audit(&pipeline, &["--since", "10m"], 1)[0]), json!({ "missing": [[20, 21]] }));
}
