//! A pipeline's mirrored directions, as commands see them. Commands talk to the clusters, and need no running worker.

use twinlog_engine::Result;
use twinlog_engine::pipeline::{Config, Pipeline, Shared};

use crate::checkpoint::{Checkpoint, CheckpointConfig};
use crate::link::Link;
use crate::mirror::{ForeignCopies, MirrorConfig};
use crate::selection::Selection;
use crate::source::{KafkaSourceConfig, Start};

pub struct Route {
    pub link: Link,
    pub topics: Selection,
    pub start: Option<Start>,
    /// Whether it carries on copies from clusters outside the pipeline.
    pub is_relay: bool,
    pub store: Checkpoint,
}

impl Route {
    pub fn all(pipeline: &Pipeline) -> Result<Vec<Self>> {
        let shared = Shared::default();
        let routes = pipeline.places::<MirrorConfig>(&shared).filter_map(|(mirror, place)| {
            let (source, checkpoint) =
                (place.flow::<KafkaSourceConfig>().next()?, place.flow::<CheckpointConfig>().next()?);
            Some(Link::between(&place, &source.cluster, &mirror.cluster).and_then(|link| {
                let is_relay = mirror.foreign_copies == ForeignCopies::Copy;
                Ok(Self {
                    link,
                    topics: source.selection(&place),
                    start: source.start,
                    is_relay,
                    store: checkpoint.build(&place)?,
                })
            }))
        });
        routes.collect()
    }
}
