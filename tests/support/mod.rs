//! What the tests are written in. Nothing here uses twinlog's own code: records are written and read by librdkafka.
//!
//! A test takes some [`Site`]s, creates a [`Topic`] on them, runs a [`Pipeline`] and writes. Methods named `await_…`
//! poll until their claim holds, and fail the test with the last thing seen if it never does.

mod batches;
mod client;
mod contents;
mod group;
mod names;
mod pipeline;
mod quota;
mod record;
mod site;
mod topic;
mod traffic;
mod wait;
mod worker;
mod writer;

pub use contents::await_mirrored;
pub use names::scoped;
pub use pipeline::Pipeline;
pub use quota::hold_off_new_clusters;
pub use record::{CODECS, Record, noise, now_ms, numbered};
pub use site::Site;
pub use topic::{EAGER_COMPACTION, Topic};
pub use traffic::Traffic;
pub use wait::{A_WHILE, await_eq, await_true, throughout};
pub use worker::Worker;
