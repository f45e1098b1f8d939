//! The other side can lack records that a group has yet to read, and no offset can make up for that.

use crate::support::*;

#[test]
fn when_they_have_expired_there() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let _worker = pipeline.run();
    b.await_records(&a.append(100));
    b.append(100);
    pipeline.await_settled(&[&a, &b]);
    let group = a.group("billing");
    group.commit(&[10]);
    a.delete_below(30);
    b.delete_below(150);
    let switch =
        |limit, code| pipeline.report("switch", &["--groups", group.name(), "--to", "dc2", "--max-skip", limit], code);

    await_eq("status to warn", || pipeline.group_status(&group)["state"].take(), "would_skip");
    assert_eq!(switch("119", 1)["has_moved"], false);
    assert_eq!(switch("120", 0)["skip"], 120);
    assert_eq!(b.group("billing").offsets(), [Some(150)]);
}

#[test]
fn when_copying_began_after_them() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    source.append(100);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("start", "latest").with_groups();
    let _worker = pipeline.run();
    target.await_records(&source.append(10));
    let group = source.group("billing");
    let switch = || pipeline.command("switch", &["--groups", group.name(), "--to", "dc2"]);

    group.commit(&[60]);
    switch().assert_says(&["would skip 40 records", "nothing was changed"]);
    group.commit(&[100]);
    switch().assert_says(&["skip 0, replay 0 records", "move DNS"]);
}
