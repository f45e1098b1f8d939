//! A comma list of Java patterns becomes patterns that match the same names, or is refused.

use twinlog::engine::pipeline::Patterns;

use super::*;

#[test]
fn as_in_java() {
    // In a properties file, `\\` is one backslash.
    for (lines, selected, left_out) in [
        ("topics = orders , pay-.*,", &["orders", "pay-in"][..], &["orders2", "x"][..]),
        (r"topics = a\\.b", &["a.b"], &["a-b"]),
        (r"topics = a\.b", &["a.b", "a-b"], &["ab"]),
        (r"topics = \\Qa.b\\E-\\d+", &["a.b-12"], &["a-b-12"]),
        ("topics = (eu,us)-orders", &["eu-orders", "us-orders"], &["eu"]),
        ("topics = (?i)orders, refunds", &["ORDERS", "REFUNDS"], &["x"]),
        ("topics = orders*", &["order", "orders"], &["orders-eu"]),
        ("topics = ^(?!tmp-|test$).*", &["orders", "tests"], &["tmp-1", "test"]),
        ("", &["orders"], &["orders.replica", "__x", ".hidden"]),
        ("topics.exclude =", &["orders.replica"], &[".hidden"]),
        ("topics.blacklist = tmp-.*", &["orders.replica"], &["tmp-1"]),
        ("topics.blacklist = old\ntopics.exclude = new", &["old"], &["new"]),
        (
            "replication.policy.separator = _",
            &["a_internal"],
            &["mm2-offset-syncs_B_internal", "B_checkpoints_internal"],
        ),
    ] {
        let replicate = &one_way(lines).pipeline()["replicate"];
        let [topics, excluded] =
            ["topics", "exclude_topics"].map(|key| serde_json::from_value::<Patterns>(replicate[key].clone()).unwrap());
        let names = selected.iter().chain(left_out).copied();
        let copied: Vec<_> = names.filter(|name| topics.matches(name) && !excluded.matches(name)).collect();
        assert_eq!(copied, selected, "{lines}");
    }
}

#[test]
fn with_an_internal_topic_still_named_literally() {
    assert_eq!(
        one_way("topics = _schemas|(a|b)-.*").pipeline()["replicate"]["topics"],
        json!(["_schemas", "(a|b)-.*"])
    );
}

#[test]
fn with_a_note_on_one_that_does_not_do_what_it_seems_to() {
    one_way("topics = orders # the main one").assert_notes("no topic's name has");
    one_way("topics = orders*").assert_notes("`*` repeats the sign before it");
}

#[test]
fn or_give_no_pipeline() {
    for list in ["*", "(?!keep).*", ".*(?<!-public)", "v{1,3}", "${env:EXCLUDED}"] {
        one_way(&format!("topics.exclude = {list}")).assert_stopped_by("topics.exclude");
    }
}
