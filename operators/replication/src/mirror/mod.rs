//! `mirror`: writes each batch to the same partition of another cluster, unopened, under the link's own producer id.
//!
//! Nothing is ever sent twice blindly. After any doubt the lane fails, and the next one reads the target to see what
//! arrived. `docs/replication.md` has the steps.

mod ambiguity;
mod backlog;
mod fence;
mod inbox;
mod lookout;
mod matching;
mod piece;
mod position;
mod refusal;
mod stream;
mod survivors;
mod tail;
mod takeover;
mod writer;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use futures::channel::mpsc;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use twinlog_engine::batch::{Batch, Header};
use twinlog_engine::operator::{LaneInfo, Operator, Partition, Passing, Sink};
use twinlog_engine::pipeline::{Config, Place, Problem};
use twinlog_engine::run::{Done, Share};
use twinlog_engine::{Offset, Result, async_trait};
use twinlog_kafka::{Isolation, Reader};

use self::ambiguity::Ambiguity;
use self::backlog::{Backlogs, Tally};
use self::inbox::{Inbox, Work};
pub use self::matching::is_copy;
use self::piece::Packer;
pub(crate) use self::position::Position;
pub use self::position::start_over;
pub use self::tail::Tail;
use self::writer::Writer;
use crate::checkpoint::CheckpointConfig;
use crate::link::Link;
use crate::link_id::{LinkId, Origin};
use crate::offset_sync::OffsetSyncConfig;
use crate::pulse::Reporter;
use crate::remedy::Remedy;
use crate::rename::Rename;
use crate::scan::Scan;
use crate::sites::{Site, check_cluster};
use crate::source::KafkaSourceConfig;
use crate::state::{decode, passing};

/// How long a lane waits for `topic_sync` to create its target.
const WAIT_FOR_TOPIC: Duration = Duration::from_secs(4);
/// Each takes a read from the target and two opened batches.
const COMPARING_AT_ONCE: usize = 32;

/// Copies records to the same topic and partition of another cluster, each exactly once and in order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MirrorConfig {
    /// The cluster to write to.
    pub cluster: String,
    /// What to do with copies that twinlog brought from a cluster which no `dedup` before this node drops.
    #[serde(default)]
    pub foreign_copies: ForeignCopies,
    /// Gives each copy a prefix, such as `{source}.{topic}`. By default a topic keeps its name.
    pub rename: Option<Rename>,
}

/// What to do with copies from a cluster outside the pipeline, such as those of an earlier migration.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ForeignCopies {
    /// Hold the partition, and say why.
    #[default]
    Hold,
    /// Carry them on as the source's own records.
    Copy,
}

impl Config for MirrorConfig {
    type Node = Mirror;

    fn check(&self, place: &Place) -> Vec<Problem> {
        let (name, cluster) = (place.name(), &self.cluster);
        let problem = |message: String, help: &str| Some(Problem::new("cluster", message, help));
        let problem = if KafkaSourceConfig::feeding(place).is_ok_and(|source| source.cluster == *cluster) {
            problem(format!("`{name}` would copy `{cluster}` onto itself"), "name the other cluster")
        } else if place.flow::<Self>().count() > 1 {
            let message = format!("`{}` feeds more than one mirror", place.source_name());
            problem(message, "give each mirror a source and a checkpoint of its own")
        } else if place.flow::<CheckpointConfig>().any(|checkpoint| checkpoint.cluster != *cluster) {
            let message = format!("`{name}` writes to `{cluster}`, but its checkpoint is kept on another cluster");
            problem(message, "name the same cluster in both, so that all who write there can see each other")
        } else if place.flow::<OffsetSyncConfig>().next().is_none()
            && place.all::<OffsetSyncConfig>().any(|sync| sync.places_groups_beside(cluster))
        {
            let message = format!("`{name}` has no `offset_sync`, so a group that moves could skip its records");
            problem(message, "put an `offset_sync` between it and its checkpoint")
        } else {
            KafkaSourceConfig::check_feeds(place, "cluster")
        };
        check_cluster(place, "cluster", cluster)
            .or(problem)
            .or_else(|| self.rename.as_ref()?.check(place))
            .into_iter()
            .collect()
    }

    fn build(&self, place: &Place) -> Result<Mirror> {
        let source = KafkaSourceConfig::feeding(place)?;
        let link = Link::between(place, &source.cluster, &self.cluster)?;
        let target = Target {
            node: place.name().to_owned(),
            reader: link.to.client.reader(Isolation::Uncommitted, None),
            site: link.to.clone(),
            is_relay: self.foreign_copies == ForeignCopies::Copy,
            comparing: Semaphore::new(COMPARING_AT_ONCE),
            suspects: Mutex::default(),
            backlogs: Tally::default(),
        };
        Ok(Mirror {
            reporter: Reporter::new(link.clone(), place),
            link: link.clone(),
            ambiguity: source.start.is_none().then(|| Ambiguity::new(link, source.selection(place))),
            target: Arc::new(target),
        })
    }
}

pub struct Mirror {
    target: Arc<Target>,
    link: Link,
    reporter: Reporter,
    /// `None` if the user has said where to start.
    ambiguity: Option<Ambiguity>,
}

/// What all lanes of one `mirror` share.
struct Target {
    node: String,
    site: Site,
    reader: Arc<dyn Reader>,
    is_relay: bool,
    /// Gives lanes their turns at comparing a tail.
    comparing: Semaphore,
    /// Source offsets of a batch that was refused. They go one by one, so that only the record at fault is held.
    suspects: Mutex<HashMap<Partition, Range<Offset>>>,
    backlogs: Tally,
}

#[async_trait]
impl Operator for Mirror {
    type Lane = MirrorLane;

    async fn open(&self, lane: &LaneInfo) -> Result<MirrorLane> {
        let (target, source) = (&self.target, &lane.partition);
        let saved: Option<Position> = lane.state.as_deref().map(decode).transpose()?;
        let partition = target.counterpart(source, saved.as_ref()).await?;
        // With its state and its progress gone, only this shows that the target was replaced.
        if saved.is_none() && self.link.has_orphans(source, &partition).await? {
            let (from, to) = (self.link.from.name(), self.link.to.name());
            return Err(Remedy::Rebuild.of(format!("{to} lacks records of which only the copies on {from} are left")));
        }
        if let (None, Some(ambiguity)) = (&saved, &self.ambiguity) {
            ambiguity.check(source, &partition).await?;
        }
        let (takeover, settings) = tokio::join!(
            takeover::plan(target, lane, &partition, saved),
            target.site.client.topic_settings(&source.topic)
        );
        let takeover = takeover?;
        // Without the right to see the limit, the broker's refusal finds it.
        let limit = settings.ok().and_then(|settings| settings.get("max.message.bytes")?.value.parse().ok());
        let packer = Packer { limit, suspects: target.suspects.lock().remove(source).unwrap_or_default() };

        let (work, arrivals) = mpsc::unbounded();
        let start = takeover.position.source;
        let inbox = Inbox::new(arrivals, start, packer.clone());
        let mut writer = Writer::new(target.clone(), lane, takeover.position, &takeover.tail, inbox);
        let tail = Box::new(takeover.tail);
        lane.tasks.spawn(async move { writer.run(tail).await });
        let (source, home) = (source.clone(), Origin::of(&partition.cluster));
        let backlogs = Backlogs::new(&target.backlogs);
        Ok(MirrorLane { source, home, target: target.clone(), backlogs, start, packer, work })
    }

    async fn serve(&self, share: &Share) -> Result<()> {
        if let Some(ambiguity) = &self.ambiguity {
            ambiguity.note_ends().await?;
        }
        self.reporter.keep_reporting(share).await
    }
}

impl Target {
    /// The partition that `source` is copied to. It must be the one that earlier copies went to.
    async fn counterpart(&self, source: &Partition, saved: Option<&Position>) -> Result<Partition> {
        let (client, cluster) = (&self.site.client, self.site.name());
        let saved = saved.filter(|saved| saved.topics.source == source.topic_id);
        let give_up = Instant::now() + WAIT_FOR_TOPIC;
        loop {
            let metadata = client.metadata().await.map_err(passing)?;
            match (metadata.partition(&source.topic, source.index), saved) {
                (_, Some(saved)) if saved.cluster != metadata.cluster_id => {
                    let (was, is) = (&saved.cluster, &metadata.cluster_id);
                    return Err(
                        Remedy::Rebuild.of(format!("{cluster} was replaced: its cluster id was {was}, and is {is}"))
                    );
                }
                (Some(partition), Some(saved)) if saved.topics.target != partition.topic_id => {
                    let reason =
                        format!("the topic was deleted and re-created on {cluster}, so the earlier copies are gone");
                    return Err(Remedy::Rebuild.of(reason));
                }
                (Some(partition), _) => return Ok(partition),
                (None, Some(_)) => return Err(anyhow!("the topic was deleted on {cluster}").context(Passing)),
                (None, None) if Instant::now() < give_up => sleep(Duration::from_millis(50)).await,
                (None, None) => bail!("{cluster} has no such partition, or twinlog is not authorized to see it"),
            }
        }
    }

    fn scan(&self, partition: &Partition, offsets: Range<Offset>) -> Scan {
        Scan::new(self.site.client.clone(), self.reader.clone(), partition.clone(), offsets)
    }
}

/// The part of a lane that runs on its worker thread: it readies batches, and leaves the waiting to a [`Writer`].
pub struct MirrorLane {
    source: Partition,
    home: Origin,
    target: Arc<Target>,
    backlogs: Backlogs,
    start: Offset,
    packer: Packer,
    work: mpsc::UnboundedSender<Work>,
}

impl MirrorLane {
    /// Whether a batch goes to the target. Whatever the graph says, a copy never goes back to its origin.
    fn admits(&self, header: &Header) -> Result<bool> {
        let at = header.base_offset;
        match LinkId::read(header.producer_id, &self.source.cluster) {
            Some(link) if link.origin == self.home => Ok(false),
            Some(_) if !self.target.is_relay => bail!(
                "offset {at} is a copy from a cluster outside this pipeline; set `foreign_copies: copy` to carry it on"
            ),
            Some(link) if link.is_relay => bail!(
                "offset {at} is a copy that `foreign_copies: copy` has carried on once already, so it may be going \
                 round a ring; add its cluster to the pipeline"
            ),
            _ => Ok(true),
        }
    }
}

impl Sink for MirrorLane {
    fn write(&mut self, batch: Batch, done: Done) {
        let backlog = self.target.site.client.quickest_write().and_then(|write| self.backlogs.add(&batch, write));
        let (pieces, fault) = self.packer.pack(&batch, backlog, |header| self.admits(header));
        self.work
            .unbounded_send(Work { pieces, fault, end: batch.span().end, source_end: batch.source_end(), done })
            .ok();
    }

    fn rewind(&self) -> Option<Offset> {
        Some(self.start)
    }
}
