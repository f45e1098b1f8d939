//! With records on both sides and no saved state, another mirror may have been at work: copying could double them.

use crate::support::*;

#[test]
fn while_other_topics_flow() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [filled, empty] = Topic::on([&dc1, &dc2], "one-sided", 1);
    for topic in [&a, &b, &filled] {
        topic.append(20);
    }
    let pipeline = Pipeline::between(&[&dc1, &dc2]);

    // The second run shows that the first saved nothing that would pass for a decision.
    for _ in 0..2 {
        let worker = pipeline.spawn();
        worker.await_held(&a, 0, "start");
        empty.await_writes_of(&[&filled]);
        throughout(A_WHILE, || assert_eq!([a.size(), b.size()], [20, 20]));
        worker.stop();
    }

    let pipeline = pipeline.set("start", "earliest");
    let _worker = pipeline.run();
    pipeline.await_settled(&[&a, &b]);
}
