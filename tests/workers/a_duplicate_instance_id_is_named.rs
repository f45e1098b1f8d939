//! Two workers with one `instance_id` push each other out of the group. The log says why, and no record suffers.

use crate::support::*;

#[test]
fn and_costs_no_record() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 2);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set_worker("instance_id", "rack-7");
    let first = pipeline.run();
    target.await_records(&source.append(100));

    let second = pipeline.spawn();

    first.await_line(&["another worker", "instance id rack-7", "give each worker its own"]);
    drop((first, second));
    let _worker = pipeline.run();
    source.append(100);
    pipeline.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
}
