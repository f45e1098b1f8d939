//! Applications keep state in the note that goes with an offset. Kafka Streams has its stream time there.

use super::reports::switch;
use super::upsets::{Service, UPSETS};
use crate::support::*;

/// The default of `offset.metadata.max.bytes`.
const LONGEST_NOTE: usize = 4096;

#[test]
fn on_the_standby_and_through_a_switch() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let [on_a, on_b] = [&a, &b].map(|topic| topic.group("billing"));
    a.begin_at(7);
    let mut service = Service::between(&[&dc1, &dc2]);
    b.await_records(&a.append(1000));
    let await_commit = |group: &Group, offset: i64, note: &str| {
        await_eq(&format!("the commit of {group}"), || (group.offsets()[0], group.note()), (Some(offset), note.into()));
    };

    // The second changes the note alone, and the third clears it.
    let commits = [(10, "AgAAAYyc0Z4A"), (10, " größe: \"7\"\n"), (20, ""), (30, &"n".repeat(LONGEST_NOTE))];
    for (upset, (position, note)) in UPSETS.into_iter().zip(commits) {
        service.during(upset, || on_a.commit_with_note(7 + position, note));
        await_commit(&on_b, position, note);
    }

    on_a.commit_with_note(47, "last on dc1");
    switch(&service.pipeline, &on_a, "dc2");
    assert_eq!((on_b.offsets()[0], &*on_b.note()), (Some(40), "last on dc1"));

    on_b.commit_with_note(50, "first on dc2");
    await_commit(&on_a, 57, "first on dc2");
}
