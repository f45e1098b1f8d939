//! The groups that rounds pass over: the last look at each found nothing to do, and nothing has changed since.
//!
//! Kafka announces no commits or deletions, so their offsets and the target's log starts are still read. But that costs
//! far less than a look. While a broker is in trouble none rests, since it takes the others' answers to cut the wait
//! for it short.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use twinlog_engine::Offset;
use twinlog_engine::operator::Partition;
use twinlog_kafka::{Commit, End, Metadata};

use super::round::Round;
use super::survey::{Survey, ask_all};
use crate::state::{Changed, passing};

/// Only a look sees a third cluster. So groups that have rested this long take turns at one.
const SHORTEST_REST: Duration = Duration::from_secs(2);
const POSITIONS_PER_TURN: usize = 400;

#[derive(Default)]
pub(super) struct Resting {
    /// The one that has rested longest comes first.
    groups: VecDeque<Group>,
    /// What bears on all groups: the source's and the target's metadata, and the pipelines on the source.
    setting: Option<([Arc<Metadata>; 2], HashSet<String>)>,
}

/// What the last look saw. Each pair is the source's and the target's.
struct Group {
    name: Arc<str>,
    since: Instant,
    /// `None` where it is not listed.
    has_members: [Option<bool>; 2],
    /// The sum of its commits' digests.
    offsets: [u64; 2],
    topics: Vec<Arc<str>>,
    /// On the target: how far each log's start may move before it passes the group.
    floors: Vec<(Partition, Offset)>,
}

impl Resting {
    /// Wakes the groups that need a look, and returns the others. It adds to `changed` what the surveys show.
    pub(super) async fn sift(&mut self, surveys: &[Survey<'_>; 2], changed: &mut Changed) -> HashSet<Arc<str>> {
        let (metadata, pipelines) = (surveys.each_ref().map(|it| it.metadata.clone()), &surveys[0].pipelines);
        changed.is_all |= !self.setting.as_ref().is_some_and(|(known, known_pipelines)| {
            known.iter().zip(&metadata).all(|(known, now)| Arc::ptr_eq(known, now)) && known_pipelines == pipelines
        });
        self.setting = Some((metadata, pipelines.clone()));
        self.groups.retain(|group| {
            !changed.is_all
                && group.has_members == has_members(surveys.each_ref(), &group.name)
                && !group.topics.iter().any(|topic| changed.includes(topic))
        });

        let mut woken = 0;
        while woken < POSITIONS_PER_TURN
            && let Some(group) = self.groups.pop_front_if(|group| group.since.elapsed() >= SHORTEST_REST)
        {
            woken += group.floors.len().max(1);
        }

        let names = self.groups.iter().map(|group| group.name.clone()).collect();
        let logs: BTreeSet<_> = self.groups.iter().flat_map(|group| &group.floors).map(|(log, _)| log).collect();
        let logs: Vec<_> = logs.into_iter().cloned().collect();
        let (on_source, on_target, starts) = tokio::join!(
            read_offsets(&surveys[0], &names),
            read_offsets(&surveys[1], &names),
            surveys[1].site.client.ends(&logs, End::Oldest)
        );
        let is_all_read = on_source.len() + on_target.len() == 2 * names.len();
        let start_of = |log: &Partition| starts[logs.binary_search(log).ok()?];
        self.groups.retain(|group| {
            is_all_read
                && [on_source.get(&group.name), on_target.get(&group.name)] == group.offsets.each_ref().map(Some)
                && group.floors.iter().all(|(log, floor)| start_of(log).is_some_and(|start| start <= *floor))
        });
        self.groups.iter().map(|group| group.name.clone()).collect()
    }

    /// Lets those of a round's groups rest that are `settled`.
    pub(super) fn add(&mut self, round: &Round, settled: impl Fn(&str) -> bool) {
        let surveys = [&round.source, &round.target];
        let is_read = |name: &str| surveys.iter().all(|survey| !survey.unread_groups.contains_key(name));
        let group = |name: &Arc<str>| Group {
            name: name.clone(),
            since: Instant::now(),
            has_members: has_members(surveys, name),
            offsets: [0; 2],
            topics: Vec::new(),
            floors: Vec::new(),
        };
        let mut groups: Vec<_> = round.groups.iter().filter(|name| settled(name) && is_read(name)).map(group).collect();
        let place = |groups: &[Group], name: &str| groups.binary_search_by_key(&name, |group| &group.name).ok();
        for (key, source) in &round.positions {
            let Some(group) = place(&groups, &key.group).map(|place| &mut groups[place]) else { continue };
            group.topics.extend((group.topics.last() != Some(&key.topic)).then(|| key.topic.clone()));
            if let Ok(Some(placing)) = round.placing(source) {
                let offset = round.target.commits.get(key).map_or(Offset::MAX, |commit| commit.offset);
                group.floors.push((placing.target.clone(), offset.max(placing.log_start)));
            }
        }
        for (side, survey) in surveys.into_iter().enumerate() {
            for (key, commit) in &survey.commits {
                let Some(group) = place(&groups, &key.group).map(|place| &mut groups[place]) else { continue };
                group.offsets[side] = add_digest(group.offsets[side], commit);
            }
        }
        self.groups.extend(groups);
    }
}

fn has_members(surveys: [&Survey; 2], group: &str) -> [Option<bool>; 2] {
    surveys.map(|survey| survey.groups.get(group).copied())
}

/// Leaves out the groups that cannot be read.
async fn read_offsets<'a>(survey: &Survey<'_>, groups: &'a BTreeSet<Arc<str>>) -> HashMap<&'a Arc<str>, u64> {
    let client = &survey.site.client;
    let answers = ask_all(groups, |group| async move {
        Ok(client.committed(group).await.map_err(passing)?.iter().fold(0, add_digest))
    });
    answers.await.into_iter().filter_map(|(group, sum)| Some((group, sum.ok()?))).collect()
}

/// A sum, since commits come in any order.
fn add_digest(sum: u64, commit: &Commit) -> u64 {
    sum.wrapping_add(BuildHasherDefault::<DefaultHasher>::new().hash_one(commit))
}
