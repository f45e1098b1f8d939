//! Aborted records and transaction markers stay behind, and are counted as neither lag nor unread.

use crate::support::*;

#[test]
fn an_aborted_transaction_is_left_out() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    source.transaction(&numbered("committed", 0..10, 1)).commit();
    source.transaction(&numbered("aborted", 0..10, 1)).abort();
    source.transaction(&numbered("committed", 10..20, 1)).commit();
    await_eq("30 records and 3 markers", || source.ends(), [33]);
    let pipeline = Pipeline::one_way(&dc1, &dc2).with_groups();
    let _worker = pipeline.run();

    pipeline.progress(&source, &target).await_offsets(&[33]);
    target.await_records(&numbered("committed", 0..20, 1));
    assert_eq!(target.ends(), [20]);

    // Clients differ in whether they commit past the last marker.
    assert_eq!(source.group("reader").read(20), source.written());
    source.group("before-the-marker").commit(&[32]);
    source.group("past-the-marker").commit(&[33]);
    for group in ["reader", "before-the-marker", "past-the-marker"] {
        target.group(group).await_offsets(&[20]);
    }
}

#[test]
fn an_open_transaction_is_copied_once_it_commits() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let _worker = Pipeline::one_way(&dc1, &dc2).run();
    let before = source.append(5);

    let transaction = source.transaction(&numbered("pending", 0..10, 1));
    target.await_records(&before);
    throughout(A_WHILE, || assert_eq!(target.size(), 5));

    transaction.commit();
    target.await_writes_of(&[&source]);
}
