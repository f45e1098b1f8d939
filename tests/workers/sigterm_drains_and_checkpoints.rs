//! After SIGTERM the saved progress accounts for every record that reached the target, and the exit code is 0.

use crate::support::*;

#[test]
fn in_the_middle_of_a_stream() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 4);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let traffic = Traffic::on(&source);

    for _ in 0..3 {
        let worker = pipeline.run();
        target.await_at_least(source.size() + 500);
        worker.stop();

        // Both logs began empty, so their offsets agree.
        let copied: Vec<_> = target.ends().into_iter().map(Some).collect();
        assert_eq!(pipeline.progress(&source, &target).offsets(), copied);
    }

    traffic.stop();
    let _worker = pipeline.run();
    pipeline.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
}
