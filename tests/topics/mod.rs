//! Which topics are copied, how their targets come about, and how settings and ACLs follow.

mod a_deleted_target_topic_is_not_created_again;
mod a_deleted_topic_is_only_reported;
mod a_missing_topic_is_created_like_its_source;
mod a_wiped_cluster_gets_its_acls_back;
mod acls_follow_from_the_side_that_changed;
mod an_application_has_its_rights_after_a_move;
mod new_topics_and_partitions_are_followed;
mod only_selected_topics_are_copied;
mod partitions_that_differed_from_the_start_are_only_reported;
mod settings_follow_from_the_side_that_changed;

use std::collections::BTreeSet;

use twinlog_engine::pipeline::{self, Registry, Shared};
use twinlog_replication::topic_sync::TopicSync;

use crate::support::Pipeline;

/// Works with a pipeline's `topic_sync` nodes, as a command does.
fn with_syncs<T>(pipeline: &Pipeline, work: impl AsyncFnOnce(Vec<TopicSync>) -> T) -> T {
    let registry = twinlog_replication::register(Registry::default());
    let parsed = pipeline::Pipeline::parse("pipeline.yaml", &pipeline.yaml(), &registry, |_| None).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { work(TopicSync::all(&parsed, &Shared::default()).unwrap()).await })
}

/// The subject and message of each difference.
fn findings(pipeline: &Pipeline) -> Vec<String> {
    with_syncs(pipeline, async |syncs| {
        let mut all = BTreeSet::new();
        for sync in syncs {
            all.extend(sync.findings().await.unwrap());
        }
        all.iter().map(|finding| format!("{}: {}", finding.subject, finding.message)).collect()
    })
}
