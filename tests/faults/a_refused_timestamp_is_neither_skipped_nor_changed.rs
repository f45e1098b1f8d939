//! A target that allows an hour of skew refuses day-old records. The partition waits, and the setting is named.

use crate::support::*;

#[test]
fn until_the_target_allows_it() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("orders").create(1, &[]);
    let target = dc2.topic("orders").create(1, &[("message.timestamp.before.max.ms", "3600000")]);
    let mut records = numbered("one batch", 0..30, 1);
    records[10..20].iter_mut().for_each(|record| record.timestamp -= 24 * 3_600_000);
    source.write_with(&[], &records);

    let worker = Pipeline::one_way(&dc1, &dc2).run();

    worker.await_held(&source, 0, "message.timestamp.before.max.ms");
    worker.await_held(&source, 0, " at 10:");
    throughout(A_WHILE, || assert_eq!(target.read(), records[..10]));

    target.reconfigure(&[]);
    worker.await_resumed(&source, 0);
    target.await_records(&records);
}
