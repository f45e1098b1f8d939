//! Workers and commands get the rights of docs/check.md and docs/mirrormaker.md, and no others.

use super::*;
use crate::support::Right::{Create, Describe, Read, Write};

fn login(site: &Site, user: &str) -> Value {
    site.over_sasl("SASL", site.scram_user(512, user, &password()))
}

/// The user has only the rights of a source on dc1.
fn one_way([dc1, dc2]: &[Site; 2], user: &str) -> Pipeline {
    dc1.grant_source(user);
    dc2.grant_target(user);
    Pipeline::one_way(dc1, dc2).with_groups().reaching(dc1, login(dc1, user)).reaching(dc2, login(dc2, user))
}

#[test]
fn to_copy_one_way_and_switch() {
    let sites @ [dc1, dc2] = &Site::secured();
    let pipeline = one_way(sites, &scoped("mirror"));
    let [a, b] = [dc1.topic("orders").create(1, &[]), dc2.topic("orders")];
    let worker = pipeline.run();
    b.await_records(&a.append(20));
    a.group("billing").commit(&[7]);
    b.group("billing").await_offsets(&[7]);
    switch_to_dc2(&pipeline, &b.group("billing"));
    a.grow_to(2);
    b.await_partitions(2);
    pipeline.await_drained(&[&a]);
    for trouble in ["not authorized", "cannot use"] {
        worker.assert_never_said(trouble);
    }
}

#[test]
fn to_resume_fail_over_and_rejoin() {
    let (sites @ [dc1, dc2], user) = (&Site::secured(), scoped("mirror"));
    let pipeline = one_way(sites, &user);
    for site in sites {
        site.add_acls(&[Create, Write].map(|right| Acl::on_topic("twinlog.*", &user, right).unscoped()));
    }
    let a = dc1.topic("orders").create(1, &[]);
    let b = dc2.topic("orders").create(1, &[("max.message.bytes", "10000")]);
    a.write(&[Record::new("too big", noise(0, 50_000))]);
    let records = a.append(10);
    a.group("billing").commit(&[5]);
    let worker = pipeline.run();
    worker.await_held(&a, 0, "max.message.bytes");

    pipeline.resume(&a, &["--skip-record"]);
    assert_eq!(dc1.dead_letters(&a).len(), 1);
    b.await_records(&records);
    b.group("billing").await_offsets(&[4]);
    worker.stop();

    a.append(3);
    let failover = pipeline.clone().without("dc1").report("failover", &["--lost", "dc1", "--to", "dc2", "--yes"], 0);
    assert_eq!((&failover["placed"], &failover["exceptions"]), (&json!(1), &json!([])));

    assert_eq!(pipeline.report("rejoin", &["--cluster", "dc1", "--divert"], 0)["action"], "divert");
    assert_eq!(dc2.set_aside("twinlog.stranded", &a).len(), 3);
}

#[test]
fn to_adopt_from_mirror_maker() {
    let (sites @ [dc1, dc2], user) = (&Site::secured(), scoped("mirror"));
    let pipeline = between([(dc1, login(dc1, &user), &user), (dc2, login(dc2, &user), &user)]);
    let [a, b] = copied_in_part(sites, "mm2-offsets.dc1.internal");
    let offsets_of = |source| Acl::on_topic(&format!("mm2-offsets.{source}.internal"), &user, Read).unscoped();

    grant_after_refusal(&pipeline, &[], "has the topic mm2-offsets.dc1.internal", dc2, &[offsets_of("dc1")]);
    let workers = Acl::on_group("dc1-mm2", &user, Describe).unscoped();
    grant_after_refusal(&pipeline, &[], "may not describe the group dc1-mm2", dc2, &[workers]);
    grant_after_refusal(&pipeline, &[], "has the topic mm2-offsets.dc2.internal", dc1, &[offsets_of("dc2")]);
    adopt_and_copy_the_rest(&pipeline, &[], [&a, &b]);
}

#[test]
fn to_adopt_from_connect_workers_that_were_killed() {
    let (sites @ [_, dc2], user) = (&Site::secured(), scoped("mirror"));
    let (pipeline, topics @ [offsets, status]) = (one_way(sites, &user), ["connect-offsets", "connect-status"]);
    let [a, b] = copied_in_part(sites, offsets);
    let task = Record::new("status-task-MirrorSourceConnector-0", json!({ "state": "RUNNING" }).to_string());
    dc2.topic_named(status).create(1, &[]).write(&[task]);
    let options = &["--offsets-topic", offsets, "--status-topic", status];

    let reading = topics.map(|topic| Acl::on_topic(topic, &user, Read).unscoped());
    grant_after_refusal(&pipeline, options, "has the topic connect-offsets", dc2, &reading);
    grant_after_refusal(&pipeline, options, "may not describe the cluster", dc2, &[Acl::on_cluster(&user, Describe)]);
    adopt_and_copy_the_rest(&pipeline, options, [&a, &b]);
}

/// A topic of 30 records, of which MirrorMaker has copied 20 and recorded 10 as copied.
fn copied_in_part([dc1, dc2]: &[Site; 2], offsets_topic: &str) -> [Topic; 2] {
    let [a, b] = Topic::on([dc1, dc2], "orders", 1);
    b.write(&a.append(30)[..20]);
    dc2.topic_named(offsets_topic).create(1, &[]).write(&[a.mirror_maker_offset(9)]);
    [a, b]
}

/// Shows that `adopt` names what it lacks, and then grants that.
#[track_caller]
fn grant_after_refusal(pipeline: &Pipeline, options: &[&str], cause: &str, site: &Site, acls: &[Acl]) {
    let outcome = pipeline.command("adopt mm2", options);
    assert_eq!(outcome.code, Some(3), "{outcome:?}");
    outcome.assert_says(&[cause]);
    site.add_acls(acls);
}

#[track_caller]
fn adopt_and_copy_the_rest(pipeline: &Pipeline, options: &[&str], [a, b]: [&Topic; 2]) {
    pipeline.report("adopt mm2", options, 0);
    let worker = pipeline.run();
    b.await_records(&a.written());
    assert_untroubled(&worker);
}
