//! Two unclean elections in a row bring back a log that is as long as the one it replaces, with other records in it.

use twinlog_rig::Options;

use crate::support::*;

#[test]
fn as_a_source_or_as_a_target() {
    let [dc1] = Site::shared();
    // The third broker keeps the state topic and the groups going.
    let [mut dc2] = Site::private_with(["dc2"], Options { brokers: 3, ..Options::default() });
    let [read, written] = ["read", "written"].map(|name| dc2.topic(name).create_on(&[&[1, 2]]));
    let [copy, original] = ["read", "written"].map(|name| dc1.topic(name).create(1, &[]));
    let links = [
        (Pipeline::one_way(&dc2, &dc1).only(&read).set("start", "earliest"), &read),
        (Pipeline::one_way(&dc1, &dc2).only(&written).set("start", "earliest"), &original),
    ];
    let copy_all = || {
        for (pipeline, source) in &links {
            let worker = pipeline.run();
            pipeline.await_drained(&[source]);
            worker.stop();
        }
    };
    // Each under a producer of its own, which an election cannot upset.
    let write = |topic: &Topic, label, count| {
        let records = numbered(label, 0..count, 1);
        topic.write_with(&[("linger.ms", "1")], &records);
        records
    };
    let (shared, first) = (write(&read, "shared", 50), original.append(50));
    copy_all();

    dc2.brokers().stop(2).unwrap();
    let (unread, own) = (write(&read, "unread", 50), write(&written, "own", 50));
    dc2.swap_leader(&[&read, &written], 1, 2);
    let (orphaned, second) = (write(&read, "orphaned", 100), original.append(100));
    copy_all();
    dc2.swap_leader(&[&read, &written], 2, 1);
    copy_all();

    copy.await_records(&[shared, orphaned, unread].concat());
    written.await_records(&[first, own, second].concat());
}
