//! A copy from a cluster outside the pipeline must neither vanish nor be passed on unasked.

use crate::support::*;

#[test]
fn and_are_carried_on_when_asked_for() {
    let [dc1, dc2, dc3] = Site::shared();
    let [outside, source, target] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let migration = Pipeline::one_way(&dc1, &dc2).run();
    source.await_records(&outside.append(50));
    migration.stop();
    source.append(50);

    let pipeline = Pipeline::one_way(&dc2, &dc3);
    let worker = pipeline.spawn();
    worker.await_held(&source, 0, "foreign_copies");
    throughout(A_WHILE, || assert_eq!(target.size(), 0));
    worker.stop();

    let _worker = pipeline.set("foreign_copies", "copy").run();
    target.await_records(&[outside.written(), source.written()].concat());
}
