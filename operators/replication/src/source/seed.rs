//! Turns `start` into checkpoints, once for each topic that exists when the patterns first cover it.
//! So a restart never skips what came in between, not even in a topic that was created meanwhile.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use twinlog_engine::operator::{Partition, Saved, Store};
use twinlog_engine::{Error, Result};

use super::{KafkaSource, Start};
use crate::selection::SavedSelection;
use crate::state::{decode, encode, passing};

/// What `start` has been applied to.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Note {
    topics: SavedSelection,
    /// The partitions among them that could not be asked.
    pending: BTreeSet<(Arc<str>, i32)>,
}

impl KafkaSource {
    /// Returns the partitions that must wait for another try, and why.
    pub(super) async fn seed(&self, start: &Start, store: &dyn Store) -> Result<Vec<(Partition, Error)>> {
        let mut partitions = self.topics.partitions(&*self.site.client.metadata().await.map_err(passing)?);
        let before: Option<Note> = store.seeded().await?.as_deref().map(decode).transpose()?;
        let is_first = before.is_none();
        let before = before.unwrap_or_default();
        let covered = before.topics.load()?;
        let name = |partition: &Partition| (partition.topic.clone(), partition.index);
        partitions.retain(|partition| !covered.covers(&partition.topic) || before.pending.contains(&name(partition)));

        let found = join_all(partitions.iter().map(|partition| self.find_start(start, partition, store))).await;
        // This is no first start then, and a partition with no progress is one that was created since.
        let is_state_lost = is_first && found.iter().any(|found| matches!(found, Ok(Found::OnlyProgress)));
        let (mut starts, mut pending) = (Vec::new(), Vec::new());
        for (partition, found) in partitions.into_iter().zip(found).filter(|_| !is_state_lost) {
            match found {
                Ok(Found::Start(saved)) => starts.push((partition, saved)),
                Ok(Found::Checkpoint | Found::OnlyProgress) => {}
                Err(error) => pending.push((partition, error)),
            }
        }
        let note = Note {
            topics: self.topics.save(),
            pending: pending.iter().map(|(partition, _)| name(partition)).collect(),
        };
        if note != before {
            store.seed(starts, encode(&note)).await?;
        }
        Ok(pending)
    }

    async fn find_start(&self, start: &Start, partition: &Partition, store: &dyn Store) -> Result<Found> {
        Ok(if store.peek(partition).await?.is_some() {
            Found::Checkpoint
        } else if self.progress.load(partition).await?.is_some() {
            Found::OnlyProgress
        } else {
            Found::Start(start.find(&self.site, partition).await?)
        })
    }
}

enum Found {
    Checkpoint,
    OnlyProgress,
    Start(Saved),
}
