//! When consumers read on both sides, neither position is the truth. It is reported until members decide.

use serde_json::json;

use super::reports::{await_conflict, await_ready, await_report};
use super::upsets::{Service, UPSETS, Upset, await_a_round};
use crate::support::*;

#[test]
fn until_the_members_of_one_side_leave() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [on_a, on_b] = [&a, &b].map(|topic| topic.group("billing"));
    let mut service = Service::between(&[&dc1, &dc2]);
    b.await_records(&a.append(1000));
    let member_on_a = on_a.join();
    member_on_a.read(10);
    on_b.await_offsets(&[10]);
    let member_on_b = on_b.join();
    member_on_b.read(20);
    await_conflict(&service, &on_a, "active on both sides");
    await_report(&service.pipeline, &on_a, json!({ "active": ["dc1", "dc2"], "members": true }));

    for (upset, step) in UPSETS.into_iter().zip(1..) {
        service.during(upset, || [member_on_a.read(100), member_on_b.read(1)]);
        await_conflict(&service, &on_a, "active on both sides");
        await_a_round(&a, &b);
        assert_eq!([on_a.offsets(), on_b.offsets()], [[Some(10 + 100 * step)], [Some(30 + step)]]);
    }

    // The side that stays wins, though it has read less.
    drop(member_on_a);
    on_a.await_offsets(&[34]);
    await_ready(&service.pipeline, &on_b, "dc2");
    assert_eq!(on_b.offsets(), [Some(34)]);
}

#[test]
fn with_no_members_until_some_join() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [on_a, on_b] = [&a, &b].map(|topic| topic.group("billing"));
    let mut service = Service::between(&[&dc1, &dc2]);
    b.await_records(&a.append(1000));
    on_a.join_by(Assignment::ByHand).read(10);
    on_b.await_offsets(&[10]);

    service.during(Upset::Restart, || {
        on_a.join_by(Assignment::ByHand).read(50);
        on_b.join_by(Assignment::ByHand).read(200);
    });
    await_conflict(&service, &on_a, "moved on both sides");
    throughout(A_WHILE, || assert_eq!([on_a.offsets(), on_b.offsets()], [[Some(60)], [Some(210)]]));

    let member = on_a.join();
    member.read(5);
    on_b.await_offsets(&[65]);
    await_ready(&service.pipeline, &on_a, "dc1");
}
