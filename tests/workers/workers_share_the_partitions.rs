//! A second worker on the same file takes part of the work, and the first takes it back when it goes.

use crate::support::*;

const PARTITIONS: usize = 32;

#[test]
fn and_one_leaving_loses_nothing() {
    share_and_part(Worker::stop);
}

#[test]
fn and_one_being_killed_loses_nothing() {
    share_and_part(Worker::kill);
}

fn share_and_part(end: fn(Worker)) {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", PARTITIONS);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set_worker("session_timeout", "6s");
    let first = pipeline.run();
    let traffic = Traffic::on(&source);
    let await_flow = || target.await_at_least(source.size() + 500);
    await_flow();

    let second = pipeline.spawn();
    await_shares(&[&first, &second], &source);
    await_flow();

    end(first);
    await_shares(&[&second], &source);
    await_flow();

    traffic.stop();
    pipeline.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
}
