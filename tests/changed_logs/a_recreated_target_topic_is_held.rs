//! Its copies are gone, and so is the meaning of every offset that was recorded for them.

use crate::support::*;

#[test]
fn and_no_group_is_placed_in_it_by_the_old_offsets() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2).with_groups();
    let worker = pipeline.run();
    target.await_records(&source.append(1000));
    source.group("billing").commit(&[400]);
    target.group("billing").await_offsets(&[400]);

    let target = target.recreate();
    let own = target.append(1500);
    source.append(10);
    source.group("billing").commit(&[600]);

    let assert_held = |worker: Worker| {
        worker.await_held(&source, 0, "re-created on dc2");
        // The group has read none of these records.
        let standby = target.group("billing");
        standby.await_offsets(&[0]);
        throughout(A_WHILE, || assert_eq!((target.size(), standby.offsets()), (own.len(), vec![Some(0)])));
        worker.stop();
    };
    assert_held(worker);
    assert_held(pipeline.spawn());
}
