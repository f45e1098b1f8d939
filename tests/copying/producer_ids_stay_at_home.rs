//! Fresh clusters hand out the same producer ids. A copy under its original id would make the target take a local
//! application's records for repeats, acknowledge them and store nothing.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn so_the_targets_own_idempotent_writes_are_all_stored() {
    let [dc1, dc2] = Site::private(["dc1", "dc2"]);
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let _worker = Pipeline::one_way(&dc1, &dc2).run();
    source.append(10);
    source.write_with(&[], &numbered("another producer", 0..10, 1));
    target.await_writes_of(&[&source]);
    let ids_of_copies = producer_ids(&target);

    target.append(10);

    target.await_writes_of(&[&source, &target]);
    assert_eq!(ids_of_copies.len(), 1, "a link has one producer id, not {ids_of_copies:?}");
    assert!(ids_of_copies.iter().all(|id| id >> 62 == 1), "bit 62 is clear in {ids_of_copies:?}");
    assert!(ids_of_copies.is_disjoint(&producer_ids(&source)));
}

fn producer_ids(topic: &Topic) -> BTreeSet<i64> {
    topic.batches().iter().map(|batch| batch.stamp.producer_id).collect()
}
