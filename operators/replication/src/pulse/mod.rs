//! Writes a link's [`Pulse`] to its target, so that commands can tell how fresh the copy is, even once the source or
//! the worker has gone.

mod backlog;
mod pulses;
mod uncopied;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tracing::debug;
use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, slot_of};
use twinlog_engine::pipeline::Place;
use twinlog_engine::run::Share;
use twinlog_kafka::End;

use self::backlog::Backlog;
pub use self::pulses::Pulses;
use crate::checkpoint::worker_group;
use crate::link::Link;
use crate::mesh::answers;
use crate::offset_sync::ask_all;
use crate::state::{Changed, Changes, Entry, Freshness, Key, Laggard, PIPELINE_SLOT, Pulse, PulseKey, View};

const EVERY: Duration = Duration::from_secs(1);
const WAIT_FOR_SOURCE: Duration = Duration::from_secs(3);
/// How long a silent worker's pulse is kept, while another is in contact with the source.
const KEPT: Duration = Duration::from_secs(60);

/// Where a link's `offset_sync` leaves word for its pulse.
pub fn group_freshness(place: &Place) -> Arc<Mutex<Freshness>> {
    place.shared(&worker_group(place), Arc::default)
}

pub struct Reporter {
    link: Link,
    key: PulseKey,
    config: String,
    groups: Arc<Mutex<Freshness>>,
}

/// What a worker has seen of the source.
struct Watch {
    backlogs: HashMap<Partition, Backlog>,
    /// The partitions that `backlogs` was last cut down to.
    owned: Arc<[Partition]>,
    contact: SystemTime,
    changes: Changes,
}

impl Reporter {
    pub fn new(link: Link, place: &Place) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let process = format!("{}:{}", host.display(), std::process::id());
        let key =
            PulseKey { link: worker_group(place), worker: place.workers().instance_id.clone().unwrap_or(process) };
        Self { link, key, config: place.config_hash(), groups: group_freshness(place) }
    }

    /// It writes only to a target that the link has verified, and leaves its last pulse once the source is lost.
    pub async fn keep_reporting<T>(&self, share: &Share) -> T {
        let source = self.link.key_of(&self.link.from);
        let may_run = |view: &View| view.sites.contains_key(&source) && !view.lost.contains_key(&source);
        loop {
            self.link.to.state.until(PIPELINE_SLOT, may_run).await;
            tokio::select! {
                biased;
                () = self.link.to.state.until(PIPELINE_SLOT, |view| !may_run(view)) => {}
                never = self.keep_beating(share) => never,
            }
        }
    }

    async fn keep_beating<T>(&self, share: &Share) -> T {
        let (contact, changes) = (SystemTime::now(), self.link.to.state.changes());
        let mut watch = Watch { backlogs: HashMap::new(), owned: Arc::default(), contact, changes };
        loop {
            if let Err(error) = self.beat(&share.partitions(), &mut watch).await {
                debug!("{}: no pulse: {error:#}", self.key.link);
            }
            sleep(EVERY).await;
        }
    }

    /// Notes where the partitions ended at the time `asked`.
    async fn look(&self, partitions: &Arc<[Partition]>, asked: SystemTime, earlier: &Pulses, watch: &mut Watch) {
        let (source, mut new) = (&self.link.from.client, BTreeSet::new());
        for (partition, end) in partitions.iter().zip(source.ends(partitions, End::Newest).await) {
            let Some(end) = end else { continue };
            match watch.backlogs.get_mut(partition) {
                Some(backlog) => {
                    backlog.grow(end, asked);
                    watch.contact = asked;
                }
                None => drop(new.insert((partition, end))),
            }
        }
        let starts = ask_all(&new, |(partition, _)| self.link.next_to_copy(partition));
        for (&(partition, end), start) in timeout(WAIT_FOR_SOURCE, starts).await.unwrap_or_default() {
            let Ok(start) = start else { continue };
            let inherited = earlier.for_partition(partition).and_then(|pulse| pulse.topics.of(&partition.topic));
            let backlog = Backlog::new(inherited.unwrap_or(asked), start);
            watch.backlogs.entry(partition.clone()).or_insert(backlog).grow(end, asked);
            watch.contact = asked;
        }
        // While the source is silent, nobody could learn its ends again.
        if !Arc::ptr_eq(partitions, &watch.owned)
            && (watch.contact == asked || watch.backlogs.is_empty() || answers(&self.link.from).await.is_ok())
        {
            let owned: HashSet<_> = partitions.iter().collect();
            watch.backlogs.retain(|partition, _| owned.contains(partition));
            watch.owned = partitions.clone();
        }
    }

    async fn beat(&self, partitions: &Arc<[Partition]>, watch: &mut Watch) -> Result<()> {
        let (earlier, last_contact) = (Pulses::read(&self.link, &self.key.link)?, watch.contact);
        let asked = SystemTime::now();
        self.look(partitions, asked, &earlier, watch).await;

        let (mut uncopied, mut slots, mut behind) = (0, 0, BTreeMap::new());
        let changed = Changed::take([&mut watch.changes]);
        for (partition, backlog) in &mut watch.backlogs {
            // A damaged slot is reported by its lanes.
            let copied = (changed.includes(&partition.topic) || backlog.is_behind())
                .then(|| self.link.copied(partition).unwrap_or(None));
            let span = backlog.shrink(copied.flatten());
            uncopied += self.link.own_records_in(partition, span);
            slots |= 1 << slot_of(&partition.topic, partition.index);
            if backlog.copied_until() < last_contact {
                let since = behind.entry(partition.topic.clone()).or_insert(asked);
                *since = backlog.copied_until().min(*since);
            }
        }
        let behind = behind.into_iter().map(|(name, since)| Laggard { name, since, reason: None }).collect();
        let (topics, mut groups) = (Freshness::new(behind, last_contact), self.groups.lock().clone());
        if groups.rest.is_none() {
            // Until this worker has synced, its groups are as their last owners left them.
            let inherited = earlier.current().filter(|pulse| pulse.slots & slots != 0).map(|pulse| &pulse.groups);
            groups = inherited.min_by_key(|groups| groups.rest).cloned().unwrap_or_default();
        }

        let (config, contact) = (self.config.clone(), watch.contact);
        let pulse = Pulse { at: SystemTime::now(), config, slots, contact, uncopied, topics, groups };
        let silent =
            earlier.all().filter(|(key, pulse)| contact == asked && **key != self.key && pulse.at + KEPT < contact);
        let mut entries: Vec<_> = silent.map(|(key, _)| Entry::Removed(Key::Pulse(key.clone()))).collect();
        entries.push(Entry::Pulse(self.key.clone(), Arc::new(pulse)));
        self.link.to.state.write(PIPELINE_SLOT, entries).await
    }
}
