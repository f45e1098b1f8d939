//! After `kill -9` the checkpoint is behind the target's log. The next worker must find out how far.

use crate::support::*;

#[test]
fn time_after_time_with_writes_on_both_sides() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 4);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).set("start", "earliest").with_static_worker();
    let traffic = [&a, &b].map(Traffic::on);

    // How many new records each worker lives to copy. With 0 it dies while taking over.
    for records in [1000, 0, 50, 5000, 0, 300, 2000] {
        let worker = pipeline.run();
        if records > 0 {
            let copies_in_b = || b.size().saturating_sub(b.written().len());
            let goal = a.written().len() + records;
            await_true("more copies", || copies_in_b() >= goal);
        }
        worker.kill();
    }

    let _worker = pipeline.run();
    traffic.into_iter().for_each(Traffic::stop);
    pipeline.await_settled(&[&a, &b]);
}
