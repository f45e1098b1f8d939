//! A producer's epochs end at 32767, and its sequence numbers at 2^31 - 1. The tests plant what an earlier worker
//! would have written just before each end.

use crate::support::*;

#[test]
fn at_the_last_epoch_under_a_new_id_that_is_not_copied_back() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let link = copy_some(&pipeline, &a, &b);
    let planted = plain("planted", 0..3);
    a.write(&planted);
    b.plant(Stamp { epoch: i16::MAX - 2, sequence: 0, ..link }, &planted);

    for _ in 0..3 {
        copy_some(&pipeline, &a, &b);
    }

    let stamps = b.batches().into_iter().map(|batch| batch.stamp);
    let mut writers: Vec<_> = stamps.map(|stamp| (stamp.producer_id == link.producer_id, stamp.epoch)).collect();
    writers.dedup();
    assert_eq!(writers, [(true, 0), (true, 32765), (true, 32766), (true, 32767), (false, 0), (false, 1)]);
}

#[test]
fn at_the_last_sequence_number() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "shows-the-id", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let link = copy_some(&pipeline, &a, &b);

    // A broker accepts any first number from a producer that is new to the partition.
    for (name, last) in [("nearly", i32::MAX - 4), ("exactly", i32::MAX)] {
        let [a, b] = Topic::on([&dc1, &dc2], name, 1);
        let planted = plain("planted", 0..5);
        a.write(&planted);
        b.plant(Stamp { sequence: last - 4, ..link }, &planted);

        copy_some(&pipeline, &a, &b);
    }
}

/// Runs a worker until both sides hold all records once, with 10 new ones. Returns the stamp of the last copy.
fn copy_some(pipeline: &Pipeline, a: &Topic, b: &Topic) -> Stamp {
    let worker = pipeline.run();
    a.append(10);
    pipeline.await_settled(&[a, b]);
    worker.stop();
    b.last_stamps()[0]
}
