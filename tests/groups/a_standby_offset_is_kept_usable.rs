//! A consumer that finds no offset, or one below the log's start, jumps to the end and skips what lies between.

use std::thread::sleep;
use std::time::Duration;

use twinlog_rig::Options;

use super::reports::await_ready;
use super::upsets::{Service, UPSETS, await_a_round};
use crate::support::*;

/// The least that a broker allows.
const OFFSET_RETENTION: Duration = Duration::from_secs(60);

#[test]
fn when_the_broker_expires_it() {
    let options = Options::default()
        .set("offsets.retention.minutes", OFFSET_RETENTION.as_secs() / 60)
        .set("offsets.retention.check.interval.ms", 1000);
    let ([dc1], [dc2]) = (Site::shared(), Site::private_with(["dc2"], options));
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(7);
    let service = Service::between(&[&dc1, &dc2]);
    let records = a.append(1000);
    // Kafka counts from the commit for a group that never had members, and else from when the last one left.
    b.group("moved").read(100);
    a.group("moved").await_offsets(&[107]);
    a.group("moved").read(200);
    a.group("stayed").read(300);
    let standbys = ["moved", "stayed"].map(|name| b.group(name));
    standbys.iter().for_each(|standby| standby.await_offsets(&[300]));

    sleep(OFFSET_RETENTION);

    for standby in standbys {
        await_true(&format!("{standby} to expire"), || standby.has_lost_an_offset());
        standby.await_offsets(&[300]);
        await_ready(&service.pipeline, &standby, "dc1");
        assert_eq!(standby.read(10), records[300..310]);
    }
}

#[test]
fn when_it_is_deleted() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let mut service = Service::between(&[&dc1, &dc2]);
    a.append(1000);
    active.read(300);
    standby.await_offsets(&[300]);

    for upset in UPSETS {
        service.during(upset, || standby.delete());
        standby.await_offsets(&[300]);
    }
    assert_eq!(active.offsets(), [Some(307)]);
}

#[test]
fn when_retention_passes_it() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let mut service = Service::between(&[&dc1, &dc2]);
    let records = a.append(1000);
    service.pipeline.await_settled(&[&a, &b]);
    active.read(100);
    standby.await_offsets(&[100]);

    for (upset, start) in UPSETS.into_iter().zip([200, 300, 400, 500]) {
        service.during(upset, || b.delete_below(start));
        standby.await_offsets(&[start]);
        // The raised offset is no progress: the active side still has those records, and has yet to read them.
        await_a_round(&b, &a);
        assert_eq!(active.offsets(), [Some(107)]);
    }
    assert_eq!(active.read(500), records[100..600]);
    standby.await_offsets(&[600]);
}
