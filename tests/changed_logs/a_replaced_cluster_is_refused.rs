//! A name in the file now leads to a cluster that twinlog has never seen. Going on from the checkpoint would leave
//! that cluster without the earlier records.

use crate::support::*;

#[test]
fn as_the_target_of_one_direction() {
    let [dc1, dc2, stranger] = Site::shared();
    let [source, target, replacement] = Topic::on([&dc1, &dc2, &stranger], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2).with_groups();
    let worker = pipeline.run();
    target.await_records(&source.append(1000));
    worker.stop();
    source.append(10);
    source.group("billing").commit(&[600]);

    let worker = pipeline.clone().pointing("dc2", &stranger).spawn();

    worker.await_held(&source, 0, "cluster id");
    let standby = replacement.group("billing");
    standby.await_offsets(&[0]);
    throughout(A_WHILE, || assert_eq!((replacement.size(), standby.offsets()), (0, vec![Some(0)])));
    worker.stop();
    let _worker = pipeline.run();
    pipeline.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
}

#[test]
fn as_one_of_two_that_mirror_each_other() {
    let [dc1, dc2, stranger] = Site::shared();
    let [a, b, replacement] = Topic::on([&dc1, &dc2, &stranger], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let worker = pipeline.run();
    b.await_records(&a.append(1000));
    worker.stop();
    a.append(10);
    replacement.append(5);

    let worker = pipeline.pointing("dc2", &stranger).spawn();

    for direction in ["dc1_to_dc2", "dc2_to_dc1"] {
        worker.await_line(&[direction, "dc2 had cluster id", "replaced"]);
    }
    throughout(A_WHILE, || assert_eq!([a.size(), replacement.size()], [1010, 5]));
}
