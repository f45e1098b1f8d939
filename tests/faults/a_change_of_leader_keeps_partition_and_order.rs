//! Records stay in the partition that the application chose, and in order, while the target's leaders move.

use twinlog_rig::Options;

use crate::support::*;

#[test]
fn when_a_broker_of_the_target_is_bounced() {
    let [dc1] = Site::shared();
    let options = Options { brokers: 3, ..Options::default() }.set("default.replication.factor", 3);
    let [mut dc2] = Site::private_with(["dc2"], options);
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 12);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let _worker = pipeline.run();
    source.write(&hand_placed("before"));
    target.await_writes_of(&[&source]);

    let traffic = Traffic::on(&source);
    let leader = target.leaders()[0];
    dc2.brokers().stop(leader).unwrap();
    source.write(&hand_placed("during"));
    await_true("new leaders", || !target.leaders().contains(&leader));
    target.await_at_least(source.written().len());
    dc2.brokers().restart(leader).unwrap();
    source.write(&hand_placed("after"));
    traffic.stop();

    pipeline.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
}

/// Records with no key, placed as no partitioner would.
fn hand_placed(label: &str) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(12);
    let record = |n| Record { partition: random.i32(0..12), key: None, ..Record::new("", format!("{label} {n}")) };
    (0..600).map(record).collect()
}
