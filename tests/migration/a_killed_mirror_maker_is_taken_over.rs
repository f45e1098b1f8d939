//! The real MirrorMaker 2 is killed with more copied than it has stored. It is slow to start, so one run serves all.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use twinlog_rig::{Process, QUICK_START, Scratch};

use super::*;

#[test]
fn with_no_second_copy_no_gap_and_no_echo() {
    // Between a and b it copies both ways under prefixes, and from a to c under the same name.
    let [a, b, c] = aliased();
    let [orders_a, orders_b] = Topic::on([&a, &b], "orders", 2);
    let [events_a, events_c] = Topic::on([&a, &c], "events", 1);
    let copy_on_b = copy_on(&b, &format!("{}.", a.name()), &orders_a).create(2, &[]);
    let copy_on_a = copy_on(&a, &format!("{}.", b.name()), &orders_b).create(2, &[]);
    events_a.begin_at(7);
    let events = events_a.append(2000);
    let prefixed = Pipeline::between(&[&a, &b]).set("rename", PREFIXED).with_groups().named("prefixed");
    let prefixed = prefixed.set("topics", [orders_a.name()]);
    let identical = Pipeline::between(&[&a, &c]).with_groups().only(&events_a);
    let (offsets, status) = (offsets_topic(&a, &c), format!("mm2-status.{}.internal", a.name()));
    let as_connect = ["--dry-run", "--offsets-topic", offsets.name(), "--status-topic", &status];
    let modes = [(&prefixed, &["--dry-run"][..]), (&identical, &as_connect)];

    let dir = Scratch::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let command = twinlog_rig::mirror_maker(&properties([&a, &b, &c]), QUICK_START, dir.path()).unwrap();
    let mut mirror_maker = Process::spawn(&command, &dir.path().join("log")).unwrap();
    let flows = [
        (&orders_a, &copy_on_b, offsets_topic(&a, &b)),
        (&orders_b, &copy_on_a, offsets_topic(&b, &a)),
        (&events_a, &events_c, offsets.clone()),
    ];
    orders_a.append(1000);
    orders_b.append(1000);
    for (_, _, offsets) in &flows {
        await_true(&format!("an offset in {offsets}"), || {
            mirror_maker.ensure_running().unwrap();
            offsets.exists() && offsets.size() > 0
        });
    }
    for (pipeline, options) in modes {
        let outcome = pipeline.command("adopt mm2", options);
        assert_eq!(outcome.code, Some(1));
        outcome.assert_says(&["still running"]);
    }

    let traffic = flows.each_ref().map(|(source, ..)| Traffic::on(source));
    await_true("copies beyond the stored offsets", || {
        mirror_maker.thaw().unwrap();
        flows.iter().for_each(|(_, copy, _)| copy.await_at_least(copy.size() + 1));
        mirror_maker.freeze().unwrap();
        flows.iter().all(|(source, copy, offsets)| copy.size() > stored_count(source, offsets))
    });
    drop(mirror_maker);
    traffic.into_iter().for_each(Traffic::stop);
    flows.iter().for_each(|(source, ..)| drop(source.append(100)));
    events_c.append(10);
    events_a.group("slow").commit(&[7 + 500]);
    events_c.group("moved").commit(&[1500]);
    copy_on_b.group("moved").commit(&[200, 300]);

    await_true("its sessions to end", || {
        sleep(Duration::from_secs(1));
        modes.iter().all(|(pipeline, options)| pipeline.command("adopt mm2", options).code == Some(0))
    });
    let unstored = |flow: usize| (flows[flow].1.size() - stored_count(flows[flow].0, &flows[flow].2)) as u64;
    let (first, second) = (adopt(&prefixed, &[]), adopt(&identical, &[]));
    assert_eq!(total(&first, "beyond_stored"), unstored(0) + unstored(1));
    assert_eq!(total(&second, "beyond_stored"), unstored(2) - 10);

    let _workers = [prefixed.run(), identical.run()];
    prefixed.await_settled(&[&orders_a, &copy_on_b]);
    prefixed.await_settled(&[&orders_b, &copy_on_a]);
    identical.await_settled(&[&events_a, &events_c]);

    // These stand among MirrorMaker's copies. Each goes on from the record that it has reached.
    events_c.group("slow").await_offsets(&[500]);
    events_a.group("moved").await_offsets(&[7 + 1500]);
    orders_a.group("moved").await_offsets(&[200, 300]);
    assert_eq!(events_c.group("slow").read(1), events[500..501]);

    for pipeline in [&prefixed, &identical] {
        assert_eq!(pipeline.command("audit", &[]).code, Some(0));
        assert_eq!(adopt(pipeline, &[])["partitions"], json!([]));
    }
}

fn properties(sites: [&Site; 3]) -> String {
    let [a, b, c] = sites.map(Site::name);
    let (orders, events) = (scoped("orders"), scoped("events"));
    let workers = sites.map(|site| {
        let settings = [
            &format!("bootstrap.servers = {}", site.bootstrap()),
            "offset.flush.interval.ms = 2000",
            "offset.storage.partitions = 2",
            "status.storage.partitions = 1",
            "plugin.discovery = service_load",
        ];
        settings.map(|setting| format!("{}.{setting}\n", site.name())).concat()
    });
    let factors =
        ["", "offset-syncs.topic.", "checkpoints.topic.", "offset.storage.", "config.storage.", "status.storage."]
            .map(|of| format!("{of}replication.factor = 1\n"));
    format!(
        "clusters = {a}, {b}, {c}\n\
         {a}->{b}.enabled = true\n\
         {a}->{b}.topics = {orders}\n\
         {b}->{a}.enabled = true\n\
         {b}->{a}.topics = {orders}\n\
         {a}->{c}.enabled = true\n\
         {a}->{c}.topics = {events}\n\
         {a}->{c}.replication.policy.class = org.apache.kafka.connect.mirror.IdentityReplicationPolicy\n\
         emit.heartbeats.enabled = false\n\
         emit.checkpoints.enabled = false\n\
         sync.topic.acls.enabled = false\n\
         {}{}",
        workers.concat(),
        factors.concat()
    )
}

/// How many of a topic's records MirrorMaker has recorded as copied.
fn stored_count(source: &Topic, offsets: &Topic) -> usize {
    let (mut counts, spans) = (HashMap::new(), source.spans());
    for record in offsets.read() {
        let [key, value] =
            [record.key, record.value].map(|text| serde_json::from_slice::<Value>(&text.unwrap()).unwrap());
        if key[1]["topic"] == source.name() {
            let partition = key[1]["partition"].as_u64().unwrap() as usize;
            counts.insert(partition, value["offset"].as_i64().unwrap() + 1 - spans[partition].start);
        }
    }
    counts.values().sum::<i64>() as usize
}
