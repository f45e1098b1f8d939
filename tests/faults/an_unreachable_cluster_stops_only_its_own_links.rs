//! A cluster that is down when twinlog starts is named and retried, while the other sites keep each other up to date.

use crate::support::*;

#[test]
fn and_catches_up_when_it_returns() {
    let [dc1, dc2] = Site::shared();
    let [mut dc3] = Site::private(["dc3"]);
    let [a, b, c] = Topic::on([&dc1, &dc2, &dc3], "orders", 2);
    c.append(20);
    dc3.brokers().stop(1).unwrap();
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3]).set("start", "earliest");
    let run_without_dc3 = || {
        let worker = pipeline.spawn();
        worker.await_line(&["cannot reach dc3"]);
        a.append(20);
        b.append(20);
        await_mirrored(&[&a, &b]);
        worker
    };

    run_without_dc3().stop();
    let _worker = run_without_dc3();

    dc3.brokers().restart(1).unwrap();
    pipeline.await_settled(&[&a, &b, &c]);
}
