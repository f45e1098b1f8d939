//! Finds where each partition would go on from: what would hold it there, and how much lies ahead.

use std::collections::HashMap;

use futures::future::{join_all, try_join_all};
use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, Saved};

use super::Direction;
use super::clusters::check_id;
use super::report::{Findings, Kind};
use super::scope::Class;
use super::settings::cleans_by;
use super::survey::{Log, Survey};
use crate::mirror::Position;
use crate::state::LaneKey;

/// Returns how many offsets the direction has yet to read.
pub(super) async fn check(direction: &Direction<'_>, findings: &Findings) -> Option<u64> {
    let (source, target) = (direction.source?, direction.target?);
    // Why the state cannot be read is a finding of its own.
    target.state.as_ref().ok()?;
    let logs = direction.selected(Class::Topic, direction.source).filter_map(|topic| source.logs.get(topic));
    let unsaved = logs.flatten().filter(|(partition, _)| saved_on(target, partition).is_none());
    let stand_ins =
        unsaved.map(async |(it, _)| anyhow::Ok(direction.route.checkpoint(it).await?.map(|saved| (it, saved))));
    let known = join_all(stand_ins).await.into_iter().filter_map(|it| findings.known(source.name(), "progress", it));
    let positions = Positions { direction, source, target, progress: known.flatten().collect(), findings };
    let topics = direction.selected(Class::Topic, direction.source);
    join_all(topics.map(|topic| positions.check_topic(topic))).await.into_iter().sum()
}

fn saved_on(target: &Survey, partition: &Partition) -> Option<Saved> {
    target.site.state.read_lane(&LaneKey::mirrored(partition), |lane| lane.saved()).ok()?
}

struct Positions<'a> {
    direction: &'a Direction<'a>,
    source: &'a Survey,
    target: &'a Survey,
    /// The checkpoints that stand in where the target has none.
    progress: HashMap<&'a Partition, Saved>,
    findings: &'a Findings,
}

impl Positions<'_> {
    async fn check_topic(&self, topic: &str) -> Option<u64> {
        let log = self.source.logs.get(topic)?;
        let saved: Vec<_> = log.iter().map(|(partition, _)| self.saved(partition)).collect();
        for ((partition, _), saved) in log.iter().zip(&saved) {
            saved.as_ref().and_then(|saved| self.check_copies_remain(partition, saved));
        }
        let (backfill, _) = tokio::join!(self.backfill(log, &saved), self.check_writers(topic, &saved));
        match backfill {
            // The cluster has answered, so the fault lies with a file of offsets.
            Err(error) if !error.is::<twinlog_kafka::Error>() => {
                self.findings.fail(Kind::Start, topic, error, "until then it is held");
                None
            }
            backfill => self.findings.known(topic, "backfill", backfill),
        }
    }

    fn saved(&self, partition: &Partition) -> Option<Saved> {
        saved_on(self.target, partition).or_else(|| self.progress.get(partition).cloned())
    }

    /// A worker goes on only into the cluster and topic that its earlier copies went to.
    fn check_copies_remain(&self, partition: &Partition, saved: &Saved) -> Option<()> {
        let position = Position::within(saved).ok()??;
        let (topic, to) = (&partition.topic, self.target.name());
        let is_recreated = position.topics.source == partition.topic_id
            && check_id(self.target, &position.cluster, self.findings)
            && self.target.metadata.topics.get(topic)?.id != position.topics.target;
        is_recreated.then(|| {
            let problem = format!("it was deleted and created again on {to}, so the earlier copies are gone");
            self.findings.fail(Kind::Identity, topic, problem, "refill it with `twinlog rebuild`");
        })
    }

    async fn backfill(&self, log: &Log, saved: &[Option<Saved>]) -> Result<u64> {
        let ahead = log.iter().zip(saved).map(async |((partition, span), saved)| {
            let from = match (saved, &self.direction.route.start) {
                (Some(saved), _) => saved.offset,
                (None, Some(start)) => start.find(&self.source.site, partition).await?.offset,
                (None, None) => span.start,
            };
            anyhow::Ok(span.end.abs_diff(from.max(span.start).min(span.end)))
        });
        Ok(try_join_all(ahead).await?.into_iter().sum())
    }

    /// Applications may write on both sides, except before the first start and to a compacted topic.
    async fn check_writers(&self, topic: &str, saved: &[Option<Saved>]) -> Option<()> {
        let sides = [self.target, self.source];
        let is_undecided = self.direction.route.start.is_none() && saved.iter().all(Option::is_none);
        let is_compacted = sides.iter().filter_map(|side| side.settings.get(topic)).any(|it| cleans_by(it, "compact"));
        if !is_undecided && !is_compacted {
            return None;
        }
        for side in sides {
            self.findings.known(topic, "writers", side.has_own_records(topic).await).filter(|has| *has)?;
        }
        let mut names = sides.map(Survey::name);
        names.sort_unstable();
        let both = names.join(" and ");
        if is_undecided {
            let problem =
                format!("it will be held, since {both} both have records, which another mirror may have copied");
            let fix = "set `start` to `earliest` to copy them all, or to `latest` or a time";
            self.findings.fail(Kind::Start, topic, problem, fix);
        }
        is_compacted.then(|| {
            let problem = format!("it is compacted and written on both {both}, so a key's latest value can differ");
            self.findings.warn(Kind::Compaction, topic, problem, "write each key on one side only");
        })
    }
}
