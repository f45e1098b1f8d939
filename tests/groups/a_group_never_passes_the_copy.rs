//! A group can be ahead of the link. Its offset on the standby must not point past records that have yet to arrive.

use crate::support::*;

#[test]
fn while_the_link_is_stalled() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let [active, standby] = [&source, &target].map(|topic| topic.group("billing"));
    let worker = Pipeline::one_way(&dc1, &dc2).with_groups().run();
    target.await_records(&source.append(1000));
    active.read(400);
    standby.await_offsets(&[400]);

    dc2.deny(&target, "Write");
    source.append(500);
    worker.await_held(&source, 0, "not authorized");
    active.commit(&[1500]);
    throughout(2 * A_WHILE, || {
        let offsets = standby.offsets();
        assert!(matches!(offsets[..], [Some(400..=1000)]), "the standby is at {offsets:?} of 1,000 records");
    });
    assert_eq!(target.ends(), [1000]);

    dc2.allow(&target);
    target.await_writes_of(&[&source]);
    standby.await_offsets(&[1500]);
}
