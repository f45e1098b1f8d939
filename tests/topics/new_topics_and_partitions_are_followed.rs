//! What appears on the source while twinlog runs is found soon, and copied whole.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn from_their_first_record_even_with_start_latest() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 3);
    source.append(30);
    let _worker = Pipeline::one_way(&dc1, &dc2).set("start", "latest").run();

    source.grow_to(6);
    let after_growth = source.append(60);
    let in_new_topic = dc1.topic("refunds").create(2, &[]).append(20);

    target.await_partitions(6);
    target.await_records(&after_growth);
    dc2.topic("refunds").await_records(&in_new_topic);
}

#[test]
fn within_five_seconds() {
    let _quiet = hold_off_new_clusters();
    let [dc1, dc2] = Site::shared();
    let [source, _] = Topic::on([&dc1, &dc2], "orders", 1);
    let worker = Pipeline::one_way(&dc1, &dc2).run();
    let assert_found_in_time = |partitions: usize| {
        let visible = Instant::now();
        await_eq("the worker's share", || worker.share_of("dc1"), partitions);
        let delay = visible.elapsed();
        assert!(delay < Duration::from_secs(5), "finding {partitions} partitions took {delay:?}");
    };

    // Each change comes just after the worker has looked, which is the worst moment.
    dc1.topic("refunds").create(2, &[]);
    assert_found_in_time(3);
    source.grow_to(4);
    assert_found_in_time(6);
}
