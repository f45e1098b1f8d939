//! Tells which topics' state has changed, so that work which goes round after round can pass over the others.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::broadcast::{self, error::TryRecvError};

use super::format::Key;

/// To a listener that is further behind than this, everything has changed.
const KEPT: usize = 2048;

/// Each message names a topic, or is `None` for a change that bears on all.
#[derive(Clone)]
pub(super) struct Announcer(broadcast::Sender<Option<Arc<str>>>);

pub struct Changes(broadcast::Receiver<Option<Arc<str>>>);

#[derive(Default)]
pub struct Changed {
    pub is_all: bool,
    topics: HashSet<Arc<str>>,
}

impl Announcer {
    pub(super) fn new() -> Self {
        Self(broadcast::Sender::new(KEPT))
    }

    pub(super) fn listen(&self) -> Changes {
        Changes(self.0.subscribe())
    }

    pub(super) fn announce(&self, key: Key) {
        let topic = match key {
            Key::Claim { lane, .. }
            | Key::Checkpoint { lane, .. }
            | Key::Runs { lane, .. }
            | Key::RecentRuns { lane, .. } => lane.topic,
            Key::Orphans(key) => key.topic,
            Key::Group(key) | Key::Arrival(key) => key.topic,
            Key::Lost(_) | Key::FormerIds(_) | Key::Site(_) => return self.announce_all(),
            // These say nothing of where copies or groups stand.
            Key::Pulse(_) | Key::Topic(_) | Key::Seeded(_) | Key::Held(_) | Key::Baseline(_) => return,
        };
        self.0.send(Some(topic)).ok();
    }

    pub(super) fn announce_all(&self) {
        self.0.send(None).ok();
    }
}

impl Changed {
    /// What these listeners have heard since they were last asked.
    pub fn take<'a>(listeners: impl IntoIterator<Item = &'a mut Changes>) -> Self {
        let mut changed = Self::default();
        for Changes(listener) in listeners {
            loop {
                match listener.try_recv() {
                    Ok(Some(topic)) => drop(changed.topics.insert(topic)),
                    Ok(None) | Err(TryRecvError::Lagged(_)) => changed.is_all = true,
                    Err(TryRecvError::Empty | TryRecvError::Closed) => break,
                }
            }
        }
        changed
    }

    pub fn includes(&self, topic: &str) -> bool {
        self.is_all || self.topics.contains(topic)
    }
}

#[cfg(test)]
mod tests {
    use super::super::format::LaneKey;
    use super::*;

    #[test]
    fn a_listener_hears_of_each_change_once_and_misses_none() {
        let announcer = Announcer::new();
        let mut listener = announcer.listen();
        let mut after = |topics: &[&str]| {
            for &topic in topics {
                let lane = LaneKey { reader: "east".into(), topic: topic.into(), index: 0 };
                announcer.announce(Key::Runs { lane, term: 1 });
            }
            let changed = Changed::take([&mut listener]);
            ["busy", "quiet"].map(|topic| changed.includes(topic))
        };

        assert_eq!(after(&["busy"]), [true, false]);
        assert_eq!(after(&[&["quiet"][..], &["busy"; KEPT]].concat()), [true, true]);
        assert_eq!(after(&[]), [false, false]);
    }
}
