//! Moving in from MirrorMaker 2 or another mirror.

mod copies_can_take_their_source_as_a_prefix;

use crate::support::*;

const PREFIXED: &str = "{source}.{topic}";

/// The handle on a topic's copy, under a prefix such as `dc1.`.
fn copy_on(site: &Site, prefix: &str, of: &Topic) -> Topic {
    site.topic_named(&format!("{prefix}{}", of.name()))
}
