//! The reads that wait at one broker, and what the broker has been asked for each partition.
//!
//! A request names one position per partition, and only reads at exactly that position get the answer. A round
//! touches only partitions that have changed or have something to read, so idle ones cost nothing.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use tokio::sync::oneshot;
use tokio::time::Instant;
use twinlog_engine::Offset;
use twinlog_engine::operator::Partition;

use crate::wire::PartitionKey;
use crate::{Error, Fetched, Result};

/// All that a request says about a partition.
#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    pub offset: Offset,
    pub last_epoch: i32,
    pub leader_epoch: i32,
    pub max_bytes: usize,
}

type Reply = oneshot::Sender<Result<Option<Fetched>>>;

pub struct Waiter {
    pub partition: Partition,
    position: Position,
    wait: bool,
    since: Instant,
    /// Whether a response has shown it to be at the end of the log.
    reached_end: bool,
    reply: Reply,
}

impl Waiter {
    pub fn new(partition: Partition, position: Position, wait: bool, reply: Reply) -> Self {
        Self { partition, position, wait, since: Instant::now(), reached_end: false, reply }
    }

    pub fn answer(self, outcome: Result<Fetched>) {
        let _ = self.reply.send(match outcome {
            Err(error) if self.reached_end && (error.is_passing() || error.is_unknown_topic()) => Ok(None),
            outcome => outcome.map(Some),
        });
    }

    fn is_due(&self, end: Offset) -> bool {
        !self.reached_end || self.position.offset < end
    }
}

#[derive(Default)]
struct Entry {
    /// Oldest first.
    waiters: Vec<Waiter>,
    /// What the broker was last asked for.
    asked: Option<Position>,
    /// As last reported. Within a session, the broker says nothing of a partition until this changes.
    end: Offset,
}

impl Entry {
    /// The oldest read that may get an answer now, or else the one that new records will reach first.
    fn next(&self) -> Option<&Waiter> {
        let due = self.waiters.iter().find(|waiter| waiter.is_due(self.end));
        due.or_else(|| self.waiters.iter().min_by_key(|waiter| waiter.position.offset))
    }

    /// The oldest read at the position that was asked for.
    fn served(&self) -> Option<&Waiter> {
        self.waiters.iter().find(|waiter| Some(waiter.position) == self.asked)
    }
}

#[derive(Default)]
pub struct Reads {
    entries: HashMap<PartitionKey, Entry>,
    waiters: usize,
    /// Those whose reads have changed since the last request.
    changed: HashSet<PartitionKey>,
    /// Those that were asked for, and are neither answered nor known to be at their end.
    open: HashSet<PartitionKey>,
    /// Those that were answered since [`Reads::take_answered`].
    answered: HashSet<PartitionKey>,
}

/// A read that has records before it, but got none.
pub struct Starved {
    pub key: PartitionKey,
    pub partition: Partition,
    pub position: Position,
    pub since: Instant,
}

impl Reads {
    pub fn is_empty(&self) -> bool {
        self.waiters == 0
    }

    pub fn add(&mut self, key: PartitionKey, waiter: Waiter) {
        self.waiters += 1;
        let waiters = &mut self.entries.entry(key.clone()).or_default().waiters;
        // There is rarely a second.
        waiters.reserve_exact(1);
        waiters.push(waiter);
        self.changed.insert(key);
    }

    /// Removes the reads whose callers have given up.
    pub fn sweep(&mut self) {
        for (key, entry) in &mut self.entries {
            let withdrawn = entry.waiters.extract_if(.., |waiter| waiter.reply.is_closed()).count();
            self.waiters -= withdrawn;
            self.changed.extend((withdrawn > 0).then(|| key.clone()));
        }
    }

    /// What to ask for, longest waiting first, and what the session must forget. Without one, everything is asked for.
    pub fn next_request(&mut self, in_session: bool) -> (Vec<(PartitionKey, Position)>, Vec<PartitionKey>) {
        if !in_session {
            self.changed.extend(self.entries.keys().cloned());
        }
        let (mut wanted, mut forgotten) = (Vec::with_capacity(self.changed.len()), Vec::new());
        for key in take(&mut self.changed) {
            let Some(entry) = self.entries.get_mut(&key) else { continue };
            self.waiters -= entry.waiters.extract_if(.., |waiter| waiter.reply.is_closed()).count();
            if let Some(&Waiter { since, position, .. }) = entry.next() {
                entry.asked = Some(position);
                self.open.insert(key.clone());
                wanted.push((since, (key, position)));
            } else if self.entries.remove(&key).is_some_and(|entry| entry.asked.is_some()) && in_session {
                forgotten.push(key);
            }
        }
        wanted.sort_unstable_by_key(|(since, _)| *since);
        (wanted.into_iter().map(|(_, wanted)| wanted).collect(), forgotten)
    }

    /// Whether a read must not wait, or is queued behind another of its partition.
    pub fn is_hurried(&self) -> bool {
        self.open.iter().filter_map(|key| self.entries.get(key)).any(|entry| {
            let is_queued = |waiter: &Waiter| Some(waiter.position) != entry.asked && waiter.is_due(entry.end);
            entry.waiters.iter().any(|waiter| !waiter.wait || is_queued(waiter))
        })
    }

    /// The partition that a key stands for, if anyone still waits for what was asked.
    pub fn partition(&self, key: &PartitionKey) -> Option<&Partition> {
        Some(&self.entries.get(key)?.served()?.partition)
    }

    pub fn set_end(&mut self, key: &PartitionKey, end: Offset) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.end = end;
            self.open.insert(key.clone());
        }
    }

    pub fn answer(&mut self, key: &PartitionKey, outcome: &Result<Fetched>) {
        let Some(Entry { waiters, asked, .. }) = self.entries.get_mut(key) else { return };
        for waiter in waiters.extract_if(.., |waiter| Some(waiter.position) == *asked) {
            self.waiters -= 1;
            waiter.answer(outcome.clone());
        }
        self.open.remove(key);
        self.changed.insert(key.clone());
        self.answered.insert(key.clone());
    }

    /// Deals with the reads to which a response brought nothing.
    pub fn settle(&mut self) -> Vec<Starved> {
        let mut starved = Vec::new();
        for key in take(&mut self.open) {
            let Some(entry) = self.entries.get_mut(&key) else { continue };
            let Some(&Waiter { ref partition, position, since, .. }) = entry.served() else { continue };
            if position.offset < entry.end {
                starved.push(Starved { key: key.clone(), partition: partition.clone(), position, since });
                self.open.insert(key);
                continue;
            }
            let waiters = entry.waiters.iter_mut().filter(|waiter| waiter.position == position);
            waiters.for_each(|waiter| waiter.reached_end = true);
            for waiter in entry.waiters.extract_if(.., |waiter| waiter.position == position && !waiter.wait) {
                self.waiters -= 1;
                waiter.answer(Ok(Fetched { end: entry.end, ..Fetched::default() }));
                self.answered.insert(key.clone());
            }
            if entry.next().is_none_or(|next| next.position != position) {
                self.changed.insert(key);
            }
        }
        starved
    }

    pub fn take_answered(&mut self) -> HashSet<PartitionKey> {
        take(&mut self.answered)
    }

    pub fn fail(self, error: &Error) {
        self.entries.into_values().flat_map(|entry| entry.waiters).for_each(|waiter| waiter.answer(Err(error.clone())));
    }
}
