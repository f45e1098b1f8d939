//! The logs interleave their origins differently, so the standby's offset can lie before records already read.

use crate::support::*;

/// Leaves `a1 a2 b1` in `a` and `b1 a1 a2` in `b`.
fn cross(a: &Topic, b: &Topic, pipeline: Pipeline) -> Worker {
    let (from_a, from_b) = (a.append(2), b.append(1));
    let worker = pipeline.with_groups().set("start", "earliest").run();
    a.await_records(&[&from_a[..], &from_b].concat());
    b.await_records(&[from_b, from_a].concat());
    worker
}

#[test]
fn with_two_sites() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    let _worker = cross(&a, &b, Pipeline::between(&[&dc1, &dc2]));

    active.read(2);
    standby.await_offsets(&[0]);
    throughout(A_WHILE, || assert_eq!(standby.offsets(), [Some(0)]));

    active.read(1);
    standby.await_offsets(&[3]);
}

#[test]
fn with_three_sites_of_which_one_is_quiet() {
    let [dc1, dc2, dc3] = Site::shared();
    let [a, b, quiet] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let _worker = cross(&a, &b, Pipeline::between(&[&dc1, &dc2, &dc3]));
    quiet.await_writes_of(&[&a, &b]);

    let read = a.group("billing").read(2);
    b.group("billing").await_offsets(&[0]);
    quiet.group("billing").await_offsets(&quiet.first_unread(&read));

    a.group("billing").read(1);
    b.group("billing").await_offsets(&[3]);
    quiet.group("billing").await_offsets(&[3]);
}

#[test]
fn and_the_replay_is_reported() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let worker = cross(&a, &b, Pipeline::between(&[&dc1, &dc2]));

    a.group("billing").read(2);

    worker.await_line(&["replay", a.group("billing").name()]);
}

#[test]
fn from_every_position_of_a_mixed_log() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups().set("start", "earliest");
    // What is written while no worker runs lands in a different order on each side.
    for (on_a, on_b) in [(2, 1), (1, 3), (2, 2)] {
        a.append(on_a);
        b.append(on_b);
        let worker = pipeline.run();
        await_mirrored(&[&a, &b]);
        worker.stop();
    }
    let _worker = pipeline.run();

    let log = a.read();
    let group = |topic: &Topic, position| topic.group(&format!("at-{position}"));
    for position in 0..=log.len() {
        group(&a, position).commit(&[position as i64]);
    }
    for position in 0..=log.len() {
        group(&b, position).await_offsets(&b.first_unread(&log[..position]));
    }
}

#[test]
fn after_the_link_that_brought_it_is_removed() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    cross(&a, &b, Pipeline::between(&[&dc1, &dc2]).named("sites")).stop();

    let _worker = Pipeline::one_way(&dc1, &dc2).named("sites").with_groups().run();
    active.read(2);
    standby.await_offsets(&[0]);

    // What the removed link will never bring does not pin the group.
    b.append(1);
    a.append(1);
    active.read(2);
    standby.await_offsets(&[5]);
}

#[test]
fn after_the_site_that_wrote_it_is_removed() {
    let [dc1, dc2, dc3] = Site::shared();
    let [a, b, c] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let mesh = |sites: &[&Site]| Pipeline::between(sites).with_groups().set("start", "earliest");
    let (from_a, from_c) = (a.append(1), c.append(1));
    let third = mesh(&[&dc1, &dc2, &dc3]).spawn_with(&["--from", "dc3"]);
    a.await_records(&[&from_a[..], &from_c].concat());
    b.await_records(&from_c);
    third.stop();

    let _worker = mesh(&[&dc1, &dc2]).run();
    b.await_records(&[from_c, from_a].concat());
    a.group("billing").read(1);

    b.group("billing").await_offsets(&[0]);
    throughout(A_WHILE, || assert_eq!(b.group("billing").offsets(), [Some(0)]));
}
