//! One direction that MirrorMaker ran, and the first checkpoints that take a topic over from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use tokio::sync::Semaphore;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::Metadata;

use super::Adopted;
use super::beginning::Beginning;
use super::compare::{Comparison, Room, compare};
use super::connect::Stored;
use super::history::{self, Positions};
use super::log::{Log, Logs};
use crate::route::Route;
use crate::source::Start;

const PARTITIONS_AT_ONCE: usize = 64;

pub(super) struct Flow<'a> {
    pub route: &'a Route,
    pub stored: Stored,
    /// The links out of its target whose own targets have the source's records, and so must not get the copies.
    onward: Vec<&'a Route>,
    source: Side,
    target: Side,
    turns: Semaphore,
    room: Room,
}

struct Side {
    metadata: Arc<Metadata>,
    logs: Logs,
    groups: Positions,
}

impl<'a> Flow<'a> {
    pub(super) async fn new(route: &'a Route, all: &'a [Route], stored: Stored) -> Result<Self> {
        let (from, to) = (&route.link.from, &route.link.to);
        let is_linked = |from, to| all.iter().any(|it| it.link.from.name() == from && it.link.to.name() == to);
        let has_originals = |site| site == from.name() || is_linked(from.name(), site);
        let onward = all.iter().filter(|it| it.link.from.name() == to.name() && has_originals(it.link.to.name()));
        let side = async |site| {
            let groups = Positions::on(site, route).await?;
            anyhow::Ok(Side { metadata: site.client.metadata().await?, logs: Logs::of(site), groups })
        };
        let (source, target) = tokio::try_join!(side(from), side(to))?;
        let (turns, room) = (Semaphore::new(PARTITIONS_AT_ONCE), Room::default());
        Ok(Self { route, stored, onward: onward.collect(), source, target, turns, room })
    }

    /// The topics that it may have copied.
    pub(super) fn topics(&self) -> BTreeSet<&Arc<str>> {
        let from = &self.route.link.from;
        let topics = self.target.metadata.topics.keys().chain(self.stored.keys());
        topics.filter(|topic| self.route.topics.covers(topic) && from.is_home_of(topic)).collect()
    }

    /// Empty if nothing shows that the topic was copied.
    pub(super) async fn plan(&self, topic: &Arc<str>) -> Result<Vec<Beginning<'a>>> {
        let count = [&self.source, &self.target].map(|side| side.metadata.partitions(topic).count());
        let count = if count[0] > 0 { count[0] } else { count[1] };
        let plans = try_join_all((0..).take(count).map(|index| self.plan_partition(topic, index))).await?;
        let is_copied = self.stored.contains_key(topic) || plans.iter().any(|(is_copied, _)| *is_copied);
        Ok(plans.into_iter().filter(|_| is_copied).flat_map(|(_, beginnings)| beginnings).collect())
    }

    /// Also returns whether the partition shows that the topic was copied, or has been adopted.
    async fn plan_partition(&self, topic: &Arc<str>, index: i32) -> Result<(bool, Vec<Beginning<'a>>)> {
        let _turn = self.turns.acquire().await?;
        let [source, target] = [&self.source, &self.target].map(|side| side.metadata.partition(topic, index));
        let forward = !unbegun(&[self.route], source.as_ref()).await?.is_empty();
        let onward = unbegun(&self.onward, target.as_ref()).await?;
        if !forward && onward.is_empty() {
            return Ok((source.is_some(), Vec::new()));
        }
        let stored = self.stored.get(topic).and_then(|offsets| offsets.get(&index)).copied();
        let Some(target) = target else {
            let source = self.source.logs.open(source.expect("one of the two has it")).await?;
            let mut beginning = Beginning::at(self.route, &source, source.offsets.start);
            (beginning.report.stored, beginning.report.doubt) = (stored, stored.map(|_| self.lack_of(topic)));
            return Ok((false, vec![beginning]));
        };
        let target = self.target.logs.open(target).await?;
        // Under a prefix, all that the target has came from the source.
        let is_renamed = self.route.link.to.names.is_some();
        let (mut own_from, mut is_copied, mut beginnings) = (target.offsets.end, is_renamed, Vec::new());
        let mut doubt = None;
        if let Some(source) = source {
            let source = self.source.logs.open(source).await?;
            let copied_to = match stored {
                None if self.route.start.as_ref().is_some_and(Start::is_late) => {
                    history::first_copied(&source, &target).await?
                }
                stored => stored,
            };
            let mut comparison = compare(&source, &target, copied_to, &self.room).await?;
            let has_copies = comparison.found.last_copy.is_some();
            if is_renamed && stored.is_none() && !has_copies && !source.offsets.is_empty() && !target.offsets.is_empty()
            {
                comparison.doubt.get_or_insert("no offset is stored, and the target has other records".into());
            } else if stored.is_some() && !has_copies && !source.offsets.is_empty() && self.restamps(topic).await? {
                comparison
                    .doubt
                    .get_or_insert("the target sets its own timestamps, so no copy can be recognised".into());
            } else if !is_renamed && !onward.is_empty() {
                own_from = comparison.own_records_from(&source, &target).await?;
            }
            is_copied |= has_copies;
            if forward {
                beginnings.push(self.begin_after_copies([&source, &target], stored, comparison).await?);
            } else {
                doubt = comparison.doubt;
            }
        }
        for route in onward {
            beginnings.push(Beginning::past_copies(route, &target, own_from, doubt.clone()).await?);
        }
        Ok((is_copied, beginnings))
    }

    async fn begin_after_copies(
        &self,
        [source, target]: [&Log<'_>; 2],
        stored: Option<Offset>,
        Comparison { next, found, doubt }: Comparison,
    ) -> Result<Beginning<'a>> {
        let groups = [self.source.groups.within(source), self.target.groups.within(target)];
        let runs = history::runs([source, target], next, &found.runs, groups).await?;
        let is_lost = |at: Offset, log: &Log, moved: Offset| at > log.offsets.start && moved == 0;
        let on_source = groups[0].iter().filter(|(_, at)| is_lost(*at, source, runs.forward(*at)));
        let on_target = groups[1].iter().filter(|(_, at)| is_lost(*at, target, runs.back(*at)));
        let groups_at_start = on_source.chain(on_target).map(|(group, _)| group.clone()).collect();

        let mut beginning = Beginning::at(self.route, source, next);
        beginning.set_runs(&runs, &target.partition);
        let (beyond_stored, duplicates) = (found.beyond_stored, found.duplicates);
        beginning.report = Adopted { stored, beyond_stored, duplicates, groups_at_start, doubt, ..beginning.report };
        Ok(beginning)
    }

    async fn restamps(&self, topic: &str) -> Result<bool> {
        let settings = self.route.link.to.client.topic_settings(topic).await?;
        Ok(settings.get("message.timestamp.type").is_some_and(|setting| setting.value == "LogAppendTime"))
    }

    fn lack_of(&self, topic: &str) -> String {
        let to = &self.route.link.to;
        format!(
            "an offset is stored, but {} has no such partition of {}; check `rename`",
            to.name(),
            to.real_name(topic)
        )
    }
}

/// Those of `routes` that cover a partition and have no checkpoint in it.
async fn unbegun<'a>(routes: &[&'a Route], partition: Option<&Partition>) -> Result<Vec<&'a Route>> {
    let (mut unbegun, Some(partition)) = (Vec::new(), partition) else { return Ok(Vec::new()) };
    for route in routes.iter().filter(|route| route.topics.covers(&partition.topic)) {
        unbegun.extend(route.checkpoint(partition).await?.is_none().then_some(*route));
    }
    Ok(unbegun)
}
