//! In a mesh, a record goes straight from its origin to each other site, and is not passed on.

use crate::support::*;

#[test]
fn with_writes_on_all_three() {
    let [dc1, dc2, dc3] = Site::shared();
    let [a, b, c] = Topic::on([&dc1, &dc2, &dc3], "orders", 3);
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3]).set("start", "earliest");
    let _worker = pipeline.run();

    for topic in [&a, &b, &c, &a, &b, &c] {
        topic.append(50);
    }

    pipeline.await_settled(&[&a, &b, &c]);
}
