//! An operator resets a group backwards. The standby's higher offset is twinlog's own, and must not pass for progress.

use super::reports::{await_ready, switch};
use super::upsets::{Service, UPSETS, Upset};
use crate::support::*;

#[test]
fn whatever_happens_to_the_workers() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let mut service = Service::between(&[&dc1, &dc2]);
    a.append(1000);
    active.read(900);
    standby.await_offsets(&[900]);

    for (upset, position) in UPSETS.into_iter().zip([700, 500, 300, 0]) {
        service.during(upset, || active.commit(&[7 + position]));
        standby.await_offsets(&[position]);
        throughout(A_WHILE, || {
            assert_eq!([active.offsets(), standby.offsets()], [[Some(7 + position)], [Some(position)]])
        });
    }
    await_ready(&service.pipeline, &active, "dc1");
}

#[test]
fn where_a_round_trip_would_end_lower() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    let mut service = Service::between(&[&dc1, &dc2]);
    b.await_records(&a.append(100));
    // Each side gets its own ten first, so offset 100 on either is the translation of 105 on the other.
    service.during(Upset::Restart, || [a.append(10), b.append(10)]);
    active.read(120);
    standby.await_offsets(&[120]);

    active.commit(&[105]);

    standby.await_offsets(&[100]);
    throughout(A_WHILE, || assert_eq!([active.offsets(), standby.offsets()], [[Some(105)], [Some(100)]]));
}

#[test]
fn after_a_move_and_only_from_the_active_side() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [old_side, new_side] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let _service = Service::between(&[&dc1, &dc2]);
    a.append(1000);
    old_side.read(500);
    new_side.await_offsets(&[500]);
    new_side.read(100);
    old_side.await_offsets(&[607]);

    new_side.commit(&[200]);
    old_side.await_offsets(&[207]);

    old_side.commit(&[57]);
    old_side.await_offsets(&[207]);
    throughout(A_WHILE, || assert_eq!([old_side.offsets(), new_side.offsets()], [[Some(207)], [Some(200)]]));
}

/// They have no members, and commit below offsets that twinlog once placed, so only `switch` can tell of the move.
#[test]
fn and_consumers_that_assign_by_hand_can_then_be_switched() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [old_side, new_side] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let service = Service::between(&[&dc1, &dc2]);
    let records = a.append(1000);
    for position in [900, 100] {
        old_side.commit(&[7 + position]);
        new_side.await_offsets(&[position]);
    }

    switch(&service.pipeline, &old_side, "dc2");

    assert_eq!(new_side.join_by(Assignment::ByHand).read(50), records[100..150]);
    old_side.await_offsets(&[157]);
    throughout(A_WHILE, || assert_eq!(new_side.offsets(), [Some(150)]));
}
