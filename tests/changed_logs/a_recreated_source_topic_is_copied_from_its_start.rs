//! The saved offset is valid in the new topic too, and here even the first records are the same. Only the id differs.

use crate::support::*;

#[test]
fn by_the_next_worker_and_by_a_running_one() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    let mut expected = source.append(100);
    target.await_records(&expected);
    worker.stop();

    let source = source.recreate();
    expected.extend(source.append(150));
    let worker = pipeline.run();
    worker.await_line(&[source.name(), "re-created"]);
    target.await_records(&expected);

    let source = source.recreate();
    expected.extend(source.append(200));
    pipeline.await_drained(&[&source]);
    target.await_records(&expected);
}
