//! Which of a topic's settings follow, and which changes are too dangerous to.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use twinlog_engine::Result;
use twinlog_kafka::ResponseError::{TopicAuthorizationFailed, UnknownTopicOrPartition};
use twinlog_kafka::{Setting, Topic};

use super::merge::{Holder, Item};
use super::plan::Planner;
use crate::link::Link;
use crate::sites::Site;
use crate::state::{STATE_TOPIC, passing};

type Settings = BTreeMap<String, Setting>;

/// Settings that name brokers or storage of their own site, that Kafka 4 has dropped, or that would refuse old copies.
const SITE_SPECIFIC: [&str; 8] = [
    "leader.replication.throttled.",
    "follower.replication.throttled.",
    "confluent.",
    "remote.",
    "local.retention.",
    "message.format.",
    "message.downconversion.",
    "message.timestamp.",
];

const IN_SYNC: &str = "min.insync.replicas";

/// Whether a change from the first value to the second does harm.
type Test = fn(&str, &str) -> bool;

/// The settings that can do harm, with the harm.
const GUARDED: [(&str, Test, &str); 9] = [
    ("retention.ms", lowers, "shorter retention deletes records"),
    ("retention.bytes", lowers, "shorter retention deletes records"),
    ("delete.retention.ms", lowers, "tombstones would go sooner"),
    ("min.compaction.lag.ms", lowers, "records would be compacted sooner"),
    ("max.compaction.lag.ms", lowers, "records would be compacted sooner"),
    ("cleanup.policy", changes_policy, "another cleanup policy can delete records"),
    ("max.message.bytes", lowers, "records that fit now would be refused"),
    (IN_SYNC, lowers, "acknowledged records would be on fewer replicas"),
    ("unclean.leader.election.enable", turns_on, "an unclean election loses records"),
];

fn lowers(old: &str, new: &str) -> bool {
    // Kafka writes "no limit" as a negative number.
    let amount = |text: &str| text.parse::<u64>().unwrap_or(u64::MAX);
    amount(new) < amount(old)
}

fn changes_policy(old: &str, new: &str) -> bool {
    ["compact", "delete"].iter().any(|policy| old.contains(policy) != new.contains(policy))
}

fn turns_on(old: &str, new: &str) -> bool {
    new == "true" && old != "true"
}

/// The topic's own settings that mean the same on any site.
pub fn portable(settings: &Settings) -> BTreeMap<String, String> {
    let own = settings.iter().filter(|(_, setting)| setting.is_own);
    own.filter(|(key, _)| !SITE_SPECIFIC.iter().any(|prefix| key.starts_with(prefix)))
        .map(|(key, setting)| (key.clone(), setting.value.clone()))
        .collect()
}

pub fn holder(topic: &Topic) -> Holder {
    topic.id.to_string().into()
}

/// Why a setting should not go from `old` to `new`, which is `None` for a default that is not known.
fn risk(key: &str, old: Option<&str>, new: Option<&str>, replicas: i16) -> Option<String> {
    let (_, does_harm, harm) = GUARDED.iter().find(|(guarded, ..)| *guarded == key)?;
    let Some((old, new)) = old.zip(new) else { return Some("the default that would apply is not known".into()) };
    if key == IN_SYNC && lowers(new, &replicas.to_string()) {
        return Some(format!("a replication factor of {replicas} cannot meet it"));
    }
    does_harm(old, new).then(|| harm.to_string())
}

/// A topic's own settings and the guarded ones. The dozens of others would only take memory.
async fn read(site: &Site, topic: &str) -> twinlog_kafka::Result<Settings> {
    let mut settings = site.client.topic_settings(topic).await?;
    settings.retain(|key, setting| setting.is_own || GUARDED.iter().any(|(guarded, ..)| guarded == key));
    Ok(settings)
}

/// Why a topic that a link's target has would not keep all that the source's holds, as when a producer has made the
/// broker create it.
pub async fn unfit_for_copies(link: &Link, topic: &str) -> Result<Option<String>> {
    let (source, target) = link.metadata().await?;
    match [source, target].map(|metadata| metadata.partitions(topic).count()) {
        [_, 0] => return Ok(None),
        [wanted, has] if has < wanted => return Ok(Some(format!("has only {has} of {wanted} partitions"))),
        _ => {}
    }
    let (wanted, has) = tokio::try_join!(read(&link.from, topic), read(&link.to, topic))?;
    let mut losses = GUARDED.iter().filter(|(key, ..)| key.starts_with("retention.") || *key == "cleanup.policy");
    Ok(losses.find_map(|(key, does_harm, _)| {
        let (wanted, has) = (wanted.get(*key).filter(|setting| setting.is_own)?, has.get(*key)?);
        does_harm(&wanted.value, &has.value).then(|| format!("has {key}={} and not {}", has.value, wanted.value))
    }))
}

impl Planner<'_> {
    pub async fn plan_settings(&mut self) -> Result<()> {
        let (sync, [source, target]) = (self.sync, self.metadata.clone());
        let is_shared = |name: &&Arc<str>| sync.topics.covers(name) && target.topics.contains_key(*name);
        let names: Vec<_> = source.topics.keys().filter(is_shared).collect();
        self.plan.topics = names.len();
        let sites = [&sync.link.from, &sync.link.to];
        let [on_source, on_target] = sites.map(|site| join_all(names.iter().map(|name| read(site, name))));
        let (on_source, on_target, of_state) = tokio::join!(on_source, on_target, read(sites[1], STATE_TOPIC));
        let (on_source, on_target) = (self.readable(sites[0], on_source)?, self.readable(sites[1], on_target)?);

        // A topic that overrides a default hides it, but others show it.
        let inherited = on_target.iter().chain(&of_state).flatten().filter(|(_, setting)| !setting.is_own);
        let mut defaults = BTreeMap::new();
        defaults.extend(inherited.map(|(key, setting)| (key, setting.value.as_str())));

        for (name, settings) in names.into_iter().zip(on_source.iter().zip(&on_target)) {
            if !settings.0.is_empty() && !settings.1.is_empty() {
                self.plan_topic(name, [&source.topics[name], &target.topics[name]], settings.into(), &defaults);
            }
        }
        Ok(())
    }

    fn plan_topic(
        &mut self,
        name: &Arc<str>,
        topics: [&Topic; 2],
        settings: [&Settings; 2],
        defaults: &BTreeMap<&String, &str>,
    ) {
        let item = |key| Item::Setting { topic: name.clone(), key };
        let values: [BTreeMap<_, _>; 2] =
            settings.map(|all| portable(all).into_iter().map(|(key, value)| (item(key), value)).collect());
        // Sides with different numbers of replicas may each have a minimum of their own.
        let (in_sync, replicas) = (item(IN_SYNC.into()), topics.map(|topic| topic.replication_factor));
        let is_local = replicas[0] != replicas[1] && values.iter().all(|side| side.contains_key(&in_sync));
        let covers = |item: &Item| !is_local || *item != in_sync;

        for change in self.merge(self.sync.settings, &topics.map(holder), values, covers) {
            let Item::Setting { key, .. } = &change.key.item else { continue };
            let old = settings[1].get(key).map(|setting| setting.value.as_str());
            let new = change.baseline.version.value.as_deref().or(defaults.get(key).copied());
            let risk = risk(key, old, new, replicas[1]);
            self.admit(change, risk);
        }
    }

    /// Leaves the settings empty for a topic that has just gone, or that we may not look at.
    fn readable(&mut self, site: &Site, answers: Vec<twinlog_kafka::Result<Settings>>) -> Result<Vec<Settings>> {
        let mut refusals = Vec::new();
        let all = answers.into_iter().map(|answer| {
            answer.or_else(|error| {
                match error.code() {
                    Some(UnknownTopicOrPartition) => {}
                    Some(TopicAuthorizationFailed) => refusals.push(error),
                    _ => return Err(passing(error)),
                }
                Ok(Settings::new())
            })
        });
        let all = all.collect::<Result<_>>()?;
        if let Some(first) = refusals.first() {
            let message = format!("those of {} topics are not compared: {first}", refusals.len());
            let fix = "grant DescribeConfigs on them, or set `topic_settings: off`";
            self.blind_spot(format!("topic settings on {}", site.name()), message, fix);
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_risky_in_one_direction_only() {
        let safe_changes = [
            ("retention.ms", "1000", "-1"),
            ("retention.bytes", "9", "10"),
            ("delete.retention.ms", "0", "86400000"),
            ("min.compaction.lag.ms", "0", "1"),
            ("max.compaction.lag.ms", "60000", "9223372036854775807"),
            ("max.message.bytes", "1048588", "2000000"),
            (IN_SYNC, "1", "3"),
            ("unclean.leader.election.enable", "true", "false"),
        ];
        for (key, old, new) in safe_changes {
            assert_eq!(risk(key, Some(old), Some(new), 3), None, "{key}");
            assert!(risk(key, Some(new), Some(old), 3).is_some(), "{key}");
            assert!(risk(key, Some(old), None, 3).is_some(), "{key}");
        }
    }

    #[test]
    fn only_the_same_policy_and_a_minimum_within_reach_are_safe() {
        assert_eq!(risk("cleanup.policy", Some("compact,delete"), Some("delete,compact"), 3), None);
        assert!(risk("cleanup.policy", Some("compact"), Some("compact,delete"), 3).is_some());
        assert!(risk(IN_SYNC, Some("1"), Some("2"), 1).is_some());
        assert_eq!(risk("segment.ms", None, None, 3), None);
    }
}
