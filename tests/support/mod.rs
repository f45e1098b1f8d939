//! What the tests are written in. Records are written and read by librdkafka, and never by twinlog's own code.
//!
//! A test takes some [`Site`]s, creates a [`Topic`] on them, runs a [`Pipeline`] and writes. Methods named `await_…`
//! poll until their claim holds, and fail the test with the last thing seen if it never does.

mod accounts;
mod acl;
mod batches;
mod client;
mod command;
mod contents;
mod crowd;
mod group;
mod issuer;
mod metered;
mod mirror_maker;
mod names;
mod network;
mod pipeline;
mod quota;
mod record;
mod secured;
mod settings;
mod site;
mod topic;
mod traffic;
mod wait;
mod wire;
mod worker;
mod writer;

pub use acl::{ANONYMOUS, Acl, Right};
pub use batches::Stamp;
pub use command::Outcome;
pub use contents::await_mirrored;
pub use group::{Assignment, Group};
pub use issuer::{Issuer, TOKEN_START, token};
pub use metered::{await_gauge, await_metric, metrics_seen};
pub use names::scoped;
pub use network::{Detour, HeldWrite, carries, refuse};
pub use pipeline::Pipeline;
pub use quota::hold_off_new_clusters;
pub use record::{CODECS, Record, noise, now_ms, numbered, plain};
pub use secured::{CA, Mount, PLAIN_USER, SECRET, password, secured};
pub use site::{Site, kafka_version};
pub use topic::{EAGER_COMPACTION, Topic};
pub use traffic::Traffic;
pub use wait::{A_WHILE, await_eq, await_true, eventually, throughout};
pub use worker::{Worker, await_shares};
