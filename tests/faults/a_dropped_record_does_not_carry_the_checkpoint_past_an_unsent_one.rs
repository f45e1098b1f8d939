//! A record that is filtered out is done with at once. The record before it may still be waiting for the target.

use crate::support::*;

#[test]
fn when_twinlog_is_killed_while_the_target_is_down() {
    let [dc1, dc2] = Site::shared();
    let [mut dc3] = Site::private(["dc3"]);
    let [source, third, target] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3]).set("start", "earliest").with_static_worker();
    let worker = pipeline.run();
    source.append(1);
    pipeline.await_settled(&[&source, &third, &target]);

    dc3.brokers().stop(1).unwrap();
    source.append(1);
    // Its copy follows the kept record in the source's log, and the link from there to the target drops it.
    third.append(1);
    source.await_records(&[source.written(), third.written()].concat());
    worker.await_line(&["cannot reach dc3"]);
    let progress = pipeline.progress(&source, &target);
    throughout(A_WHILE, || assert_eq!(progress.offsets(), [Some(1)]));
    worker.kill();

    dc3.brokers().restart(1).unwrap();
    let _worker = pipeline.run();
    pipeline.await_settled(&[&source, &third, &target]);
}
