//! What each worker says of each of its links, once a second. It outlives the worker and the link's source.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Keeps a pulse small, however much is wrong.
const MOST_LAGGARDS: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PulseKey {
    /// The link's worker group.
    pub link: String,
    pub worker: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    pub at: SystemTime,
    /// The hash of the worker's config.
    pub config: String,
    /// A bit for each slot in which it has partitions.
    pub slots: u64,
    /// When the source last answered, and how many of the records that it had then are still uncopied.
    pub contact: SystemTime,
    pub uncopied: u64,
    /// The time up to which each topic is copied.
    pub topics: Freshness,
    /// The time at which each group was last synced.
    pub groups: Freshness,
}

/// A time for each of many names, most of which have the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Freshness {
    /// By name.
    laggards: Vec<Laggard>,
    /// The time for all other names.
    pub rest: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Laggard {
    pub name: Arc<str>,
    pub since: SystemTime,
    pub reason: Option<String>,
}

impl Freshness {
    /// If there are too many laggards, the time of the rest goes back to cover those that are left out.
    pub fn new(mut laggards: Vec<Laggard>, rest: SystemTime) -> Self {
        laggards.sort_by_key(|laggard| laggard.since);
        let rest = laggards.get(MOST_LAGGARDS).map_or(rest, |left_out| left_out.since);
        laggards.truncate(MOST_LAGGARDS);
        laggards.sort_by(|a, b| a.name.cmp(&b.name));
        Self { laggards, rest: Some(rest) }
    }

    pub fn laggards(&self) -> &[Laggard] {
        &self.laggards
    }

    pub fn laggard(&self, name: &str) -> Option<&Laggard> {
        self.laggards.binary_search_by_key(&name, |laggard| &laggard.name).ok().map(|index| &self.laggards[index])
    }

    pub fn of(&self, name: &str) -> Option<SystemTime> {
        self.laggard(name).map(|laggard| laggard.since).or(self.rest)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn no_name_looks_fresher_than_it_is_however_many_lag() {
        let time = |second| UNIX_EPOCH + Duration::from_secs(second);
        let laggard = |second: u64| Laggard { name: second.to_string().into(), since: time(second), reason: None };

        let freshness = Freshness::new((0..2000).rev().map(laggard).collect(), time(5000));

        assert_eq!((freshness.laggards().len(), freshness.of("7")), (MOST_LAGGARDS, Some(time(7))));
        assert!((0..2000).all(|second| freshness.of(&second.to_string()).is_some_and(|since| since <= time(second))));
    }
}
