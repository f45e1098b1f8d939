//! Checks that each target topic takes what its source holds, and that the source keeps it through an outage.

use std::sync::LazyLock;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use regex::Regex;
use twinlog_engine::operator::slot_of;
use twinlog_kafka::Place;

use super::Direction;
use super::report::{Findings, Kind, Level};
use super::scope::Class;
use super::survey::{Settings, Survey};
use crate::state::TopicKey;

/// The outage that every topic should survive. It is also how long Kafka keeps a tombstone by default.
const OUTAGE: Duration = Duration::from_secs(24 * 3600);

/// Stores, repartitioning and foreign-key joins.
static STREAMS_TOPICS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i).-(changelog|repartition|subscription-(registration|response)(-[0-9]+)?-topic)$")
        .expect("it is valid")
});

pub(super) async fn check(direction: &Direction<'_>, findings: &Findings) {
    let topics: Vec<_> = direction.selected(Class::Topic, direction.source).collect();
    // What the target does to copies can be told even while the source is down.
    let only_on_target = direction.selected(Class::Topic, direction.target.filter(|_| direction.source.is_none()));
    for name in topics.iter().copied().chain(only_on_target) {
        let topic = Topic { direction, name, findings };
        topic.check_streams();
        topic.check_partitions();
        topic.check_size();
        topic.check_timestamps();
        topic.check_cleanup();
    }
    join_all(topics.iter().map(async |name| Topic { direction, name, findings }.check_retention().await)).await;
}

/// Whether a topic's `cleanup.policy` includes `compact`, or `delete`.
pub(super) fn cleans_by(settings: &Settings, way: &str) -> bool {
    settings.get("cleanup.policy").is_some_and(|policy| policy.value.contains(way))
}

/// `None` for no limit.
fn limit(settings: &Settings, key: &str) -> Option<u64> {
    settings.get(key)?.value.parse().ok().filter(|&limit| limit != i64::MAX.unsigned_abs())
}

/// How far `before` or `after` the broker's clock a timestamp may lie. Kafka 3 also has one setting for both.
fn timestamp_limit(settings: &Settings, side: &str) -> Option<(u64, String)> {
    let keys = [side, "difference"].map(|side| format!("message.timestamp.{side}.max.ms"));
    keys.into_iter().find_map(|key| Some((limit(settings, &key)?, key)))
}

fn restamps(settings: &Settings) -> bool {
    settings.get("message.timestamp.type").is_some_and(|it| it.value == "LogAppendTime")
}

fn period(milliseconds: u64) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_millis(milliseconds))
}

/// One topic of one direction. Each check gives up, with `None`, where it lacks the facts.
struct Topic<'a> {
    direction: &'a Direction<'a>,
    name: &'a str,
    findings: &'a Findings,
}

impl Topic<'_> {
    fn ends(&self) -> (&str, &str) {
        (self.direction.route.link.from.name(), self.direction.route.link.to.name())
    }

    fn on_source(&self) -> Option<&Settings> {
        self.direction.source?.settings.get(self.name)
    }

    fn on_target(&self) -> Option<&Settings> {
        self.direction.target?.settings.get(self.name)
    }

    /// The target's defaults, for a topic that is yet to be created there.
    fn on_new_target(&self) -> Option<&Settings> {
        self.direction.target.filter(|target| !target.has_topic(self.name)).map(|target| &target.defaults)
    }

    fn check_streams(&self) {
        if STREAMS_TOPICS.is_match(self.name) {
            let problem = "a Kafka Streams internal topic is not copied in step with its application's offsets";
            let fix = "add it to `exclude_topics`, and let the application rebuild its state after a move";
            self.findings.warn(Kind::Streams, self.name, problem, fix);
        }
    }

    fn check_partitions(&self) -> Option<()> {
        let ((from, to), sides) = (self.ends(), [self.direction.source?, self.direction.target?]);
        let [source, target] = sides.map(|side| side.metadata.partitions(self.name).count());
        let is_synced = self.direction.sync.is_some_and(|sync| sync.topics.covers(self.name));
        if target == 0 && !is_synced {
            let problem = format!("{to} lacks it, and no `topic_sync` covers it");
            self.findings.fail(Kind::Missing, self.name, problem, format!("create it on {to}"));
        } else if (1..source).contains(&target) && !(is_synced && self.had_same_partitions(sides)) {
            let problem = format!("it has {source} partitions on {from} and {target} on {to}, so some are not copied");
            let fix = format!("add the rest on {to}, which moves the keys that its producers write");
            self.findings.fail(Kind::Partitions, self.name, problem, fix);
        }
        Some(())
    }

    /// If so, a worker adds the partitions by itself.
    fn had_same_partitions(&self, [source, target]: [&Survey; 2]) -> bool {
        let key = TopicKey { origin: source.metadata.cluster_id.clone(), topic: self.name.into() };
        let pair = target.site.state.read(slot_of(self.name, 0), |view| view.topics.get(&key).copied()).ok().flatten();
        let ids = [source, target].map(|side| side.metadata.topics[self.name].id);
        pair.is_some_and(|pair| pair.had_same_partitions && [pair.source, pair.target] == ids)
    }

    fn check_size(&self) -> Option<()> {
        const KEY: &str = "max.message.bytes";
        let ((from, to), source) = (self.ends(), self.on_source()?);
        // A new topic gets the source's own settings, but not those that it inherits.
        let inherits = !source.get(KEY)?.is_own;
        let target = self.on_target().or(self.on_new_target().filter(|_| inherits))?;
        let (source, target) = (limit(source, KEY)?, limit(target, KEY)?);
        (target < source).then(|| {
            let problem = format!("{from} takes records of {source} bytes, {to} of {target}");
            let key = if self.on_target().is_some() { KEY } else { "the brokers' message.max.bytes" };
            self.findings.fail(Kind::Size, self.name, problem, format!("raise {key} on {to} to {source}"));
        })
    }

    fn check_timestamps(&self) -> Option<()> {
        let (from, to) = self.ends();
        if self.on_target().is_some_and(restamps) {
            let problem = format!("{to} uses LogAppendTime, so each copy gets the time of its arrival");
            let fix = format!("set message.timestamp.type=CreateTime on {to}");
            self.findings.warn(Kind::Timestamps, self.name, problem, fix);
            return None;
        }
        let (source, target) = (self.on_source(), self.on_target().or(self.on_new_target())?);
        let is_stricter = |side, most| {
            source.is_some_and(|it| !restamps(it) && timestamp_limit(it, side).is_none_or(|(its, _)| its > most))
        };
        if let Some((most, key)) = timestamp_limit(target, "before") {
            let level = if is_stricter("before", most) { Level::Fail } else { Level::Warn };
            let problem =
                format!("{to} refuses records over {} old, as in a backfill or after an outage", period(most));
            self.findings.add(level, Kind::Timestamps, self.name, problem, format!("raise {key} on {to}"));
        }
        let (most, key) = timestamp_limit(target, "after").filter(|(most, _)| is_stricter("after", *most))?;
        let problem = format!("{to} refuses records over {} ahead of its clock, which {from} takes", period(most));
        self.findings.warn(Kind::Timestamps, self.name, problem, format!("raise {key} on {to}"));
        Some(())
    }

    fn check_cleanup(&self) -> Option<()> {
        let (from, to) = self.ends();
        (cleans_by(self.on_target()?, "compact") && !cleans_by(self.on_source()?, "compact")).then(|| {
            let problem = format!("{to} compacts it and {from} does not, so records are dropped or refused");
            self.findings.fail(Kind::Compaction, self.name, problem, "give both sides the same cleanup.policy");
        })
    }

    async fn check_retention(&self) -> Option<()> {
        let ((from, _), settings) = (self.ends(), self.on_source()?);
        let warn = |problem: String, key| {
            self.findings.warn(Kind::Retention, self.name, problem, format!("raise {key} on {from} to last a day"));
        };
        let below_outage = |way, key| {
            limit(settings, key)
                .filter(|&ms| cleans_by(settings, way) && Duration::from_millis(ms) < OUTAGE)
                .map(period)
        };
        if let Some(time) = below_outage("compact", "delete.retention.ms") {
            warn(format!("deletes on {from} are missed in an outage of over {time}"), "delete.retention.ms");
        }
        if let Some(time) = below_outage("delete", "retention.ms") {
            warn(format!("{time} of retention on {from} is the longest outage you can survive"), "retention.ms");
        } else if cleans_by(settings, "delete")
            && limit(settings, "retention.bytes").is_some()
            && self.is_cut_short().await?
        {
            warn(format!("its size limit leaves less than a day of records on {from}"), "retention.bytes");
        }
        Some(())
    }

    /// Whether a partition has lost records, and the first that is left is more recent than the outage.
    async fn is_cut_short(&self) -> Option<bool> {
        let (source, since) = (self.direction.source?, (jiff::Timestamp::now() - OUTAGE).as_millisecond());
        let trimmed = source.logs.get(self.name)?.iter().filter(|(_, span)| span.start > 0 && !span.is_empty());
        let answers = try_join_all(trimmed.map(async |(partition, span)| {
            source.site.client.offset(partition, Place::Time(since)).await.map(|first| first <= span.start)
        }));
        Some(self.findings.known(self.name, "retention", answers.await)?.contains(&true))
    }
}
