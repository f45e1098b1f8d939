//! Adding partitions would move the keys that a side's own producers write.

use super::findings;
use crate::support::*;

#[test]
fn until_a_person_adds_the_rest() {
    let [dc1, dc2] = Site::shared();
    let (a, b) = (dc1.topic("orders").create(3, &[]), dc2.topic("orders").create(2, &[]));
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let worker = pipeline.spawn();

    let report = "its partitions have differed from the start: 3 on dc1 and 2 on dc2";
    worker.await_line(&[report, "add the rest on dc2"]);
    throughout(A_WHILE, || assert_eq!(b.partitions(), 2));
    assert_eq!(findings(&pipeline), [format!("topic {}: {report}", a.name())]);

    b.grow_to(3);
    assert_eq!(findings(&pipeline), [""; 0]);
}
