//! With nothing wrong, `check` says what it found, and leaves the clusters as they were.

use serde_json::json;

use super::{assert_problems, report, text};
use crate::support::*;

#[test]
fn with_the_size_of_the_backfill() {
    let [dc1, dc2] = Site::shared();
    let (source, target) = (dc1.topic("orders").create(2, &[]), dc2.topic("orders"));
    source.append(1200);
    source.delete_below(100);
    source.group("billing").commit(&[200, 200]);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();

    let said = text(&pipeline, &[], 0);
    let lines: Vec<_> = said.lines().collect();
    assert!(lines[0].starts_with("ok    dc1: 1 broker, round trip ") && lines[1].starts_with("ok    dc2"), "{said}");
    assert!(lines[2].starts_with("ok    1 topic selected, ") && lines.len() == 3, "{said}");
    assert!(lines[2].ends_with("1 group; backfill up to 1,100 records"), "{said}");
    assert_eq!(report(&pipeline.clone().set("start", "latest").yaml(), 0)["backfill"], 0);
    assert!(!target.exists());
    assert_eq!(pipeline.progress(&source, &target).offsets(), [None, None]);

    let worker = pipeline.run();
    pipeline.await_drained(&[&source, &target]);
    worker.stop();
    source.append(7);
    source.grow_to(3);
    let report = report(&pipeline.yaml(), 0);
    assert_eq!([&report["backfill"], &report["findings"], &report["acls"]], [&json!(7), &json!([]), &json!({})]);
}

#[test]
fn or_warns_of_drift() {
    let [dc1, dc2] = Site::shared();
    dc1.topic("orders").create(1, &[("segment.ms", "7200000")]);
    dc2.topic("orders").create(1, &[("segment.ms", "3600000")]);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);

    let report = report(&pipeline.yaml(), 0);

    let [drift] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!([&drift["level"], &drift["kind"]], ["warn", "drift"]);
    assert!(drift["problem"].as_str().unwrap().contains("7200000 on dc1 and 3600000 on dc2"), "{drift}");
    assert_problems(&pipeline.set("topic_settings", "off"), 0, &[]);
}
