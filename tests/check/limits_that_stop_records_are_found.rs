//! Settings under which records would be refused, changed or gone before they are copied.

use super::{assert_problems, findings, text};
use crate::support::*;

type Settings<'a> = &'a [(&'a str, &'a str)];

#[test]
fn all_in_one_pass() {
    let [dc1, dc2] = Site::shared();
    let pair = |name, on_source: Settings, on_target: Settings| {
        dc2.topic(name).create(1, on_target);
        dc1.topic(name).create(1, on_source)
    };
    pair("big", &[("max.message.bytes", "5000000")], &[]);
    pair("small", &[("max.message.bytes", "1000")], &[]);
    pair("stale", &[], &[("message.timestamp.before.max.ms", "3600000")]);
    pair("early", &[], &[("message.timestamp.after.max.ms", "60000")]);
    pair("restamped", &[], &[("message.timestamp.type", "LogAppendTime")]);
    pair("keyed", &[], &[("cleanup.policy", "compact")]);
    pair("grown", &[], &[]).grow_to(3);
    pair("ticks", &[("retention.ms", "1200000")], &[]);
    pair("prices", &[("cleanup.policy", "compact"), ("retention.ms", "1"), ("delete.retention.ms", "60000")], &[]);
    pair("roomy", &[("retention.bytes", "1000000")], &[]).append(5);
    let full = pair("full", &[("retention.bytes", "1000000")], &[]);
    full.append(5);
    full.delete_below(2);
    for name in ["app-counts-changelog", "app-by-user-repartition"] {
        pair(name, &[], &[]);
    }
    // It will be created with its own limit.
    dc1.topic("new").create(1, &[("max.message.bytes", "5000000")]);

    assert_problems(
        &Pipeline::one_way(&dc1, &dc2).set("topic_settings", "off"),
        1,
        &[
            "FAIL  grown: it has 3 partitions on dc1 and 1 on dc2, so some are not copied; add the rest on dc2, which \
             moves the keys that its producers write",
            "FAIL  big: dc1 takes records of 5000000 bytes, dc2 of 1048588; raise max.message.bytes on dc2 to 5000000",
            "FAIL  stale: dc2 refuses records over 1h old, as in a backfill or after an outage; raise \
             message.timestamp.before.max.ms on dc2",
            "FAIL  keyed: dc2 compacts it and dc1 does not, so records are dropped or refused; give both sides the \
             same cleanup.policy",
            "WARN  early: dc2 refuses records over 1m ahead of its clock, which dc1 takes; raise \
             message.timestamp.after.max.ms on dc2",
            "WARN  restamped: dc2 uses LogAppendTime, so each copy gets the time of its arrival; set \
             message.timestamp.type=CreateTime on dc2",
            "WARN  ticks: 20m of retention on dc1 is the longest outage you can survive; raise retention.ms on dc1 to \
             last a day",
            "WARN  prices: deletes on dc1 are missed in an outage of over 1m; raise delete.retention.ms on dc1 to last \
             a day",
            "WARN  full: its size limit leaves less than a day of records on dc1; raise retention.bytes on dc1 to last \
             a day",
            "WARN  app-by-user-repartition, app-counts-changelog: a Kafka Streams internal topic is not copied in step \
             with its application's offsets; add it to `exclude_topics`, and let the application rebuild its state \
             after a move",
        ],
    );
}

#[test]
fn as_is_a_topic_that_nothing_would_create() {
    let [dc1, dc2] = Site::shared();
    let topic = dc1.topic("orders").create(1, &[]);
    let file = format!(
        "name: {}
clusters: {{ dc1: {{ bootstrap: {} }}, dc2: {{ bootstrap: {} }} }}
operators:
  read: {{ kafka_source: {{ cluster: dc1, topics: {} }} }}
  copy: {{ inputs: [read], mirror: {{ cluster: dc2 }} }}
  save: {{ inputs: [copy], checkpoint: {{ cluster: dc2 }} }}
",
        scoped("by-hand"),
        dc1.bootstrap(),
        dc2.bootstrap(),
        topic.name()
    );

    assert_eq!(findings(&file, 1), ["fail missing: orders"]);
}

#[test]
fn and_repeats_take_few_lines() {
    let [dc1, dc2] = Site::shared();
    for number in 10..40 {
        let minutes = if number < 18 { 1 } else { number };
        dc1.topic(&format!("t{number}")).create(1, &[("retention.ms", &(minutes * 60_000).to_string())]);
    }
    let pipeline = Pipeline::between(&[&dc1, &dc2]);

    let said = text(&pipeline, &[], 0);

    assert!(said.contains("WARN  t10, t11, t12, t13, t14 and 3 more: 1m of retention"), "{said}");
    assert!(said.ends_with("WARN  and 13 more, which --json lists\n"), "{said}");
    let found = findings(&pipeline.yaml(), 0);
    assert!(found.len() == 23 && found.contains(&"warn retention: t10, t11, t12, t13, t14, t15, t16, t17".into()));
}
