//! One offset cannot say "all of dc1's records and none of dc2's" in a log where dc2's come first.

use serde_json::json;

use super::crossed;
use crate::support::*;

#[test]
fn which_is_nothing_when_one_site_writes() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(7);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let _worker = pipeline.run();
    let (mut read, traffic) = (Vec::new(), Traffic::on(&a));

    for (here, to) in [(&a, "dc2"), (&b, "dc1"), (&a, "dc2")] {
        read.extend(here.group("billing").read(500));
        let report = pipeline.report("switch", &["--groups", &scoped("bill.*"), "--to", to], 0);
        assert_eq!((&report["replay"], &report["is_exact"]), (&json!(0), &json!(true)));
    }

    read.extend(b.group("billing").read(500));
    traffic.stop();
    assert_eq!(read, a.written()[..2000]);
}

#[test]
fn and_a_drill_or_a_limit_changes_nothing() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let _worker = crossed(&pipeline, [&a, &b]);
    let (group, standby) = (a.group("billing"), b.group("billing"));
    let member = group.join();
    let read = member.read(13);
    let switch = |options: &[&str], code| {
        pipeline.report("switch", &[&["--groups", group.name(), "--to", "dc2"], options].concat(), code)
    };

    assert_eq!(switch(&["--dry-run"], 0)["replay"], 10);
    drop(member);
    let refused = switch(&["--max-replay", "9"], 1);
    assert_eq!(refused["blocked"], json!(["the replay of 10 records is above the limit of 9"]));
    assert_eq!(pipeline.group_status(&group)["active"], json!(["dc1"]));

    let moved = switch(&["--max-replay", "10"], 0);
    let record = json!([{ "topic": a.name(), "partition": 0, "from": "dc1", "left": 13, "replaced": 3, "placed": 3, "replay": 10 }]);
    assert_eq!(moved["groups"][0]["partitions"], record);
    let status = pipeline.group_status(&group);
    assert_eq!((&status["active"], &status["last_move"]["partitions"]), (&json!(["dc2"]), &record));
    let later = standby.read(17);
    assert_eq!(later.iter().filter(|record| read.contains(record)).count(), 10);
    assert!(a.read().iter().all(|record| read.contains(record) || later.contains(record)));
}

#[test]
fn and_asks_which_position_counts_when_nothing_tells() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let worker = pipeline.run();
    b.await_records(&a.append(100));
    worker.stop();
    let (group, standby) = (a.group("billing"), b.group("billing"));
    group.commit(&[67]);
    standby.commit(&[11]);
    let pipeline = pipeline.with_groups();
    let _worker = pipeline.run();
    let switch =
        |from: &[&str]| pipeline.command("switch", &[&["--groups", group.name(), "--to", "dc1"], from].concat());

    switch(&[]).assert_says(&["--from", "nothing was changed"]);
    assert_eq!(switch(&["--from", "dc1"]).code, Some(0));

    standby.await_offsets(&[67]);
    assert_eq!(group.offsets(), [Some(67)]);
}
