//! Each key is mapped, not needed, unknown or unsupported.

use super::*;

#[test]
fn in_a_tuned_file() {
    let file = format!("{CLUSTERS}A->B.enabled = true\n{}", include_str!("../../tools/bench/mm2.properties"));
    let imported = import(&[&file]);
    let keys = file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='));
    keys.for_each(|(key, _)| drop(imported.fate(key.trim())));
    assert_eq!(imported.code, Some(0), "{imported:#?}");
    assert_eq!(imported.fate("A.bootstrap.servers"), "mapped: clusters");
}

#[test]
fn with_the_reason_why_it_is_not_needed() {
    for (key, reason) in [
        ("tasks.max", "workers share"),
        ("B.producer.linger.ms", "tunes its own"),
        ("producer.linger.ms", "MirrorMaker 2 ignores it too"),
        ("B.offset.storage.partitions", "its own state topic"),
        ("B->A.topics", "disabled flow"),
        ("groups", "were not synced"),
        ("ssl.truststore.location", "has no SSL"),
    ] {
        let imported = one_way(&format!("{key} = 1"));
        let fate = imported.fate(key);
        assert!(fate.starts_with("not_needed") && fate.contains(reason) && imported.code == Some(0), "{key}: {fate}");
    }
}

#[test]
fn with_a_near_match_for_a_slip() {
    for (key, meant) in [
        ("A->B.topic", "topics"),
        ("sync.group.offset.enabled", "sync.group.offsets.enabled"),
        ("B->A.enabeld", "enabled"),
        ("b->a.enabled", "B->A.enabled"),
        ("A.topics", "A->TARGET.topics"),
        ("B.producer.lingre.ms", "linger.ms"),
    ] {
        let imported = one_way(&format!("{key} = true"));
        let fate = imported.fate(key);
        assert!(fate.starts_with("unknown") && fate.ends_with(&format!("did you mean `{meant}`?")), "{key}: {fate}");
        assert_eq!((imported.code, imported.pipeline()), (Some(1), one_way("").pipeline()));
    }
}

#[test]
fn and_one_that_cannot_be_honoured_gives_no_pipeline() {
    for (key, value) in [
        ("A->B.transforms", "mask"),
        ("replication.policy.class", "com.example.Policy"),
        ("topic.filter.class", "com.example.Filter"),
        ("value.converter", "org.apache.kafka.connect.json.JsonConverter"),
        ("sync.group.offsets.enabled", "true # at last"),
        ("A.secuirty.protocol", "SSL"),
        ("A.bootstrap.servers", "no-port"),
    ] {
        one_way(&format!("{key} = {value}")).assert_stopped_by(key);
    }
}

#[test]
fn on_stderr_while_stdout_is_the_pipeline_alone() {
    let file = format!("{CLUSTERS}A->B.enabled = true\ntopic = x\n");
    let output = run(&[&file], &[]);
    assert_eq!(import(&[&file]).report["pipeline"], *String::from_utf8_lossy(&output.stdout));
    let account = String::from_utf8_lossy(&output.stderr);
    assert!(account.contains("\nunknown     0:5: topic: did you mean `topics`?\n"), "{account}");
}
