//! What the patterns miss, and why they leave a topic out.

use super::{assert_problems, text};
use crate::support::*;

#[test]
fn when_they_select_nothing() {
    let [dc1, dc2] = Site::shared();
    let orders = dc1.topic("orders").create(1, &[]);
    for name in ["payments-eu", "payments-us", "scratch"] {
        dc2.topic(name).create(1, &[]);
    }
    orders.group("billing").commit(&[0]);
    let pipeline = Pipeline::between(&[&dc1, &dc2])
        .set("topics", ["orders", "ordres", "paymnts-.*", "scratch", "nothing-like-it"].map(scoped))
        .set("exclude_topics", ["scratch", "order", "not-there-yet-.*"].map(scoped))
        .set("groups", scoped("biling"));

    assert_problems(
        &pipeline,
        1,
        &[
            "FAIL  `biling` in groups: it selects no group on dc1 or dc2; did you mean `billing`?",
            "FAIL  `scratch` in topics: it selects no topic on dc1 or dc2; all that it matches is excluded or internal",
            "FAIL  `nothing-like-it` in topics: it selects no topic on dc1 or dc2; correct it, or grant the right to \
             see its topics",
            "FAIL  `ordres` in topics: it selects no topic on dc1 or dc2; did you mean `orders`?",
            "FAIL  `paymnts-.*` in topics: it selects no topic on dc1 or dc2; did you mean `payments-eu`, `payments-us`?",
            "WARN  `order` in exclude_topics: it matches no topic on dc1 or dc2; did you mean `orders`?",
        ],
    );
}

#[test]
fn with_why() {
    let [dc1, dc2] = Site::shared();
    for name in ["a-orders", "a-tmp", "a.checkpoints.internal", "b"] {
        dc1.topic(name).create(1, &[]);
    }
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("topics", scoped("a.*")).set("exclude_topics", scoped(".*-tmp"));

    let (brief, full) = (text(&pipeline, &[], 0), text(&pipeline, &["--why"], 0));

    assert!(brief.ends_with("left out as internal, unless named literally: topic a.checkpoints.internal\n"), "{brief}");
    let reason = |topic| {
        let section = full.split("\n\n").find(|section| section.lines().any(|line| line == format!("  {topic}")));
        section.and_then(|section| section.lines().next())
    };
    assert_eq!(
        ["a-orders", "a-tmp", "a.checkpoints.internal", "b"].map(reason),
        [
            None,
            Some("Excluded because `exclude_topics` has `.*-tmp`:"),
            Some("Excluded because it is internal, and `topics` does not name it literally:"),
            Some("Excluded because nothing in `topics` matches it:"),
        ]
    );
}
