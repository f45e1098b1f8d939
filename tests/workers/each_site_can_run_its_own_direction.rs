//! `run --from` runs the links that read one cluster, so that one file serves a worker at each site.

use crate::support::*;

#[test]
fn and_the_two_together_mirror_records_and_groups() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let only_on_dc2 = dc2.topic("refunds").create(1, &[]).append(5);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups().set("start", "earliest");
    a.append(30);
    b.append(20);

    let first = pipeline.spawn_with(&["--from", "dc1"]);
    b.await_writes_of(&[&a, &b]);
    throughout(A_WHILE, || assert_eq!((a.size(), dc1.topic("refunds").exists()), (30, false)));

    let second = pipeline.spawn_with(&["--from", "dc2"]);
    pipeline.await_settled(&[&a, &b]);
    dc1.topic("refunds").await_records(&only_on_dc2);
    // Each log has its own records first, so a group that has read 10 of the other site's has not read them all.
    a.group("billing").commit(&[40]);
    b.group("billing").await_offsets(&[10]);
    b.group("shipping").commit(&[45]);
    a.group("shipping").await_offsets(&[25]);
    first.assert_never_said("partitions of dc2");
    second.assert_never_said("partitions of dc1");
}

#[test]
fn and_an_unknown_cluster_gets_the_nearest_name() {
    let [dc1, dc2] = Site::shared();
    Pipeline::between(&[&dc1, &dc2]).command("run", &["--from", "dcc2"]).assert_suggests("dc2");
}
