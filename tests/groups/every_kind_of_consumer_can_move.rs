//! Consumers stop on one side and start on the other, back and forth, with no command and whatever happens to twinlog.

use serde_json::json;

use super::reports::await_report;
use super::upsets::{Service, UPSETS};
use crate::support::*;

#[test]
fn under_the_classic_protocol() {
    move_back_and_forth(Assignment::Classic);
}

#[test]
fn with_partitions_assigned_by_hand() {
    move_back_and_forth(Assignment::ByHand);
}

#[test]
fn under_kip_848_which_needs_kafka_4() {
    if kafka_version().starts_with("3.") {
        fail_to_join_and_fall_back();
    } else {
        move_back_and_forth(Assignment::Kip848);
    }
}

fn move_back_and_forth(assignment: Assignment) {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(7);
    let mut service = Service::between(&[&dc1, &dc2]);
    let records = a.append(1000);
    b.await_records(&records);
    let [mut here, mut there] = [("dc1", a.group("billing"), 7), ("dc2", b.group("billing"), 0)];
    here.1.join_by(assignment).read(100);
    there.1.await_offsets(&[100]);

    for (upset, position) in UPSETS.into_iter().zip((100..).step_by(100)) {
        (here, there) = (there, here);
        let ((site, active, _), (_, standby, first_offset)) = (&here, &there);
        let _member = service.during(upset, || {
            let member = active.join_by(assignment);
            assert_eq!(member.read(100), records[position..][..100]);
            member
        });

        standby.await_offsets(&[first_offset + position as i64 + 100]);
        let members = assignment != Assignment::ByHand;
        await_report(&service.pipeline, active, json!({ "state": "ready", "active": [site], "members": members }));
    }
}

/// A consumer that cannot join on the standby is no member there, and costs the group nothing.
fn fail_to_join_and_fall_back() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    let service = Service::between(&[&dc1, &dc2]);
    let records = a.append(1000);
    active.read(100);
    standby.await_offsets(&[100]);

    let stranded = standby.join_by(Assignment::Kip848);
    stranded.assert_reads_nothing_for(A_WHILE);

    await_report(&service.pipeline, &active, json!({ "state": "ready", "active": ["dc1"], "members": false }));
    assert_eq!(standby.read(100), records[100..200]);
    active.await_offsets(&[200]);
}
