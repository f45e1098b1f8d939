//! A group's coordinator is away for longer than any timeout, while the rest of its cluster works.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use twinlog_rig::Options;

use super::reports::{await_ready, await_report};
use crate::support::*;

/// The longest that twinlog waits for anything is 30 s.
const OUTAGE: Duration = Duration::from_secs(35);

#[test]
fn and_is_seen_to_be_stale_meanwhile() {
    // With one replica of the offsets, no other broker can take over.
    let options = Options { brokers: 2, ..Options::default() }.set("offsets.topic.replication.factor", 1);
    let ([mut dc1], [_, dc2]) = (Site::private_with(["dc1"], options), Site::shared());
    let (a, b) = (dc1.topic("orders").create_on(&[&[1]]), dc2.topic("orders").create(1, &[]));
    a.begin_at(7);
    // The first commit on a cluster creates its offsets topic.
    a.group_named("first").commit(&[7]);
    let on_broker = |broker, label: &str| {
        let mut groups = (0..10).map(|number| a.group(&format!("{label}-{number}")));
        let on_a = groups.find(|group| group.coordinator() == broker).expect("both brokers are coordinators");
        (b.group_named(on_a.name()), on_a)
    };
    let (outbound_standby, outbound) = on_broker(2, "outbound");
    let (inbound, inbound_standby) = on_broker(2, "inbound");
    let (spared_standby, spared) = on_broker(1, "spared");
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let worker = pipeline.run();
    b.await_records(&a.append(1000));
    outbound.commit(&[107]);
    inbound.commit(&[100]);
    outbound_standby.await_offsets(&[100]);
    inbound_standby.await_offsets(&[107]);

    dc1.brokers().stop(2).unwrap();
    let stopped = Instant::now();
    inbound.commit(&[200]);

    worker.await_line(&[&format!("group {} is not synced", outbound.name())]);
    for group in [&outbound, &inbound] {
        await_report(&pipeline, group, json!({ "state": "stale" }));
    }
    pipeline.report("status", &[], 1);
    a.append(100);
    b.await_writes_of(&[&a]);
    spared.commit(&[1057]);
    spared_standby.await_offsets(&[1050]);
    await_ready(&pipeline, &spared, "dc1");
    sleep(OUTAGE.saturating_sub(stopped.elapsed()));
    assert_eq!([outbound_standby.offsets(), inbound.offsets()], [[Some(100)], [Some(200)]]);

    dc1.brokers().restart(2).unwrap();
    outbound.commit(&[307]);

    outbound_standby.await_offsets(&[300]);
    inbound_standby.await_offsets(&[207]);
    await_ready(&pipeline, &outbound, "dc1");
    await_ready(&pipeline, &inbound, "dc2");
}
