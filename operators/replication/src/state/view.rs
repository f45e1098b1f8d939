//! What one slot of the state topic says, after all entries so far. Compaction must not change it, so an entry is
//! judged against others of its own kind only: the highest term wins.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::discriminant;
use std::sync::Arc;
use std::time::SystemTime;

use twinlog_engine::Result;
use twinlog_engine::operator::Saved;

use super::events::{Arrival, Orphans, PartitionKey};
use super::format::{
    Claim, Entry, GroupKey, Held, HeldKey, Key, LaneKey, Ownership, SiteKey, TopicIds, TopicKey, TopicPair, decode,
    encode,
};
use super::pulse::{Pulse, PulseKey};
use crate::runs::{Marks, Runs};
use crate::topic_sync::{Baseline, BaselineKey};

#[derive(Default)]
pub struct View {
    pub lanes: HashMap<LaneKey, LaneState>,
    pub orphans: HashMap<PartitionKey, Orphans>,
    pub pulses: HashMap<PulseKey, Arc<Pulse>>,
    pub lost: HashMap<SiteKey, SystemTime>,
    pub former_ids: HashMap<SiteKey, Vec<Arc<str>>>,
    pub arrivals: HashMap<GroupKey, Arrival>,
    pub groups: BTreeMap<GroupKey, Ownership>,
    pub topics: HashMap<TopicKey, TopicPair>,
    pub sites: HashMap<SiteKey, Arc<str>>,
    pub seeded: HashMap<String, Vec<u8>>,
    pub held: HashMap<HeldKey, Held>,
    /// Every cluster that has published runs in this slot.
    pub origins: BTreeSet<Arc<str>>,
    pub baselines: HashMap<BaselineKey, Baseline>,
}

#[derive(Default)]
pub struct LaneState {
    pub claim: Option<Claim>,
    /// Encoded, which takes a fraction of the memory.
    checkpoint: Option<(u64, Box<[u8]>)>,
    pub published: Option<Published>,
    /// The keys that are in the log, so that superseded ones can be removed.
    keys: Vec<TermKey>,
}

/// A lane's [`Key`], without the lane.
#[derive(Clone, Copy, PartialEq)]
struct TermKey {
    term: u64,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Claim { claimant: u64 },
    Checkpoint,
    Runs { is_recent: bool },
}

impl TermKey {
    fn of(key: &Key) -> Option<(&LaneKey, Self)> {
        let kind = match *key {
            Key::Claim { claimant, .. } => Kind::Claim { claimant },
            Key::Checkpoint { .. } => Kind::Checkpoint,
            _ => Kind::Runs { is_recent: matches!(key, Key::RecentRuns { .. }) },
        };
        key.term().map(|(lane, term)| (lane, Self { term, kind }))
    }

    fn in_lane(self, lane: &LaneKey) -> Key {
        let (lane, term) = (lane.clone(), self.term);
        match self.kind {
            Kind::Claim { claimant } => Key::Claim { lane, term, claimant },
            Kind::Checkpoint => Key::Checkpoint { lane, term },
            Kind::Runs { is_recent: false } => Key::Runs { lane, term },
            Kind::Runs { is_recent: true } => Key::RecentRuns { lane, term },
        }
    }
}

#[derive(Clone)]
pub struct Published {
    term: u64,
    base: Marks,
    pub topics: TopicIds,
    pub runs: Arc<Runs>,
}

impl LaneState {
    pub fn saved(&self) -> Option<Saved> {
        self.checkpoint.as_ref().map(|(_, saved)| decode(saved).expect("the view encoded it"))
    }

    /// The keys that it has in the log.
    pub(super) fn keys(&self, lane: &LaneKey) -> impl Iterator<Item = Key> {
        self.keys.iter().map(|key| key.in_lane(lane))
    }

    /// The lane's runs, unless they were made for other topics of the same name.
    pub fn runs(&self, topics: TopicIds) -> Option<Arc<Runs>> {
        self.published.as_ref().filter(|published| published.topics == topics).map(|published| published.runs.clone())
    }
}

impl View {
    pub(crate) fn apply(&mut self, entry: Entry) -> Result<()> {
        if let Some((lane, key)) = TermKey::of(&entry.key()) {
            let keys = &mut self.lane(lane.clone()).keys;
            keys.retain(|other| *other != key);
            keys.extend((!matches!(entry, Entry::Removed(_))).then_some(key));
            if keys.is_empty() {
                self.lanes.remove(lane);
            }
        }
        match entry {
            Entry::Claim(lane, claim) => {
                let current = &mut self.lane(lane).claim;
                if current.as_ref().is_none_or(|current| claim.term > current.term) {
                    *current = Some(claim);
                }
            }
            // One that a former owner saves late is still true, and so as good a place to start as any.
            Entry::Checkpoint(lane, term, saved) => {
                let current = &mut self.lane(lane).checkpoint;
                if current.as_ref().is_none_or(|(current, _)| term >= *current) {
                    *current = Some((term, encode(&saved).into()));
                }
            }
            Entry::Runs(lane, term, all) => {
                self.origins.insert(lane.reader.clone());
                let current = &mut self.lane(lane).published;
                if current.as_ref().is_none_or(|current| term >= current.term) {
                    let mut runs = Runs::default();
                    runs.unpack(0, &all.runs)?;
                    *current = Some(Published { term, base: runs.marks(), topics: all.topics, runs: Arc::new(runs) });
                }
            }
            Entry::RecentRuns(lane, term, recent) => {
                let published = self.lane(lane).published.as_mut();
                if let Some(published) = published.filter(|all| (all.term, all.base) == (term, recent.base)) {
                    Arc::make_mut(&mut published.runs).unpack(recent.kept, &recent.runs)?;
                }
            }
            Entry::Orphans(key, orphans) => drop(self.orphans.insert(key, orphans)),
            Entry::Removed(Key::Orphans(key)) => drop(self.orphans.remove(&key)),
            Entry::Pulse(key, pulse) => drop(self.pulses.insert(key, pulse)),
            Entry::Removed(Key::Pulse(key)) => drop(self.pulses.remove(&key)),
            Entry::Lost(key, at) => drop(self.lost.insert(key, at)),
            Entry::Removed(Key::Lost(key)) => drop(self.lost.remove(&key)),
            Entry::FormerIds(key, ids) => drop(self.former_ids.insert(key, ids)),
            Entry::Arrival(key, arrival) => {
                if self.arrivals.get(&key).is_none_or(|current| arrival.term >= current.term || arrival.at > current.at)
                {
                    self.arrivals.insert(key, arrival);
                }
            }
            Entry::Removed(Key::Arrival(key)) => drop(self.arrivals.remove(&key)),
            Entry::Group(key, mut ownership) => {
                if let Some(current) = self.groups.remove(&key).filter(|current| current.topic == ownership.topic) {
                    let ceiling = current.ceiling.max(ownership.ceiling);
                    ownership =
                        Ownership { ceiling, ..if current.term > ownership.term { current } else { ownership } };
                }
                self.groups.insert(key, ownership);
            }
            Entry::Topic(key, pair) => drop(self.topics.insert(key, pair)),
            Entry::Site(key, id) => drop(self.sites.insert(key, id)),
            Entry::Seeded(group, note) => drop(self.seeded.insert(group, note)),
            Entry::Removed(Key::Group(key)) => drop(self.groups.remove(&key)),
            Entry::Held(key, held) => drop(self.held.insert(key, held)),
            Entry::Removed(Key::Held(key)) => drop(self.held.remove(&key)),
            Entry::Removed(Key::Topic(key)) => drop(self.topics.remove(&key)),
            Entry::Baseline(key, baseline) => drop(self.baselines.insert(key, baseline)),
            Entry::Removed(Key::Baseline(key)) => drop(self.baselines.remove(&key)),
            Entry::Removed(_) => {}
        }
        Ok(())
    }

    /// Every id that any of a pipeline's clusters had before it was replaced.
    pub fn former_ids_in(&self, pipeline: &str) -> Vec<Arc<str>> {
        self.former_ids.iter().filter(|(key, _)| key.pipeline == pipeline).flat_map(|(_, ids)| ids.clone()).collect()
    }

    /// The keys of earlier terms that an entry with this key makes useless.
    pub(super) fn superseded_by(&self, key: &Key) -> Vec<Key> {
        let Some((lane, new)) = TermKey::of(key) else { return Vec::new() };
        let keys = self.lanes.get(lane).into_iter().flat_map(|lane| &lane.keys);
        let old = keys.filter(|old| discriminant(&old.kind) == discriminant(&new.kind) && old.term < new.term);
        old.map(|old| old.in_lane(lane)).collect()
    }

    fn lane(&mut self, key: LaneKey) -> &mut LaneState {
        self.lanes.entry(key).or_default()
    }
}
