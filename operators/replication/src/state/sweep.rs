//! Removes a link's state for topics that are gone, so that the state does not grow as topics come and go.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::sleep;
use twinlog_engine::Result;
use twinlog_engine::operator::SLOTS;

use super::format::{Entry, Key, LaneKey};
use super::view::View;
use crate::link::Link;
use crate::topic_sync::Item;

/// A topic must be gone from both sides at two looks this far apart, since missing rights hide a topic too.
const EVERY: Duration = Duration::from_secs(3600);

pub async fn keep_sweeping(link: &Link) -> Result<()> {
    let mut gone_before = HashSet::new();
    loop {
        sleep(EVERY).await;
        let (source, target) = link.metadata().await?;
        // A pipeline that renames cannot see the topics of one that does not.
        let is_visible = |topic: &str| link.to.names.as_ref().is_none_or(|names| names.is_full(topic));
        let is_gone =
            |topic: &str| is_visible(topic) && !source.topics.contains_key(topic) && !target.topics.contains_key(topic);
        let mut gone = HashSet::new();
        for slot in 0..SLOTS {
            // A damaged slot is reported by its lanes.
            let keys = link.to.state.read(slot, |view| view.keys_of(&source.cluster_id, is_gone)).unwrap_or_default();
            let (old, new): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| gone_before.contains(key));
            gone.extend(new);
            link.to.state.write_all(old.into_iter().map(|key| (slot, Entry::Removed(key)))).await?;
        }
        gone_before = gone;
    }
}

impl View {
    /// All that is saved of the lanes that pass a test.
    pub fn lane_keys(&self, test: impl Fn(&LaneKey) -> bool) -> Vec<Key> {
        let lanes = self.lanes.iter().filter(|(key, _)| test(key)).flat_map(|(key, lane)| lane.keys(key));
        lanes.chain(self.held.keys().filter(|key| test(&key.lane)).cloned().map(Key::Held)).collect()
    }

    /// All that is saved of the topics from `origin` that pass a test.
    fn keys_of(&self, origin: &str, test: impl Fn(&str) -> bool) -> Vec<Key> {
        let is_meant = |reader: &str, topic: &str| reader == origin && test(topic);
        let topics = self.topics.keys().filter(|key| is_meant(&key.origin, &key.topic));
        let groups = self.groups.keys().filter(|key| test(&key.topic));
        let settings =
            self.baselines.keys().filter(|key| matches!(&key.item, Item::Setting { topic, .. } if test(topic)));
        let arrivals = self.arrivals.keys().filter(|key| test(&key.topic)).cloned().map(Key::Arrival);
        let orphans = self.orphans.keys().filter(|key| test(&key.topic)).cloned().map(Key::Orphans);
        (self.lane_keys(|lane| is_meant(&lane.reader, &lane.topic)).into_iter().chain(arrivals).chain(orphans))
            .chain(topics.cloned().map(Key::Topic).chain(groups.cloned().map(Key::Group)))
            .chain(settings.cloned().map(Key::Baseline))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use twinlog_engine::operator::Saved;

    use super::super::format::{Claim, TopicKey, TopicPair};
    use super::*;

    #[test]
    fn removing_a_topics_keys_leaves_nothing_of_it_and_all_of_the_others() {
        let mut view = View::default();
        let lane = |reader: &str, topic: &str| LaneKey { reader: reader.into(), topic: topic.into(), index: 0 };
        for (origin, topic) in [("east", "gone"), ("east", "kept"), ("north", "gone")] {
            let pair = TopicPair { source: Default::default(), target: Default::default(), had_same_partitions: true };
            let entries = [
                Entry::Claim(lane(origin, topic), Claim { term: 2, claimant: 7, pipeline: "p".into() }),
                Entry::Checkpoint(lane(origin, topic), 2, Saved::default()),
                Entry::Topic(TopicKey { origin: origin.into(), topic: topic.into() }, pair),
            ];
            entries.into_iter().try_for_each(|entry| view.apply(entry)).unwrap();
        }

        let keys = view.keys_of("east", |topic| topic == "gone");
        keys.into_iter().try_for_each(|key| view.apply(Entry::Removed(key))).unwrap();

        assert!(!view.lanes.contains_key(&lane("east", "gone")));
        assert_eq!((view.lanes.len(), view.topics.len()), (2, 2));
        assert!(view.lanes.values().all(|lane| lane.saved().is_some()));
    }
}
