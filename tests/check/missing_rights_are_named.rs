//! Kafka hides what a client may not describe, and a worker would pass over it in silence.

use super::{assert_problems, findings, report, text};
use crate::support::*;

#[test]
fn when_group_sync_is_turned_on_without_them() {
    let [dc1, dc2] = Site::shared();
    let [source, _] = Topic::on([&dc1, &dc2], "orders", 1);
    source.group("billing").commit(&[0]);
    dc2.add_acls(&[Acl::on_group("billing", "billing", Right::Read)]);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    assert_problems(&pipeline, 0, &[]);
    let pipeline = pipeline.with_groups();

    let said = text(&pipeline, &[], 1);

    let expected = format!(
        "\nFAIL  group billing: User:ANONYMOUS lacks Read on dc2, needed to sync groups; run the commands for dc2\n\n\
         # To grant what is missing on dc2:\n\
         kafka-acls.sh --bootstrap-server {} --add --allow-principal User:ANONYMOUS --operation Read --group billing\n",
        dc2.bootstrap()
    );
    assert!(said.ends_with(&expected), "{said}");
    dc2.add_acls(&[Acl::on_group("billing", ANONYMOUS, Right::Read)]);
    assert_problems(&pipeline, 0, &[]);
}

#[test]
fn where_only_the_other_side_or_the_file_shows_a_topic() {
    let [dc1, dc2] = Site::shared();
    Topic::on([&dc1, &dc2], "a-hidden", 1);
    Topic::on([&dc1, &dc2], "a-open", 1);
    dc1.topic("named").create(1, &[]);
    // The source is seen not to have it, so no right on it is needed on the target.
    dc2.topic("a-local").create(1, &[]);
    dc2.add_acls(&[Acl::on_topic("a-local", ANONYMOUS, Right::Read)]);
    dc1.add_acls(&["a-hidden", "named"].map(|topic| Acl::on_topic(topic, "other", Right::Read)));
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("topic_settings", "off");

    let found = findings(&pipeline.set("topics", ["a-.*", "named"].map(scoped)).yaml(), 1);

    let expected = [
        "fail rights: topic named",
        "fail rights: topic a-hidden, topic named",
        "fail pattern: `named` in topics",
        "warn rights: topic a-hidden",
    ];
    assert_eq!(found, expected);
}

#[test]
fn by_their_prefix_where_nothing_shows_a_name() {
    let [dc1, dc2] = Site::shared();
    dc1.topic("orders").create(1, &[]);
    dc1.add_acls(&[Acl::on_group("pay-*", "other", Right::Read)]);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("groups", scoped("pay-.*"));

    let report = report(&pipeline.yaml(), 1);

    assert_eq!(report["findings"][0]["subjects"][0], "group pay-*");
    let command = report["acls"]["dc1"][0].as_str().unwrap();
    assert!(command.ends_with("--operation Describe --resource-pattern-type prefixed --group pay-"), "{command}");
}

#[test]
fn under_the_name_that_a_renamed_topic_has_there() {
    let [dc1, dc2] = Site::shared();
    dc1.topic("orders").create(1, &[]);
    dc1.add_acls(&[
        Acl::on_topic("orders", ANONYMOUS, Right::All),
        Acl::on_topic("orders", ANONYMOUS, Right::Read).denied(),
    ]);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("rename", "{source}.{topic}");

    assert_eq!(findings(&pipeline.yaml(), 1), ["fail rights: topic orders"]);
}

#[test]
fn and_a_name_cannot_forge_a_line() {
    let [dc1, dc2] = Site::shared();
    let group = "a\u{1b}[2Jb";
    dc1.topic("orders").create(1, &[]).group(group).commit(&[0]);
    dc2.add_acls(&[Acl::on_group(group, "other", Right::Read)]);

    let said = text(&Pipeline::one_way(&dc1, &dc2).with_groups(), &[], 1);

    assert!(said.contains(r"FAIL  group a\u{1b}[2Jb: ") && !said.contains(['\u{1b}']), "{said}");
    assert!(!said.contains("kafka-acls"), "{said}");
}
