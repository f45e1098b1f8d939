//! The target gets the source's partitions, replicas and settings, but never stamps copies with its own time.

use twinlog_rig::Options;

use crate::support::*;

#[test]
fn with_its_partitions_and_settings() {
    let [dc1, dc2] = Site::shared();
    let settings = [("cleanup.policy", "compact"), ("retention.ms", "123456789"), ("max.message.bytes", "2000000")];
    let source = dc1.topic("accounts").create(5, &settings);
    let target = dc2.topic("accounts");
    source.write(&[Record { partition: 4, ..Record::new("key", "value") }]);

    let _worker = Pipeline::one_way(&dc1, &dc2).spawn();

    target.await_writes_of(&[&source]);
    assert_eq!(target.partitions(), 5);
    for (key, value) in settings {
        assert_eq!(target.setting(key), value, "{key}");
    }
}

#[test]
fn but_with_create_time() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("ticks").create(1, &[("message.timestamp.type", "LogAppendTime")]);
    let target = dc2.topic("ticks");
    source.append(10);

    let _worker = Pipeline::one_way(&dc1, &dc2).spawn();

    target.await_records(&source.read());
    assert_eq!(target.setting("message.timestamp.type"), "CreateTime");
}

#[test]
fn whatever_the_targets_defaults() {
    let [dc1] = Site::shared();
    let defaults = Options { brokers: 2, ..Options::default() }
        .set("default.replication.factor", 2)
        .set("num.partitions", 7)
        .set("log.message.timestamp.type", "LogAppendTime");
    let [dc2] = Site::private_with(["dc2"], defaults);
    let source = dc1.topic("orders").create(2, &[]);
    let target = dc2.topic("orders");
    source.append(10);

    let _worker = Pipeline::one_way(&dc1, &dc2).spawn();

    target.await_writes_of(&[&source]);
    assert_eq!(target.replica_counts(), [1, 1]);
}
