//! Patterns match whole names, exclusions win, and internal topics must be named to be copied.

use crate::support::*;

#[test]
fn by_pattern_and_exclusion() {
    let settings = |pipeline: Pipeline| {
        pipeline.set("topics", [scoped("orders"), scoped("pay-.*")]).set("exclude_topics", [".*-tmp"])
    };
    let left_out = [scoped("orders-archive"), format!("old-{}", scoped("orders")), scoped("pay-tmp")];
    assert_selection(settings, &[scoped("orders"), scoped("pay-in"), scoped("pay-tmp-kept")], &left_out);
}

#[test]
fn and_internal_ones_only_by_their_literal_name() {
    let literal = format!("_{}", scoped("schemas"));
    let settings = |pipeline: Pipeline| pipeline.set("topics", [format!(".*{}", scoped(".*")), literal.clone()]);
    let left_out = [format!("_{}", scoped("hidden")), format!("twinlog.{}", scoped("own"))];
    assert_selection(settings, &[scoped("orders"), literal.clone()], &left_out);
}

#[test]
fn and_mirror_makers_own_are_not() {
    let settings = |pipeline: Pipeline| pipeline.set("topics", [format!(".*{}", scoped(".*"))]);
    let alias = scoped("east");
    let left_out = [format!("mm2-offsets.{alias}.internal"), format!("{alias}.checkpoints.internal")];
    assert_selection(settings, &[scoped("orders")], &left_out);
}

fn assert_selection(settings: impl Fn(Pipeline) -> Pipeline, selected: &[String], left_out: &[String]) {
    let [dc1, dc2] = Site::shared();
    let records = numbered("dc1", 0..10, 1);
    for name in selected.iter().chain(left_out) {
        dc1.topic_named(name).create(1, &[]).write(&records);
    }

    let worker = settings(Pipeline::one_way(&dc1, &dc2)).run();

    for name in selected {
        dc2.topic_named(name).await_records(&records);
    }
    throughout(A_WHILE, || left_out.iter().for_each(|name| assert!(!dc2.topic_named(name).exists(), "{name}")));
    assert_eq!(worker.share_of("dc1"), selected.len());
}
