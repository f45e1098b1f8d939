//! Decides how long a broker may hold a request.
//!
//! A caller that has been answered usually comes back soon. It cannot join a request that is already waiting at the
//! broker, so requests stay short while someone is expected.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use crate::wire::PartitionKey;

/// How long the next request is put off for those who have just been answered.
pub const GRACE: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// The partitions whose callers are away, by the round that answered them, oldest first.
#[derive(Default)]
pub struct Pace(VecDeque<(Instant, HashSet<PartitionKey>)>);

impl Pace {
    pub fn left(&mut self, partitions: HashSet<PartitionKey>, now: Instant) {
        // A few rounds are enough, since the latest absence sets the wait.
        const ROUNDS_KEPT: usize = 8;
        if !partitions.is_empty() {
            self.0.push_back((now, partitions));
        }
        if self.0.len() > ROUNDS_KEPT
            && let Some((_, oldest)) = self.0.pop_front()
        {
            self.0[0].1.extend(oldest);
        }
        self.0.retain(|(left, _)| now - *left < LONGEST_WAIT);
    }

    pub fn returned(&mut self, partition: &PartitionKey) {
        self.0.retain_mut(|(_, away)| !(away.remove(partition) && away.is_empty()));
    }

    /// When the latest of the callers that are away left.
    pub fn last_left(&self) -> Option<Instant> {
        self.0.back().map(|(left, _)| *left)
    }

    /// As long as the shortest absence, so the wait doubles with each empty round.
    pub fn max_wait(&self, now: Instant) -> Duration {
        self.last_left().map_or(LONGEST_WAIT, |left| (now - left).clamp(GRACE, LONGEST_WAIT))
    }
}
