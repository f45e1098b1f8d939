//! A record that exceeds the target's limit waits, quietly, until the limit is raised.

use crate::support::*;

#[test]
fn until_the_limit_is_raised() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("orders").create(2, &[]);
    let target = dc2.topic("orders").create(2, &[("max.message.bytes", "10000")]);
    let worker = Pipeline::one_way(&dc1, &dc2).run();
    let before = numbered("good", 0..50, 1);
    source.write(&before);
    source.write(&[Record::new("too big", noise(0, 50_000))]);
    source.write(&numbered("good", 50..100, 1));

    worker.await_held(&source, 0, "max.message.bytes");
    let neighbour = [Record { partition: 1, ..Record::new("neighbour", "flows") }];
    source.write(&neighbour);
    target.await_records(&[&before[..], &neighbour].concat());

    let cpu_before = worker.cpu_time();
    throughout(A_WHILE, || assert_eq!(target.ends(), [50, 1]));
    let cpu = worker.cpu_time() - cpu_before;
    assert!(cpu < A_WHILE / 5, "a retry storm: {cpu:?} of processor time in {A_WHILE:?}");
    assert_eq!(worker.lines_with(&[&format!("held {}/", source.name())]).len(), 1);

    target.reconfigure(&[("max.message.bytes", "100000")]);
    worker.await_resumed(&source, 0);
    target.await_writes_of(&[&source]);
}
