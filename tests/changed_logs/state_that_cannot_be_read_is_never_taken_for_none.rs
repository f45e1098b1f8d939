//! With nothing saved, a partition is copied from its start. So state that is damaged, or that a newer release wrote,
//! holds its partition and says which of the two it is.

use bytes::Bytes;
use twinlog_engine::operator::slot_of;

use crate::support::*;

#[test]
fn in_the_state_topic() {
    let [dc1] = Site::shared();
    let [dc2] = Site::private(["dc2"]);
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 4);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    target.await_records(&source.append(40));
    worker.stop();

    let state = dc2.topic_named("__twinlog_state");
    let entries = state.read();
    let slot = |partition| slot_of(source.name(), partition) as i32;
    // Slot 0 also holds what concerns the whole pipeline.
    let victims: Vec<_> = (0..4).filter(|&partition| slot(partition) != 0).take(2).collect();
    let rewrite_last_entry = |partition, change: fn(&[u8]) -> Bytes| {
        let entry = entries.iter().rfind(|entry| entry.partition == slot(partition) && entry.value.is_some()).unwrap();
        state.write(&[Record { value: entry.value.as_deref().map(change), ..entry.clone() }]);
    };
    rewrite_last_entry(victims[0], |value| Bytes::copy_from_slice(&value[..value.len() / 2]));
    rewrite_last_entry(victims[1], |value| [&[200], &value[1..]].concat().into());
    source.append(40);
    let worker = pipeline.spawn();

    worker.await_held(&source, victims[0], "the saved state is damaged");
    worker.await_held(&source, victims[1], "the saved state has format 200");
    worker.await_held(&source, victims[1], "upgrade");
    let ends: Vec<_> = (0..4).map(|partition| if victims.contains(&partition) { 10 } else { 20 }).collect();
    await_eq("the other partitions to be copied", || target.ends(), ends.clone());
    throughout(A_WHILE, || assert_eq!(target.ends(), ends));
}

#[test]
fn in_the_progress_group_that_stands_in_for_it() {
    let [dc1, dc2] = Site::shared();
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    // In base64, `yAAA` begins with the byte 200.
    let notes = [("damaged", "not base64!", "is damaged"), ("newer", "yAAA", "has format 200")];
    let topics = notes.map(|(name, note, reason)| {
        let [source, target] = Topic::on([&dc1, &dc2], name, 1);
        source.append(20);
        pipeline.progress(&source, &target).commit_with_note(10, note);
        (source, target, reason)
    });

    let worker = pipeline.spawn();

    for (source, _, reason) in &topics {
        worker.await_held(source, 0, &format!("the saved state {reason}"));
    }
    throughout(A_WHILE, || assert!(topics.iter().all(|(_, target, _)| target.size() == 0)));
}
