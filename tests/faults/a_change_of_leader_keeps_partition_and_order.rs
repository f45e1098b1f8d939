//! Records stay in the partition that the application chose, and in order, while the target's leaders move.

use twinlog_rig::Options;

use crate::support::*;

#[test]
fn when_the_three_brokers_of_the_target_are_rolled() {
    let [dc1] = Site::shared();
    let options = Options { brokers: 3, ..Options::default() }.set("default.replication.factor", 3);
    let [mut dc2] = Site::private_with(["dc2"], options);
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 12);
    // While one broker is down, one of these partitions has no leader at all.
    let fragile_source = dc1.topic("fragile").create(3, &[]);
    let fragile_target = dc2.topic("fragile").create_on(&[&[1], &[2], &[3]]);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let _worker = pipeline.run();
    source.write(&hand_placed("before"));
    target.await_writes_of(&[&source]);

    let traffic = Traffic::on(&source);
    for broker in 1..=3 {
        dc2.brokers().stop(broker).unwrap();
        source.write(&hand_placed(&format!("without {broker}")));
        fragile_source.append(30);
        await_true("new leaders", || !target.leaders().contains(&broker));
        target.await_at_least(source.written().len());
        dc2.brokers().restart(broker).unwrap();
        await_eq("every replica to catch up", || target.in_sync_counts(), [3; 12]);
        await_eq("the state to be safe", || dc2.topic_named("__twinlog_state").in_sync_counts(), [3; 64]);
    }
    source.write(&hand_placed("after"));
    traffic.stop();

    pipeline.await_drained(&[&source, &fragile_source]);
    target.await_writes_of(&[&source]);
    fragile_target.await_writes_of(&[&fragile_source]);
}

/// Records with no key, placed as no partitioner would.
fn hand_placed(label: &str) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(12);
    let record = |n| Record { partition: random.i32(0..12), key: None, ..Record::new("", format!("{label} {n}")) };
    (0..600).map(record).collect()
}
