//! A backlog of one-record batches does not cost a round trip each.

use crate::support::*;

#[test]
fn when_they_are_already_waiting() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    source.write_with(&[("batch.num.messages", "1")], &numbered("tiny", 0..2000, 1));
    assert_eq!(source.batches().len(), 2000);

    let _worker = Pipeline::one_way(&dc1, &dc2).run();

    target.await_writes_of(&[&source]);
    let batches = target.batches().len();
    assert!(batches <= 100, "2,000 records were copied in {batches} batches");
}
