//! What translation needs is in Kafka, not in the worker that did the copying.

use crate::support::*;

#[test]
fn when_another_worker_takes_over() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups().set_worker("session_timeout", "6s");
    let worker = pipeline.clone().set_worker("instance_id", "here").run();
    let records = a.append(20_000);
    b.await_records(&records);
    active.read(5000);
    standby.await_offsets(&[5000]);

    worker.kill();
    let _worker = pipeline.set_worker("instance_id", "elsewhere").run();
    active.read(1000);

    standby.await_offsets(&[6000]);
    assert_eq!(standby.read(10), records[6000..6010]);
}
