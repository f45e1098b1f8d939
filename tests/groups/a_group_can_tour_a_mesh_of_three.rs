//! All three sites are written to. Wherever the group reads, both standbys stand at its earliest unread record.

use super::reports::{await_conflict, await_ready};
use super::upsets::{Service, UPSETS, Upset};
use crate::support::*;

const PARTITIONS: usize = 3;
const SITES: [&str; 3] = ["dc1", "dc2", "dc3"];

#[test]
fn and_skips_nothing() {
    let [dc1, dc2, dc3] = Site::shared();
    let topics = Topic::on([&dc1, &dc2, &dc3], "orders", PARTITIONS);
    let groups = topics.each_ref().map(|topic| topic.group("billing"));
    let mut service = Service::between(&[&dc1, &dc2, &dc3]);
    groups[0].commit(&[0; PARTITIONS]);
    groups.iter().for_each(|group| group.await_offsets(&[0; PARTITIONS]));

    let mut read = Vec::new();
    for (upset, site) in UPSETS.into_iter().zip([1, 2, 0, 2]) {
        let _member = service.during(upset, || {
            topics.iter().for_each(|topic| drop(topic.append(60)));
            let member = groups[site].join();
            read.extend(member.read(50));
            member
        });
        await_mirrored(&topics.each_ref());

        let behind = records_behind(&groups[site], &topics[site]);
        topics.iter().zip(&groups).for_each(|(topic, group)| group.await_offsets(&topic.first_unread(&behind)));
        await_ready(&service.pipeline, &groups[site], SITES[site]);
    }

    let log = topics[1].read();
    read.extend(groups[1].read(log.len() - records_behind(&groups[1], &topics[1]).len()));
    assert_eq!(log.iter().find(|record| !read.contains(record)), None, "a record was skipped");
    groups.iter().for_each(Group::await_no_lag);
}

#[test]
fn but_a_conflict_of_two_sites_leaves_the_third_alone() {
    let [dc1, dc2, dc3] = Site::shared();
    let [a, b, c] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let [on_a, on_b, on_c] = [&a, &b, &c].map(|topic| topic.group("billing"));
    let mut service = Service::between(&[&dc1, &dc2, &dc3]);
    a.append(1000);
    let member_on_a = on_a.join();
    member_on_a.read(10);
    await_mirrored(&[&a, &b, &c]);
    [&on_b, &on_c].iter().for_each(|standby| standby.await_offsets(&[10]));

    let member_on_b = on_b.join();
    service.during(Upset::Restart, || [member_on_a.read(500), member_on_b.read(20)]);

    await_conflict(&service, &on_a, "active on both sides");
    throughout(A_WHILE, || assert_eq!([&on_a, &on_b, &on_c].map(|it| it.offsets()[0]), [510, 30, 10].map(Some)));
    drop(member_on_a);
    [&on_a, &on_c].iter().for_each(|standby| standby.await_offsets(&[30]));
}

/// The records below a group's offsets, in a topic with no holes.
fn records_behind(group: &Group, topic: &Topic) -> Vec<Record> {
    let log = topic.read();
    let behind = |(partition, offset): (i32, Option<i64>)| {
        log.iter().filter(move |record| record.partition == partition).take(offset.unwrap() as usize)
    };
    (0..).zip(group.offsets()).flat_map(behind).cloned().collect()
}
