//! A second copy of each checkpoint, committed to a memberless group on the source.
//! The usual lag tools can show it, and it stands in if the state topic is lost.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tracing::warn;
use twinlog_engine::operator::{Partition, Saved};
use twinlog_engine::pipeline::Place;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Commit};

use crate::checkpoint::worker_group;
use crate::state::{decode, encode, passing};

const EVERY: Duration = Duration::from_secs(2);
/// Thousands of lanes open at once, and one answer serves them all.
const FRESH: Duration = Duration::from_secs(1);
/// A broker writes one request's commits as one batch, which has a size limit.
const COMMITS_PER_REQUEST: usize = 1000;

type Committed = HashMap<(Arc<str>, i32), String>;

pub struct Progress {
    client: Arc<dyn Client>,
    pub group: String,
    /// Each checkpoint's offset, and all of it as a commit's metadata.
    unsent: Mutex<BTreeMap<Partition, (Offset, Arc<str>)>>,
    fetched: tokio::sync::Mutex<Option<(Instant, Committed)>>,
    has_warned: AtomicBool,
}

impl Progress {
    /// That of the source which the node at `place` works for.
    pub fn new(client: Arc<dyn Client>, place: &Place) -> Self {
        let group = format!("{}.progress", worker_group(place));
        Self { client, group, unsent: Mutex::default(), fetched: Default::default(), has_warned: false.into() }
    }

    pub(super) fn note(&self, partition: &Partition, saved: &Saved) {
        self.unsent.lock().insert(partition.clone(), (saved.offset, BASE64_STANDARD.encode(encode(saved)).into()));
    }

    pub(super) fn forget(&self, partition: &Partition) {
        self.unsent.lock().remove(partition);
    }

    pub(super) async fn keep_committing<T>(&self) -> T {
        loop {
            sleep(EVERY).await;
            self.commit().await;
        }
    }

    /// Copying does not depend on this, so a failure is only logged.
    pub(super) async fn commit(&self) {
        let Some(metadata) = self.client.last_metadata() else { return };
        let unsent: Vec<_> = {
            let mut unsent = self.unsent.lock();
            unsent.retain(|partition, _| {
                metadata.partition(&partition.topic, partition.index).as_ref() == Some(partition)
            });
            unsent.clone().into_iter().collect()
        };
        for part in unsent.chunks(COMMITS_PER_REQUEST) {
            let commit = |(partition, (offset, metadata)): &(Partition, (Offset, Arc<str>))| Commit {
                topic: partition.topic.clone(),
                index: partition.index,
                offset: *offset,
                metadata: metadata.to_string(),
            };
            match self.client.commit(&self.group, part.iter().map(commit).collect()).await {
                Ok(()) => {
                    let mut unsent = self.unsent.lock();
                    for (partition, saved) in part {
                        if unsent.get(partition) == Some(saved) {
                            unsent.remove(partition);
                        }
                    }
                }
                Err(error) if error.is_passing() || self.has_warned.swap(true, Relaxed) => {}
                Err(error) => warn!("lag tools cannot show the progress of {}: {error}", self.group),
            }
        }
    }

    pub async fn load(&self, partition: &Partition) -> Result<Option<Saved>> {
        let asked = Instant::now();
        if let Some((_, metadata)) = self.unsent.lock().get(partition) {
            return read(metadata).map(Some);
        }
        let mut fetched = self.fetched.lock().await;
        if fetched.as_ref().is_none_or(|(at, _)| *at + FRESH < asked) {
            let commits = self.client.committed(&self.group).await.map_err(passing)?.into_iter();
            *fetched =
                Some((Instant::now(), commits.map(|commit| ((commit.topic, commit.index), commit.metadata)).collect()));
        }
        let metadata = fetched.as_ref().and_then(|(_, all)| all.get(&(partition.topic.clone(), partition.index)));
        // Resetting the group's offsets by hand leaves no metadata, and says nothing of what was copied.
        let Some(metadata) = metadata.filter(|metadata| !metadata.is_empty()) else { return Ok(None) };
        read(metadata)
            .map(Some)
            .with_context(|| format!("cannot use the offset of group {} on {}", self.group, self.client.name()))
    }
}

fn read(metadata: &str) -> Result<Saved> {
    decode(&BASE64_STANDARD.decode(metadata).context("the saved state is damaged")?)
}
