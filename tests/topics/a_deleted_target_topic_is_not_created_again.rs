//! Someone deleted it on purpose, or it needs refilling from the start. Either way a person must decide.

use crate::support::*;

#[test]
fn by_the_running_worker_or_the_next() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("orders").create(1, &[]);
    let target = dc2.topic("orders");
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let assert_held = |worker: Worker, witness: &str| {
        source.append(10);
        worker.await_held(&source, 0, "deleted");
        // Once a newer topic has been created, the deleted one has had its turn.
        dc2.topic(witness).await_records(&dc1.topic(witness).create(1, &[]).append(1));
        throughout(A_WHILE, || assert!(!target.exists()));
        worker.stop();
    };
    let worker = pipeline.run();
    target.await_records(&source.append(10));
    pipeline.await_drained(&[&source]);

    target.delete();

    assert_held(worker, "first-witness");
    assert_held(pipeline.spawn(), "second-witness");
}
