//! Members may still commit, and a group that is ahead of the copy would replay all that is uncopied.

use std::thread;

use crate::support::*;

#[test]
fn for_the_members_to_leave_and_the_copy_to_pass() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let worker = pipeline.run();
    a.append(100);
    let (group, standby) = (a.group("billing"), b.group("billing"));
    let member = group.join();
    member.read(100);
    standby.await_offsets(&[100]);
    let name = group.name().to_owned();
    let switch = |timeout| pipeline.command("switch", &["--groups", &name, "--to", "dc2", "--timeout", timeout]);

    let impatient = switch("1s");
    assert_eq!(impatient.code, Some(1));
    impatient.assert_says(&["timed out waiting for the members of", &name, "nothing was changed"]);

    worker.stop();
    a.append(50);
    member.read(50);
    drop(member);
    switch("1s").assert_says(&["timed out waiting for the copy to pass", "nothing was changed"]);
    assert_eq!(standby.offsets(), [Some(100)]);

    thread::scope(|scope| {
        let patient = scope.spawn(|| switch("50s"));
        let _worker = pipeline.run();
        patient.join().unwrap().assert_says(&["1 group: skip 0, replay 0 records", "move DNS"]);
    });
    assert_eq!(standby.offsets(), [Some(150)]);
}

#[test]
fn and_names_a_held_partition_at_once() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("orders").create(1, &[]);
    let target = dc2.topic("orders").create(1, &[("max.message.bytes", "1000")]);
    let pipeline = Pipeline::one_way(&dc1, &dc2).with_groups();
    let worker = pipeline.run();
    source.write(&[Record::new("big", noise(1, 5000))]);
    worker.await_held(&source, 0, "");
    source.group("billing").commit(&[1]);

    let outcome = pipeline.command("switch", &["--groups", &scoped(".*"), "--to", "dc2", "--timeout", "1h"]);

    assert_eq!(outcome.code, Some(1));
    outcome.assert_says(&[source.name(), "which is held", "nothing was changed"]);
    target.group("billing").await_offsets(&[0]);
}
