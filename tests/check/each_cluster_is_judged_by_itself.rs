//! A cluster that is down, too old or not the one that it should be fails the check, and hides nothing of the others.

use std::net::TcpListener;

use rdkafka::mocking::MockCluster;
use serde_json::json;

use super::findings;
use crate::support::*;

#[test]
fn when_one_is_silent_and_one_is_too_old() {
    let [dc1, dc2, dc3] = Site::shared();
    dc1.topic("ticks").create(1, &[("retention.ms", "1200000")]);
    dc1.topic("orders").create(1, &[]);
    dc1.add_acls(&[
        Acl::on_topic("orders", ANONYMOUS, Right::All),
        Acl::on_topic("orders", ANONYMOUS, Right::Write).denied(),
    ]);
    let (silent, old) = (TcpListener::bind("127.0.0.1:0").unwrap(), MockCluster::new(1).unwrap());
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3])
        .reaching(&dc2, json!({ "bootstrap": silent.local_addr().unwrap() }))
        .reaching(&dc3, json!({ "bootstrap": old.bootstrap_servers() }));

    let found = findings(&pipeline.yaml(), 1);

    let too_old = format!("fail version: {}", old.bootstrap_servers());
    assert_eq!(found, ["fail unreachable: dc2", &too_old, "fail rights: topic orders", "warn retention: ticks"]);
}

#[test]
fn when_two_names_lead_to_one() {
    let [dc1, dc2] = Site::shared();
    dc1.topic("orders").create(1, &[]).append(5);

    let pipeline = Pipeline::between(&[&dc1, &dc2]).pointing("dc2", &dc1);

    assert_eq!(findings(&pipeline.yaml(), 1), ["fail identity: dc2"]);
}

#[test]
fn when_a_cluster_or_a_topic_was_replaced() {
    let [dc1, dc2, stranger] = Site::shared();
    let [source, target, _] = Topic::on([&dc1, &dc2, &stranger], "orders", 1);
    source.append(5);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    pipeline.await_drained(&[&source]);
    worker.stop();

    for name in ["dc1", "dc2"] {
        let file = pipeline.clone().pointing(name, &stranger).yaml();
        assert_eq!(findings(&file, 1), [format!("fail identity: {name}")]);
    }
    target.recreate();
    assert_eq!(findings(&pipeline.yaml(), 1), ["fail identity: orders"]);
}

#[test]
fn when_one_was_declared_lost() {
    let [dc1, dc2] = Site::shared();
    let [source, _] = Topic::on([&dc1, &dc2], "orders", 1);
    source.append(5);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    pipeline.await_drained(&[&source]);
    worker.stop();

    pipeline.report("failover", &["--lost", "dc1", "--to", "dc2", "--yes", "--force"], 0);

    assert_eq!(findings(&pipeline.yaml(), 1), ["fail lost: dc1"]);
}

#[test]
fn when_the_assignor_needs_kafka_4() {
    let [dc1, dc2] = Site::shared();
    dc1.topic("orders").create(1, &[]);
    let file = Pipeline::one_way(&dc1, &dc2).set_worker("assignor", "uniform").yaml();

    let (code, expected): (_, &[&str]) =
        if kafka_version().starts_with("3.") { (1, &["fail version: dc2"]) } else { (0, &[]) };

    assert_eq!(findings(&file, code), expected);
}
