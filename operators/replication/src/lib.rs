//! The operators that mirror topics and consumer groups between Kafka clusters.

pub mod adopt;
pub mod audit;
pub mod check;
mod checkpoint;
mod clock;
mod dedup;
#[doc(hidden)]
pub mod fuzz;
mod link;
mod link_id;
mod mesh;
mod mirror;
pub mod moves;
mod offset_sync;
mod pulse;
pub mod recovery;
mod remedy;
mod rename;
pub mod resume;
mod route;
mod runs;
mod scan;
mod selection;
mod shorthand;
mod side_topic;
mod sites;
mod source;
mod state;
pub mod status;
pub mod topic_sync;
mod troubles;

use twinlog_engine::pipeline::Registry;

pub use self::mesh::Refusal;
pub use self::mirror::ForeignCopies;
pub use self::source::Start;
pub use self::state::STATE_TOPIC;

/// Adds the replication operators, the `clusters` section and the `replicate` shorthand.
pub fn register(registry: Registry) -> Registry {
    registry
        .section_with_notices("clusters", twinlog_kafka::Clusters::notices)
        .shorthand::<shorthand::Replicate>("replicate")
        .source::<source::KafkaSourceConfig>("kafka_source")
        .transform::<dedup::DedupConfig>("dedup")
        .sink::<mirror::MirrorConfig>("mirror")
        .tracker::<offset_sync::OffsetSyncConfig>("offset_sync")
        .store::<checkpoint::CheckpointConfig>("checkpoint")
        .service::<topic_sync::TopicSyncConfig>("topic_sync")
}
