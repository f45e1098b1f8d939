//! With more workers than partitions, one has nothing to read. It keeps running, and is there when it is needed.

use crate::support::*;

#[test]
fn when_the_reader_is_killed() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set_worker("session_timeout", "6s");
    let [reader, spare] = pipeline.run_with_spare();
    let traffic = Traffic::on(&source);
    target.await_at_least(500);
    assert_eq!([reader.share_of("dc1"), spare.share_of("dc1")], [1, 0]);

    reader.kill();

    await_shares(&[&spare], &source);
    traffic.stop();
    pipeline.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
}
