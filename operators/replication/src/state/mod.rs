//! A cluster's state topic: all that twinlog remembers, in a compacted log with one partition per slot.
//!
//! Each process follows the whole topic. A write returns once the writer's own view includes it, so a writer can
//! always see whether another came first.

mod append;
mod changes;
mod events;
mod follow;
mod format;
mod pulse;
mod sweep;
mod view;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use futures::future::try_join_all;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use twinlog_engine::operator::{Partition, Passing, SLOTS};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::ResponseError::{ClusterAuthorizationFailed, GroupAuthorizationFailed, TopicAuthorizationFailed};
use twinlog_kafka::{Client, Isolation, Place};
use uuid::Uuid;

use self::append::Append;
use self::changes::Announcer;
pub use self::changes::{Changed, Changes};
pub use self::events::*;
use self::follow::{Followed, Follower};
pub use self::format::*;
pub use self::pulse::*;
pub use self::sweep::keep_sweeping;
pub use self::view::{LaneState, Published, View};
use crate::sites::create_own_topic;

/// The topic that holds twinlog's state on each cluster that it writes to.
pub const STATE_TOPIC: &str = "__twinlog_state";
/// Where the entries go that belong to no partition.
pub const PIPELINE_SLOT: usize = 0;

/// Reading back may take any time as long as it moves, but not this long without.
const STALL_TIME: Duration = Duration::from_secs(10);

/// Far below a batch's size limit.
const ENTRIES_PER_WRITE: usize = 250;

const SETTINGS: [(&str, &str); 5] = [
    ("cleanup.policy", "compact"),
    // The newest segment is never compacted, and every start reads it. So the topic holds a few minutes of writes.
    ("segment.bytes", "2097152"),
    ("segment.ms", "60000"),
    ("min.compaction.lag.ms", "60000"),
    ("delete.retention.ms", "3600000"),
];

pub struct StateTopic {
    client: Arc<dyn Client>,
    announcer: Announcer,
    running: OnceLock<(Vec<Slot>, JoinSet<()>)>,
}

struct Slot {
    followed: watch::Receiver<Followed>,
    /// Has the follower look for the topic at once.
    awaited: Arc<Notify>,
    appends: mpsc::UnboundedSender<Append>,
}

impl StateTopic {
    pub fn new(client: Arc<dyn Client>) -> Arc<Self> {
        Arc::new(Self { client, announcer: Announcer::new(), running: OnceLock::new() })
    }

    /// Creates the topic, or checks the one that is there.
    pub async fn create(&self) -> Result<()> {
        let cluster = self.client.name();
        let mut metadata = self.client.metadata().await?;
        if !metadata.topics.contains_key(STATE_TOPIC) {
            create_own_topic(&*self.client, STATE_TOPIC, SLOTS as i32, &SETTINGS).await?;
            metadata = self.client.fresh_metadata().await?;
        }
        let partitions = metadata.partitions(STATE_TOPIC).count();
        if partitions == 0 {
            return Err(self.missing());
        }
        ensure!(partitions == SLOTS, "{STATE_TOPIC} on {cluster} has {partitions} partitions, and must have {SLOTS}");
        let settings = self.client.topic_settings(STATE_TOPIC).await.unwrap_or_default();
        let policy = settings.get("cleanup.policy").map_or("compact", |setting| &setting.value);
        ensure!(policy == "compact", "{STATE_TOPIC} on {cluster} has cleanup.policy={policy}, and must have compact");
        Ok(())
    }

    /// Returns once the topic that is there now has gone.
    pub async fn deleted(&self) {
        let id = || self.client.last_metadata().and_then(|metadata| Some(metadata.topics.get(STATE_TOPIC)?.id));
        let first = id();
        // The broker that last answered may only have been behind.
        while id() == first || self.client.fresh_metadata().await.is_err() || id() == first {
            sleep(Duration::from_millis(500)).await;
        }
    }

    /// Waits until the view includes all that was written before this call. A topic that is not there says nothing.
    pub async fn catch_up(&self, slot: usize) -> Result<()> {
        let Some(partition) = partition(&*self.client, slot).await? else { return self.wait(slot, None, 0).await };
        let end = self.client.offset(&partition, Place::End(Isolation::Uncommitted)).await.map_err(passing)?;
        self.wait(slot, Some(partition.topic_id), end).await
    }

    /// For a link's source, whose state a one-way link needs no right to read. Returns whether the view can be used.
    pub async fn catch_up_if_allowed(&self, slot: usize) -> Result<bool> {
        match self.catch_up(slot).await {
            Err(error) if error.is::<Passing>() => Err(error),
            outcome => Ok(outcome.is_ok()),
        }
    }

    /// Catches up with every slot. A damaged one is no error here, but for whoever reads it.
    pub async fn catch_up_all(&self) -> Result<()> {
        let catch_up = async |slot| match self.catch_up(slot).await {
            Err(_) if self.read(slot, |_| ()).is_err() => Ok(()),
            outcome => outcome,
        };
        try_join_all((0..SLOTS).map(catch_up)).await.map(drop)
    }

    /// Appends any number of entries, each to its slot. If it fails, some may have been written.
    pub async fn write_all(&self, entries: impl IntoIterator<Item = (usize, Entry)>) -> Result<()> {
        let mut slots = BTreeMap::<_, Vec<_>>::new();
        entries.into_iter().for_each(|(slot, entry)| slots.entry(slot).or_default().push(entry));
        let parts = slots.iter().flat_map(|(slot, all)| all.chunks(ENTRIES_PER_WRITE).map(move |part| (*slot, part)));
        let writes: Vec<_> = parts.map(|(slot, part)| self.write(slot, part.to_vec())).collect();
        try_join_all(writes).await.map(drop)
    }

    /// Appends entries, all or none, removes what they supersede, and waits until the view includes them.
    pub async fn write(&self, slot: usize, mut entries: Vec<Entry>) -> Result<()> {
        let superseded: Vec<_> =
            self.read(slot, |view| entries.iter().flat_map(|entry| view.superseded_by(&entry.key())).collect())?;
        entries.extend(superseded.into_iter().map(Entry::Removed));
        let (answer, appended) = oneshot::channel();
        self.slot(slot).appends.send(Append::new(entries, answer)).ok();
        match appended.await?.map_err(passing)? {
            Some((topic, end)) => self.wait(slot, Some(topic), end).await,
            None => Err(self.missing()),
        }
    }

    /// Looks at a slot, as far as it has been read. Damaged state is an error, and never reads as nothing saved.
    pub fn read<T>(&self, slot: usize, look: impl FnOnce(&View) -> T) -> Result<T> {
        let followed = self.slot(slot).followed.borrow();
        match &followed.damage {
            Some(damage) => Err(anyhow!("cannot use {STATE_TOPIC}/{slot} on {}: {damage}", self.client.name())),
            None => Ok(look(&followed.view)),
        }
    }

    /// Gathers something from every slot that is not damaged.
    pub fn gather<T>(&self, look: impl Fn(&View) -> Vec<T>) -> Vec<T> {
        (0..SLOTS).flat_map(|slot| self.read(slot, &look).unwrap_or_default()).collect()
    }

    /// Hears of what is read from now on.
    pub fn changes(&self) -> Changes {
        self.announcer.listen()
    }

    /// Waits until a slot's view passes a test.
    pub async fn until(&self, slot: usize, test: impl Fn(&View) -> bool) {
        self.slot(slot).followed.clone().wait_for(|followed| test(&followed.view)).await.ok();
    }

    pub fn read_lane<T>(&self, key: &LaneKey, look: impl FnOnce(&LaneState) -> T) -> Result<T> {
        self.read(key.slot(), |view| look(view.lanes.get(key).unwrap_or(&LaneState::default())))
    }

    async fn wait(&self, slot: usize, topic: Option<Uuid>, end: Offset) -> Result<()> {
        let mut followed = self.slot(slot).followed.clone();
        loop {
            let failure = match &*followed.borrow_and_update() {
                now if now.damage.is_some() || (now.topic == topic && now.offset >= end) => break,
                now => now.failure.clone(),
            };
            if let Some(failure) = failure.filter(|failure| !failure.is_passing()) {
                return Err(failure.into());
            }
            self.slot(slot).awaited.notify_one();
            let stalled = || format!("{STATE_TOPIC} on {} cannot be read", self.client.name());
            timeout(STALL_TIME, followed.changed()).await.ok().with_context(stalled).context(Passing)??;
        }
        self.read(slot, |_| ())
    }

    fn missing(&self) -> anyhow::Error {
        anyhow!("{STATE_TOPIC} does not exist on {}", self.client.name()).context(Passing)
    }

    fn slot(&self, slot: usize) -> &Slot {
        let start = || {
            let (reader, mut tasks) = (self.client.reader(Isolation::Uncommitted, None), JoinSet::new());
            let slots = (0..SLOTS).map(|slot| {
                let ((publish, followed), (appends, queue)) =
                    (watch::channel(Followed::default()), mpsc::unbounded_channel());
                let (client, reader, awaited) = (self.client.clone(), reader.clone(), Arc::new(Notify::new()));
                let announcer = self.announcer.clone();
                tasks.spawn(Follower { client, reader, slot, publish, announcer, awaited: awaited.clone() }.run());
                tasks.spawn(append::run(self.client.clone(), slot, queue));
                Slot { followed, awaited, appends }
            });
            (slots.collect(), tasks)
        };
        &self.running.get_or_init(start).0[slot]
    }
}

async fn partition(client: &dyn Client, slot: usize) -> twinlog_kafka::Result<Option<Partition>> {
    Ok(client.metadata().await?.partition(STATE_TOPIC, slot as i32))
}

/// Marks the errors that come with an ordinary change of leader, so that they reopen a lane without holding it.
pub fn passing(error: twinlog_kafka::Error) -> anyhow::Error {
    if error.is_passing() { anyhow::Error::new(error).context(Passing) } else { error.into() }
}

/// Whether twinlog lacks a right.
pub fn is_denied(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<twinlog_kafka::Error>().and_then(|error| error.code());
    matches!(code, Some(TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed))
}
