//! The offset that a group left behind on its old side must not come back to overwrite its progress.

use crate::support::*;

#[test]
fn with_one_direction() {
    let [dc1, dc2] = Site::shared();
    move_and_restart(&dc1, &dc2, Pipeline::one_way(&dc1, &dc2), 107);
}

#[test]
fn with_both_directions() {
    let [dc1, dc2] = Site::shared();
    move_and_restart(&dc1, &dc2, Pipeline::between(&[&dc1, &dc2]), 307);
}

fn move_and_restart(dc1: &Site, dc2: &Site, pipeline: Pipeline, final_offset_on_dc1: i64) {
    let [a, b] = Topic::on([dc1, dc2], "orders", 1);
    let [old_side, new_side] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let pipeline = pipeline.with_groups();
    let worker = pipeline.run();
    let records = a.append(1000);
    old_side.read(100);
    new_side.await_offsets(&[100]);

    assert_eq!(new_side.read(200), records[100..300]);
    worker.stop();
    let _worker = pipeline.run();

    // Once another group has been synced, this one has had its turn.
    a.group("witness").commit(&[57]);
    b.group("witness").await_offsets(&[50]);
    old_side.await_offsets(&[final_offset_on_dc1]);
    throughout(A_WHILE, || assert_eq!(new_side.offsets(), [Some(300)]));
}
