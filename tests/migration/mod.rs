//! Moving in from MirrorMaker 2 or another mirror.

mod a_killed_mirror_maker_is_taken_over;
mod adoption_goes_by_the_logs;
mod copies_can_take_their_source_as_a_prefix;
mod copying_begins_where_a_file_of_offsets_says;

use serde_json::Value;

use crate::support::*;

const PREFIXED: &str = "{source}.{topic}";

/// The handle on a topic's copy, under a prefix such as `dc1.`.
fn copy_on(site: &Site, prefix: &str, of: &Topic) -> Topic {
    site.topic_named(&format!("{prefix}{}", of.name()))
}

/// The shared clusters under names of the test's own, since MirrorMaker names its topics and groups after them.
fn aliased<const N: usize>() -> [Site; N] {
    Site::shared_as(std::array::from_fn(|i| &*scoped(["a", "b", "c"][i]).leak()))
}

fn offsets_topic(from: &Site, to: &Site) -> Topic {
    to.topic_named(&format!("mm2-offsets.{}.internal", from.name()))
}

/// Runs `adopt mm2`, expects the exit code 0, and returns the report.
#[track_caller]
fn adopt(pipeline: &Pipeline, options: &[&str]) -> Value {
    pipeline.report("adopt mm2", options, 0)
}

/// The sum of a figure over all partitions of a report.
fn total(report: &Value, figure: &str) -> u64 {
    report["partitions"].as_array().unwrap().iter().map(|partition| partition[figure].as_u64().unwrap()).sum()
}
