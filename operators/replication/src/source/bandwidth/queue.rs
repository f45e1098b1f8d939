//! Who reads next: the topic that has had the fewest bytes, and within it the partition that has.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use twinlog_engine::operator::Partition;

/// The lanes that wait, each with a `T`.
pub(super) struct Queue<T> {
    topics: Fair<Arc<str>>,
    partitions: HashMap<Arc<str>, Fair<i32>>,
    waiting: HashMap<(Arc<str>, i32), T>,
}

/// Start-time fair queueing.
#[derive(Default)]
struct Fair<K> {
    served: HashMap<K, i64>,
    waiting: BTreeSet<(i64, K)>,
    /// What the last one to be picked had been served.
    level: i64,
}

impl<T> Queue<T> {
    pub(super) fn new() -> Self {
        Self { topics: Fair::default(), partitions: HashMap::new(), waiting: HashMap::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn push(&mut self, Partition { topic, index, .. }: &Partition, waiter: T) {
        let partitions = self.partitions.entry(topic.clone()).or_default();
        if partitions.waiting.is_empty() {
            self.topics.join(topic.clone());
        }
        partitions.join(*index);
        self.waiting.insert((topic.clone(), *index), waiter);
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let topic = self.topics.pick()?;
        let index = self.partitions.get_mut(&topic)?.pick()?;
        self.leave(topic, index)
    }

    /// Counts bytes as served, or takes them back.
    pub(super) fn charge(&mut self, Partition { topic, index, .. }: &Partition, bytes: i64) {
        if let Some(partitions) = self.partitions.get_mut(topic) {
            partitions.charge(*index, bytes);
            self.topics.charge(topic.clone(), bytes);
        }
    }

    pub(super) fn forget(&mut self, Partition { topic, index, .. }: &Partition) {
        self.leave(topic.clone(), *index);
        let Some(partitions) = self.partitions.get_mut(topic) else { return };
        partitions.served.remove(index);
        if partitions.served.is_empty() {
            self.partitions.remove(topic);
            self.topics.served.remove(topic);
        }
    }

    fn leave(&mut self, topic: Arc<str>, index: i32) -> Option<T> {
        let partitions = self.partitions.get_mut(&topic)?;
        partitions.leave(index);
        if partitions.waiting.is_empty() {
            self.topics.leave(topic.clone());
        }
        self.waiting.remove(&(topic, index))
    }
}

impl<K: Clone + Ord + Hash> Fair<K> {
    /// One that has been away goes first, but has saved nothing up.
    fn join(&mut self, key: K) {
        self.leave(key.clone());
        let served = self.served.entry(key.clone()).or_insert(i64::MIN);
        *served = (*served).max(self.level - 1);
        self.waiting.insert((*served, key));
    }

    /// Returns whether it was waiting.
    fn leave(&mut self, key: K) -> bool {
        self.served.get(&key).is_some_and(|&served| self.waiting.remove(&(served, key)))
    }

    fn pick(&mut self) -> Option<K> {
        let (served, key) = self.waiting.first()?;
        self.level = *served;
        Some(key.clone())
    }

    fn charge(&mut self, key: K, bytes: i64) {
        let was_waiting = self.leave(key.clone());
        let Some(served) = self.served.get_mut(&key) else { return };
        *served += bytes;
        if was_waiting {
            self.waiting.insert((*served, key));
        }
    }
}
