//! A record that the target refuses is kept, and so is its place in the order.

use crate::support::*;

#[test]
fn when_the_right_to_write_is_withdrawn_and_given_back() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let worker = Pipeline::one_way(&dc1, &dc2).run();
    let first = source.append(1);
    target.await_records(&first);

    dc2.deny(&target, "Write");
    source.append(1);
    worker.await_held(&source, 0, "not authorized");
    target.await_records(&first);

    dc2.allow(&target);
    source.append(1);
    worker.await_resumed(&source, 0);
    target.await_writes_of(&[&source]);
}
