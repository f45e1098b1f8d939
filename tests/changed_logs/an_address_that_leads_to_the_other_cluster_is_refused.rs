//! Names resolve to the wrong site after a careless failover. The cluster id shows it before anything is written.

use crate::support::*;

#[test]
fn by_a_running_worker() {
    let [dc1] = Site::shared();
    let [mut dc2] = Site::private(["dc2"]);
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    // So that dc1 has a state topic too, as it has when both directions run.
    Pipeline::one_way(&dc2, &dc1).run().stop();
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    target.await_records(&source.append(10));

    dc2.brokers().kill(1).unwrap();
    let detour = Detour::new(&dc2, &dc1);
    source.append(10);

    worker.await_line(&["dc2", dc2.bootstrap(), "cluster id"]);
    throughout(A_WHILE, || assert_eq!(source.size(), 20));
    drop(detour);
    dc2.brokers().restart(1).unwrap();
    pipeline.await_drained(&[&source]);
    // `read` takes a new client. The test's old one has followed the detour.
    assert_eq!([source.read(), target.read()], [source.written(), source.written()]);
    let leases =
        dc1.topic_named("__twinlog_state").group_named(&format!("twinlog.{}.dc1_to_dc2_read", pipeline.name()));
    assert_eq!(leases.offsets().into_iter().flatten().count(), 0, "the worker has joined a group on the wrong cluster");
}

#[test]
fn at_the_start_when_both_names_lead_to_one_cluster() {
    assert_refused(|pipeline, dc1, _| pipeline.pointing("dc2", dc1));
}

#[test]
fn at_the_start_when_the_names_have_changed_places() {
    assert_refused(|pipeline, dc1, dc2| pipeline.pointing("dc1", dc2).pointing("dc2", dc1));
}

fn assert_refused(misdirect: fn(Pipeline, &Site, &Site) -> Pipeline) {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("start", "earliest");
    let worker = pipeline.run();
    target.await_records(&source.append(10));
    worker.stop();
    source.append(5);
    target.append(7);

    let worker = misdirect(pipeline, &dc1, &dc2).spawn();

    throughout(A_WHILE, || assert_eq!([source.size(), target.size()], [15, 17]));
    worker.await_line(&["cluster id", "address"]);
}
