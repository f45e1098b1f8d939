//! A setting is changed once, on any site. What belongs to a site stays there, and what is dangerous is only reported.

use super::findings;
use crate::support::*;

const RETENTION: &str = "retention.ms";
const THROTTLE: &str = "leader.replication.throttled.replicas";
const WEEK: &str = "604800000";
const MONTH: &str = "2592000000";
const YEAR: &str = "31536000000";

#[test]
fn but_not_a_throttle_a_cut_or_a_conflict() {
    let [dc1, dc2] = Site::shared();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let worker = pipeline.spawn();

    b.set(THROTTLE, "0:1");
    a.set(RETENTION, MONTH);
    b.await_setting(RETENTION, MONTH);

    a.set(RETENTION, "1000");
    worker.await_line(&[RETENTION, "1000 on dc1", "shorter retention deletes records"]);
    throughout(A_WHILE, || assert_eq!([a.setting(RETENTION), b.setting(RETENTION)], ["1000", MONTH]));

    b.set(RETENTION, YEAR);
    a.set(RETENTION, "5000000000");
    let conflict = format!("it is 5000000000 on dc1 and {YEAR} on dc2: it was changed on both sides");
    worker.await_line(&[&conflict]);
    throughout(A_WHILE, || assert_eq!([a.setting(RETENTION), b.setting(RETENTION)], ["5000000000", YEAR]));
    assert_eq!(findings(&pipeline), [format!("{RETENTION} of topic {}: {conflict}", a.name())]);

    a.set(RETENTION, YEAR);
    assert_eq!(findings(&pipeline), [""; 0]);
    assert_eq!([a.setting(THROTTLE), b.setting(THROTTLE)], ["", "0:1"]);
}

#[test]
fn in_a_mesh_of_three_with_two_workers_and_across_a_restart() {
    const KEY: &str = "segment.ms";
    let [dc1, dc2, dc3] = Site::shared();
    let topics = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let await_everywhere = |value| topics.iter().for_each(|topic| topic.await_setting(KEY, value));
    let pipeline = Pipeline::between(&[&dc1, &dc2, &dc3]);
    let workers = [pipeline.spawn(), pipeline.spawn()];

    topics[0].set(KEY, MONTH);
    await_everywhere(MONTH);
    // At once, before the links back have seen the first change.
    topics[0].unset(KEY);
    await_everywhere(WEEK);
    topics[1].set(KEY, YEAR);
    await_everywhere(YEAR);
    throughout(A_WHILE, || topics.iter().for_each(|topic| assert_eq!(topic.setting(KEY), YEAR)));
    for worker in workers {
        let written_to_dc1 = worker.lines_with(&[KEY, "is now", "on dc1"]);
        assert!(written_to_dc1.iter().all(|line| line.contains(YEAR)), "{written_to_dc1:?}");
        worker.kill();
    }

    topics[2].unset(KEY);
    let _worker = pipeline.spawn();
    await_everywhere(WEEK);
    assert_eq!(findings(&pipeline), [""; 0]);
}

#[test]
fn one_way_only_and_unless_the_target_would_suffer() {
    let [dc1, dc2] = Site::shared();
    let source = dc1.topic("orders").create(1, &[(RETENTION, MONTH), ("retention.bytes", "9000000000")]);
    let target = dc2.topic("orders");
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.spawn();
    target.await_partitions(1);

    source.unset(RETENTION);
    source.set("cleanup.policy", "compact");
    source.set("max.message.bytes", "1000");
    source.set("min.insync.replicas", "2");
    target.set("segment.ms", MONTH);
    source.unset("retention.bytes");

    target.await_setting("retention.bytes", "-1");
    let left = [
        ("cleanup.policy", "delete", "another cleanup policy"),
        ("max.message.bytes", "1048588", "would be refused"),
        ("min.insync.replicas", "1", "cannot meet it"),
        (RETENTION, MONTH, "shorter retention"),
        ("segment.ms", MONTH, "nothing is copied back"),
    ];
    for (key, kept, why) in left {
        worker.await_line(&[key, why]);
        assert_eq!(target.setting(key), kept);
    }
    assert_eq!(findings(&pipeline).len(), left.len());
    assert_eq!(source.setting("segment.ms"), WEEK);
}

#[test]
fn unless_the_mode_is_report_or_off() {
    let [dc1, dc2] = Site::shared();
    let [(reported, reporter, _), (ignored, ignorer, off)] = ["report", "off"].map(|mode| {
        let [source, target] = Topic::on([&dc1, &dc2], mode, 1);
        source.set(RETENTION, MONTH);
        let pipeline = Pipeline::one_way(&dc1, &dc2).only(&source).set("topic_settings", mode);
        (target, pipeline.run(), pipeline)
    });

    reporter.await_line(&[RETENTION, "the mode is `report`"]);
    throughout(A_WHILE, || assert_eq!([reported.setting(RETENTION), ignored.setting(RETENTION)], [WEEK; 2]));
    ignorer.assert_never_said(RETENTION);
    assert_eq!(findings(&off), [""; 0]);
}
