//! Its own records survive only as copies, which no link would bring back.

use serde_json::json;

use crate::support::*;

#[test]
fn in_a_topic_that_was_created_again() {
    let [dc1, dc2] = Site::shared();
    let ([old, b], [kept, kept_copy]) = (Topic::on([&dc1, &dc2], "orders", 1), Topic::on([&dc1, &dc2], "kept", 1));
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let worker = pipeline.run();
    b.await_records(&old.append(100));
    b.append(50);
    kept.append(10);
    old.group("billing").commit(&[40]);
    b.group("billing").await_offsets(&[40]);
    pipeline.await_settled(&[&old, &b]);

    // Applications go on writing, and their records are copied before anyone acts.
    let new = old.recreate();
    new.append(7);
    b.await_writes_of(&[&old, &b, &new]);
    worker.await_held(&b, 0, "`twinlog rebuild` refills it");
    let rebuild =
        |options: &[&str]| pipeline.report("rebuild", &[&["--cluster", "dc1", "--from", "dc2"], options].concat(), 0);
    assert_eq!(rebuild(&["--dry-run"])["topics"], json!([b.name()]));
    assert_eq!(new.size(), 7);
    let report = rebuild(&[]);

    assert_eq!((&report["intact"], &report["groups"]), (&json!(1), &json!(1)));
    pipeline.await_drained(&[&new, &b]);
    assert_eq!(new.read(), [new.written(), old.written(), b.written()].concat());
    assert_eq!(rebuild(&[])["topics"], json!([]));
    b.group("billing").read(117);
    new.group("billing").await_offsets(&[157]);
    new.group("audit").commit(&[57]);
    b.group("audit").await_offsets(&[50]);
    throughout(A_WHILE, || assert_eq!([&new, &b, &kept, &kept_copy].map(Topic::size), [157, 157, 10, 10]));
}

#[test]
fn with_settings_and_groups_under_a_new_cluster_id() {
    let [dc1, dc2, replacement] = Site::shared();
    let old = dc1.topic("orders").create(2, &[("retention.ms", "999999999")]);
    let (b, new) = (dc2.topic("orders"), replacement.topic("orders"));
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let worker = pipeline.run();
    b.await_partitions(2);
    b.await_records(&old.append(100));
    old.group("billing").commit(&[20, 30]);
    b.group("billing").await_offsets(&[20, 30]);
    worker.stop();
    pipeline.clone().without("dc1").report("failover", &["--lost", "dc1", "--to", "dc2", "--yes"], 0);
    b.append(40);
    let pipeline = pipeline.pointing("dc1", &replacement);
    pipeline.command("rejoin", &["--cluster", "dc1"]).assert_says(&["twinlog rebuild"]);

    let rebuilt = pipeline.command("rebuild", &["--cluster", "dc1", "--from", "dc2"]);

    rebuilt.assert_says(&["1 topic to refill with up to 140 records", "(created)", "Restart the workers"]);
    new.append(6);
    let _worker = pipeline.run();
    [&new, &b].iter().for_each(|topic| await_eq("all records", || topic.size(), 146));
    assert_eq!(new.setting("retention.ms"), "999999999");
    let mut read = b.read();
    read.retain(|record| {
        old.written()[..40].contains(record) || record.partition == 1 && old.written()[..60].contains(record)
    });
    new.group("billing").await_offsets(&new.first_unread(&read));
    pipeline.await_drained(&[&b]);
    let (refilled, all) = (new.read(), b.read());
    assert!(all.iter().all(|record| refilled.contains(record)));
    throughout(A_WHILE, || assert_eq!([new.size(), b.size()], [146; 2]));
}

#[test]
fn after_it_has_lost_everything_but_its_id() {
    let ([dc1], [_, dc2]) = (Site::private(["dc1"]), Site::shared());
    let [old, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let worker = pipeline.run();
    b.await_records(&old.append(100));
    old.group("billing").commit(&[40]);
    b.group("billing").await_offsets(&[40]);
    worker.stop();
    pipeline.report("failover", &["--lost", "dc1", "--to", "dc2", "--yes", "--force"], 0);
    b.append(50);
    old.delete();
    dc1.topic_named("__twinlog_state").delete();
    // As after a week with nothing to copy.
    pipeline.progress(&b, &old).delete();
    let new = dc1.topic("orders").create(1, &[]);
    let worker = pipeline.spawn();
    worker.await_held(&b, 0, "only the copies on dc2 are left");

    assert_eq!(pipeline.report("rebuild", &["--cluster", "dc1", "--from", "dc2"], 0)["needs_rejoin"], false);

    new.await_records(&b.read());
    new.group("billing").await_offsets(&[40]);
    new.append(5);
    b.await_records(&new.read());
}

#[test]
fn in_a_mesh_of_three_where_no_group_skips_them() {
    let [dc1, dc2, dc3] = Site::shared();
    let [old, b, c] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3]).with_groups();
    let _worker = pipeline.run();
    for topic in [&old, &b, &c] {
        topic.append(20);
        pipeline.await_settled(&[&old, &b, &c]);
    }
    let new = old.recreate();

    pipeline.report("rebuild", &["--cluster", "dc1", "--from", "dc2", "--topics", old.name()], 0);

    new.await_writes_of(&[&old, &b, &c]);
    new.append(5);
    let all = [(&new, "dc1"), (&b, "dc2"), (&c, "dc3")];
    all.iter().for_each(|(topic, _)| await_eq("all records", || topic.size(), 65));
    pipeline.await_drained(&[&new, &b, &c]);
    for ((here, from), (there, to)) in
        all.iter().flat_map(|&from| all.map(|to| (from, to))).filter(|(from, to)| from.1 != to.1)
    {
        for offset in [5, 45, 65] {
            let arguments = [&*format!("{}/0", b.name()), &offset.to_string(), "--from", from, "--to", to];
            let translated = || pipeline.report("translate", &arguments, 0)["translated"].as_i64().unwrap();
            let first_unread = there.first_unread(&here.read()[..offset])[0];
            assert!(translated() <= first_unread, "{offset} from {from} to {to}");
            if offset == 65 {
                await_eq("a group at the end to stay there", translated, 65);
            }
        }
    }
}

#[test]
fn as_the_target_of_one_direction_where_groups_follow_the_new_offsets() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2).with_groups();
    let worker = pipeline.run();
    let records = source.append(1000);
    target.await_records(&records);
    worker.stop();
    source.delete_below(100);
    let target = target.recreate();
    target.begin_at(7);
    let worker = pipeline.spawn();
    worker.await_held(&source, 0, "re-created");

    pipeline.command("resume", &[source.name()]).assert_says(&["twinlog rebuild --cluster dc2 --from dc1"]);
    pipeline.report("rebuild", &["--cluster", "dc2", "--from", "dc1"], 0);

    target.await_records(&records[100..]);
    source.group("billing").commit(&[600]);
    target.group("billing").await_offsets(&[507]);
    pipeline.resume(&source, &[]).assert_says(&["not held"]);
    throughout(A_WHILE, || assert_eq!(target.size(), 900));
}

#[test]
fn unless_the_new_topic_could_not_keep_them() {
    let [dc1, dc2] = Site::shared();
    let [old, b] = [&dc1, &dc2].map(|site| site.topic("orders").create(2, &[("retention.ms", "-1")]));
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let worker = pipeline.run();
    b.await_records(&old.append(10));
    worker.stop();
    old.delete();
    let rebuild = || pipeline.command("rebuild", &["--cluster", "dc1", "--from", "dc2"]);

    let new = dc1.topic("orders").create(1, &[]);
    rebuild().assert_says(&["has only 1 of 2 partitions", "nothing was changed"]);
    new.grow_to(2);
    rebuild().assert_says(&["has retention.ms=604800000 and not -1", "nothing was changed"]);
}
