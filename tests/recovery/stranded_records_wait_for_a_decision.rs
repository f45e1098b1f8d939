//! They may be hours old when their site comes back, and the survivor's applications may have made up for them.

use serde_json::json;

use crate::support::*;

struct Outage {
    pipeline: Pipeline,
    a: Topic,
    b: Topic,
    /// What dc2 holds, and what only dc1 does.
    survived: Vec<Record>,
    stranded: Vec<Record>,
    worker: Worker,
}

/// dc1 fails with its worker, which has just copied some records and has not saved that. Then it comes back.
fn outage(dc1: &Site, dc2: &Site) -> Outage {
    let [a, b] = Topic::on([dc1, dc2], "orders", 1);
    let pipeline = Pipeline::between(&[dc1, dc2]).with_groups().with_static_worker();
    let worker = pipeline.run();
    let mut survived = a.append(100);
    a.group("billing").commit(&[60]);
    b.group("billing").await_offsets(&[60]);
    pipeline.await_drained(&[&a, &b]);
    worker.kill();
    let (unsaved, last) = (plain("unsaved", 0..5), b.batches().pop().unwrap());
    a.write(&unsaved);
    b.plant(Stamp { sequence: last.stamp.sequence + last.offsets.count() as i32, ..last.stamp }, &unsaved);
    let stranded = a.append(30);

    pipeline.clone().without("dc1").report("failover", &["--lost", "dc1", "--to", "dc2", "--yes"], 0);
    survived.extend(unsaved.into_iter().chain(b.append(20)));
    let worker = pipeline.spawn();
    worker.await_line(&["dc1 was declared lost"]);
    a.await_writes_of(&[&a, &b]);
    Outage { pipeline, a, b, survived, stranded, worker }
}

#[test]
fn and_are_then_copied() {
    let [dc1, dc2] = Site::shared();
    let Outage { pipeline, a, b, survived, worker: _worker, .. } = outage(&dc1, &dc2);

    let shown = pipeline.report("rejoin", &["--cluster", "dc1"], 1);
    let stretch = &shown["stranded"][0];
    assert_eq!((&stretch["records"], &stretch["offsets"]), (&json!(30), &json!({ "start": 105, "end": 135 })));
    assert!(!shown.to_string().contains("of dc1"));
    pipeline.command("rejoin", &["--cluster", "dc1", "--show-data"]).assert_says(&["record 105 of dc1"]);
    pipeline.report("rejoin", &["--cluster", "dc1", "--copy", "--dry-run"], 0);
    pipeline.command("status", &[]).assert_says(&["dc1 was declared lost", "lag 35 records"]);
    pipeline
        .command("switch", &["--groups", &scoped(".*"), "--to", "dc1"])
        .assert_says(&["run `twinlog rejoin` first"]);

    let zombie = a.group("billing").join();
    zombie.read(1);
    pipeline.command("rejoin", &["--cluster", "dc1", "--copy"]).assert_says(&["must be stopped first"]);
    throughout(A_WHILE, || assert_eq!((b.size(), b.group("billing").offsets()), (survived.len(), vec![Some(60)])));
    drop(zombie);

    assert_eq!(pipeline.report("rejoin", &["--cluster", "dc1", "--copy"], 0)["action"], "copy");
    pipeline.await_settled(&[&a, &b]);
    assert_eq!(pipeline.report("rejoin", &["--cluster", "dc1", "--copy"], 0)["action"], "none");
    b.group("billing").read(95);
    assert_eq!(pipeline.report("switch", &["--groups", &scoped(".*"), "--to", "dc1"], 0)["replay"], 0);
    assert_eq!(a.group("billing").offsets(), [Some(155)]);
}

#[test]
fn or_diverted_to_a_side_topic() {
    let [dc1, dc2] = Site::shared();
    let Outage { pipeline, a, b, mut survived, stranded, worker } = outage(&dc1, &dc2);

    assert_eq!(pipeline.report("rejoin", &["--cluster", "dc1", "--divert"], 0)["stranded"][0]["records"], 30);
    survived.extend(a.append(10));

    b.await_records(&survived);
    pipeline.await_drained(&[&a, &b]);
    worker.assert_never_said("duplicate");
    let mut diverted = dc2.set_aside("twinlog.stranded", &a);
    assert!(diverted[0].headers.contains(&("twinlog.offset".into(), Some("105".into()))));
    diverted.iter_mut().for_each(|record| record.headers.retain(|(key, _)| !key.starts_with("twinlog.")));
    assert_eq!(diverted, stranded);
}

#[test]
fn and_cannot_hide_behind_an_open_transaction() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    target.await_records(&source.append(10));
    worker.stop();
    let open = source.transaction(&plain("open", 0..3));
    source.append(5);
    pipeline.clone().without("dc1").report("failover", &["--lost", "dc1", "--to", "dc2", "--yes"], 0);

    pipeline
        .command("rejoin", &["--cluster", "dc1"])
        .assert_says(&["open transaction at offset 10", "nothing was changed"]);

    open.abort();
    await_true("the records to show", || pipeline.command("rejoin", &["--cluster", "dc1"]).says("5 stranded records"));
}
