//! `checkpoint`: keeps each lane's position in a cluster's state topic, and shares the lanes out through a group there.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc::UnboundedSender;
use twinlog_engine::operator::{self, Partition, Passing, Receipt, Saved, SlotChange, Store, Superseded, Tracker};
use twinlog_engine::pipeline::{Config, Period, Place, Problem};
use twinlog_engine::{Error, Offset, Result, async_trait};

use crate::link::Link;
use crate::mirror::MirrorConfig;
use crate::remedy::Remedy;
use crate::sites::{Site, check_cluster};
use crate::source::KafkaSourceConfig;
use crate::state::{Claim, Entry, Held, HeldKey, Key, LaneKey, PIPELINE_SLOT, STATE_TOPIC, StateTopic, encode};

/// Saves how far the sinks before it are, so that any worker can go on from there.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckpointConfig {
    /// The cluster that keeps the checkpoints. After a `mirror`, it is the one written to.
    pub cluster: String,
    /// How often a partition that has moved is saved.
    #[serde(default = "every_second")]
    every: Period,
}

fn every_second() -> Period {
    Period(Duration::from_secs(1))
}

impl Config for CheckpointConfig {
    type Node = Checkpoint;

    fn check(&self, place: &Place) -> Vec<Problem> {
        check_cluster(place, "cluster", &self.cluster).into_iter().collect()
    }

    fn build(&self, place: &Place) -> Result<Checkpoint> {
        let mirrored = place.flow::<MirrorConfig>().next().and(KafkaSourceConfig::feeding(place).ok());
        Ok(Checkpoint {
            site: Site::named(place, &self.cluster)?,
            link: mirrored.map(|source| Link::between(place, &source.cluster, &self.cluster)).transpose()?,
            pipeline: place.pipeline().to_owned(),
            group: worker_group(place),
            every: self.every.0,
        })
    }
}

/// The consumer group through which workers share the partitions of this node's source.
pub fn worker_group(place: &Place) -> String {
    format!("twinlog.{}.{}", place.pipeline(), place.source_name())
}

pub struct Checkpoint {
    site: Site,
    /// Set if the source feeds a `mirror`.
    link: Option<Link>,
    pipeline: String,
    group: String,
    every: Duration,
}

impl Checkpoint {
    /// Two pipelines that mirrored one partition would share a producer id, so they must meet under one key.
    fn key(&self, partition: &Partition) -> LaneKey {
        let key = LaneKey::mirrored(partition);
        if self.link.is_some() { key } else { LaneKey { reader: self.group.as_str().into(), ..key } }
    }

    fn held_key(&self, partition: &Partition) -> HeldKey {
        HeldKey { lane: self.key(partition), pipeline: self.pipeline.clone() }
    }

    /// Why a partition is held, as far as the state has been read.
    pub fn held(&self, partition: &Partition) -> Result<Option<Held>> {
        let key = self.held_key(partition);
        self.site.state.read(key.lane.slot(), |view| view.held.get(&key).cloned())
    }

    /// Claims a partition from this pipeline's last owner or, if `from_anyone`, from another pipeline's too.
    pub async fn claim_from(&self, partition: &Partition, from_anyone: bool) -> Result<operator::Claim> {
        let (state, key) = (&self.site.state, self.key(partition));
        state.catch_up(key.slot()).await?;
        let last = state.read_lane(&key, |lane| lane.claim.clone())?;
        if let Some(other) = last.as_ref().filter(|claim| claim.pipeline != self.pipeline && !from_anyone) {
            let (owner, site) = (&other.pipeline, self.site.name());
            return Err(Remedy::TakeOver.of(format!("the pipeline `{owner}` copies it to {site}")));
        }
        let term = last.map_or(1, |claim| claim.term.saturating_add(1));
        let claim = Claim { term, claimant: fastrand::u64(..), pipeline: self.pipeline.clone() };
        let mut tracker = SaveCheckpoints { state: state.clone(), key, claim, every: self.every, saved: None };
        tracker.write(Entry::Claim(tracker.key.clone(), tracker.claim.clone())).await?;
        // Read after the claim, since the last owner could save until then.
        let saved = state.read_lane(&tracker.key, |lane| lane.saved())?;
        tracker.saved = saved.as_ref().map(encode);
        Ok(operator::Claim { term, saved, tracker: Box::new(tracker) })
    }

    async fn prepare(&self) -> Result<()> {
        match &self.link {
            Some(link) => link.verify().await,
            None => self.site.state.create().await,
        }
    }
}

#[async_trait]
impl Store for Checkpoint {
    async fn share(&self, changes: UnboundedSender<SlotChange>) -> Result<()> {
        tokio::select! {
            prepared = self.prepare() => prepared?,
            () = changes.closed() => return Ok(()),
        }
        let lost = async {
            match &self.link {
                Some(link) => link.lost().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            error = lost => Err(error),
            left = self.site.client.join(&self.group, STATE_TOPIC, changes) => Ok(left?),
            () = self.site.state.deleted() => Err(anyhow!("{STATE_TOPIC} was deleted on {}", self.site.name())),
        }
    }

    async fn claim(&self, partition: &Partition) -> Result<operator::Claim> {
        // A worker that was cut off together with a lost site may get its slots back before it has heard of that.
        if let Some(link) = &self.link {
            link.check_not_lost().await?;
        }
        self.claim_from(partition, false).await
    }

    async fn set_held(&self, partition: &Partition, held: Option<(&Error, Option<Offset>)>) -> Result<()> {
        let held =
            held.map(|(error, offset)| Held { offset, reason: format!("{error:#}"), remedy: Remedy::behind(error) });
        let saved = self.held(partition)?;
        // An outage must not hide why the partition was held before it.
        if saved == held
            || saved.is_some_and(|saved| saved.remedy != Remedy::Wait)
                && held.as_ref().is_some_and(|held| held.remedy == Remedy::Wait)
        {
            return Ok(());
        }
        let key = self.held_key(partition);
        let entry = held.map_or_else(|| Entry::Removed(Key::Held(key.clone())), |held| Entry::Held(key.clone(), held));
        self.site.state.write(key.lane.slot(), vec![entry]).await
    }

    async fn released(&self, partition: &Partition) {
        let key = self.held_key(partition);
        self.site.state.until(key.lane.slot(), |view| !view.held.contains_key(&key)).await;
    }

    async fn peek(&self, partition: &Partition) -> Result<Option<Saved>> {
        let key = self.key(partition);
        self.site.state.catch_up(key.slot()).await?;
        self.site.state.read_lane(&key, |lane| lane.saved())
    }

    async fn seeded(&self) -> Result<Option<Vec<u8>>> {
        self.prepare().await?;
        self.site.state.catch_up(PIPELINE_SLOT).await?;
        self.site.state.read(PIPELINE_SLOT, |view| view.seeded.get(&self.group).cloned())
    }

    async fn seed(&self, starts: Vec<(Partition, Saved)>, note: Vec<u8>) -> Result<()> {
        try_join_all(starts.into_iter().map(|(partition, saved)| {
            let key = self.key(&partition);
            self.site.state.write(key.slot(), vec![Entry::Checkpoint(key, 0, saved)])
        }))
        .await?;
        self.site.state.write(PIPELINE_SLOT, vec![Entry::Seeded(self.group.clone(), note)]).await
    }
}

struct SaveCheckpoints {
    state: Arc<StateTopic>,
    key: LaneKey,
    claim: Claim,
    every: Duration,
    /// Encoded, which takes a fraction of the memory.
    saved: Option<Vec<u8>>,
}

impl SaveCheckpoints {
    /// Succeeds only if the entry is in the log before any later claim, so that the next owner is sure to see it.
    async fn write(&self, entry: Entry) -> Result<()> {
        self.state.write(self.key.slot(), vec![entry]).await?;
        if self.state.read_lane(&self.key, |lane| lane.claim.as_ref() != Some(&self.claim))? {
            return Err(Error::new(Superseded).context(Passing));
        }
        Ok(())
    }
}

#[async_trait]
impl Tracker for SaveCheckpoints {
    fn every(&self) -> Duration {
        self.every
    }

    async fn commit(&mut self, receipt: &Receipt) -> Result<()> {
        let saved = Some(encode(&receipt.saved));
        if self.saved != saved {
            self.write(Entry::Checkpoint(self.key.clone(), self.claim.term, receipt.saved.clone())).await?;
            self.saved = saved;
        }
        Ok(())
    }
}
