//! Directions, names, groups and syncing come out as MirrorMaker 2 would have them.

use super::*;

const IDENTITY: &str = "replication.policy.class = org.apache.kafka.connect.mirror.IdentityReplicationPolicy\n";

#[test]
fn with_mirror_makers_defaults() {
    let imported = one_way("");
    let expected = json!({
        "name": "A-B",
        "clusters": { "A": { "bootstrap": "a1:9092, a2:9092" }, "B": { "bootstrap": "b1:9092" } },
        "replicate": {
            "from": "A", "to": "B",
            "topics": [".*"], "exclude_topics": [r"mm2.*\.internal", r".*\.replica", "__.*", r"\..*"],
            "rename": "{source}.{topic}", "topic_settings": "sync", "acls": "report",
        },
    });
    assert_eq!((imported.code, imported.pipeline()), (Some(0), expected));
    imported.assert_notes("Group offsets were not synced from A to B");
    imported.assert_notes("_schemas");
}

#[test]
fn for_each_option() {
    for (lines, key, expected) in [
        (IDENTITY, "rename", json!(null)),
        ("replication.policy.separator = __", "rename", json!("{source}__{topic}")),
        ("source.cluster.alias =\nreplication.policy.separator =", "rename", json!(null)),
        ("sync.topic.configs.enabled = FALSE", "topic_settings", json!("off")),
        ("config.properties.exclude = retention.ms", "topic_settings", json!("report")),
        ("sync.topic.acls.enabled = false", "acls", json!("off")),
        ("sync.topic.acls.enabled = true", "acls", json!("report")),
        (&format!("{IDENTITY}sync.topic.acls.enabled = true"), "acls", json!("sync")),
        (IDENTITY, "acls", json!("report")),
        ("groups = pay", "groups", json!(null)),
        ("sync.group.offsets.enabled = true", "groups", json!([".*"])),
        ("sync.group.offsets.enabled = true", "exclude_groups", json!(["console-consumer-.*", "connect-.*", "__.*"])),
        ("sync.group.offsets.enabled = true\ngroups.exclude =", "exclude_groups", json!(null)),
        ("sync.group.offsets.enabled = true\ngroups.blacklist = x", "exclude_groups", json!(["x"])),
        ("sync.group.offsets.enabled = true\nemit.checkpoints.enabled = false", "groups", json!(null)),
        ("A->B.topics = narrow\ntopics = wide", "topics", json!(["narrow"])),
        ("B->A.enabled = false\nB->A.topics = other", "from", json!("A")),
        ("B->A.enabled = true", "between", json!(["A", "B"])),
    ] {
        let imported = one_way(lines);
        assert_eq!((imported.code, &imported.pipeline()["replicate"][key]), (Some(0), &expected), "{lines}");
    }
}

#[test]
fn when_the_directions_differ() {
    let lines =
        "A->B.topics = orders\nA->B.sync.group.offsets.enabled = true\nB->A.enabled = true\nB->A.topics = refunds";
    let operators = &one_way(lines).pipeline()["operators"];
    for (link, topics, groups) in [("A_to_B", "orders", json!([".*"])), ("B_to_A", "refunds", json!(null))] {
        assert_eq!(operators[format!("{link}_read")]["kafka_source"]["topics"], json!([topics]));
        assert_eq!(operators[format!("{link}_topics")]["topic_sync"]["topics"], json!([topics]));
        assert_eq!(operators[format!("{link}_sync")]["offset_sync"]["groups"], groups);
        assert_eq!(operators[format!("{link}_copy")]["mirror"]["rename"], "{source}.{topic}");
    }
}

#[test]
fn along_a_chain_of_clusters_whose_aliases_have_hyphens() {
    let chain = "clusters = us, us-east, eu\nus.bootstrap.servers = a:1\nus-east.bootstrap.servers = b:1\n\
                 eu.bootstrap.servers = c:1\nus->us-east.enabled = true\nus-east->eu.enabled = true\n";
    let last_link = |more: &str| {
        let operators = &import(&[format!("{chain}{IDENTITY}{more}")]).pipeline()["operators"];
        let (dedup, mirror) = (&operators["us-east_to_eu_local"]["dedup"], &operators["us-east_to_eu_copy"]["mirror"]);
        json!([dedup["drop"], mirror["foreign_copies"]])
    };
    assert_eq!(last_link(""), json!([["eu"], "copy"]));
    assert_eq!(last_link("us->eu.enabled = true"), json!([["eu", "us"], null]));
    for more in [String::new(), format!("{IDENTITY}us->eu.enabled = true\nus->eu.topics = orders")] {
        import(&[format!("{chain}{more}")]).assert_notes("carry the topics of us on from us-east to eu");
    }
}

#[test]
fn but_a_late_start_is_left_to_the_reader() {
    for (client, is_noted) in [("A.consumer", true), ("B.consumer", false), ("consumer", false)] {
        let imported = one_way(&format!("{client}.auto.offset.reset = latest"));
        assert_eq!(imported.report["notes"].to_string().contains("`start: latest`"), is_noted, "{client}");
        assert_eq!(imported.pipeline()["replicate"]["start"], json!(null));
    }
}

#[test]
fn and_the_stricter_of_two_ways_to_a_cluster_is_never_dropped() {
    one_way("B->A.enabled = true\nA.producer.security.protocol = SSL")
        .assert_stopped_by("A.producer.security.protocol");
}
