//! Decides which side has changed an item, from what each has now and from the baselines that links have recorded.
//!
//! Kafka does not say who changed something, or when. So a side has changed an item if it differs from its baseline,
//! and each change raises a term. A link records a value on its target before it sets it there, so its own work never
//! counts as a change, and cannot come back. With no baseline an item is unset at term 0, so a new topic or cluster
//! is behind the others, and has removed nothing.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use twinlog_kafka::Acl;

/// What is merged, each by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Item {
    Setting { topic: Arc<str>, key: String },
    Acl(Acl),
}

/// `None` where an item is not set.
pub type Value = Option<String>;

/// Stands for one life of a topic, or for that of a cluster.
pub type Holder = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BaselineKey {
    pub(super) scope: Scope,
    pub item: Item,
}

/// Whose baseline it is. Links that have an opposite share one. A one-way link has its own, which serves both ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub holder: Holder,
    pub one_way_from: Option<Holder>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Baseline {
    pub(super) version: Version,
    /// Set until the change to `version` is known to have been made.
    pub(super) replacing: Option<Version>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub value: Value,
    pub term: u64,
    /// Where a person made this change.
    pub origin: Holder,
}

/// One item on one side.
pub struct Side<'a> {
    pub holder: &'a Holder,
    pub value: Value,
    pub baseline: Option<&'a Baseline>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Settled,
    /// The target should record this, and then take its value if it replaces another.
    Record(Baseline),
    TargetIsAhead,
    BothChanged,
}

pub fn decide(source: &Side, target: &Side) -> Verdict {
    let recorded = [source.in_force(), target.in_force()];
    let (source_was, target_was) = (source.last_known(recorded), target.last_known([recorded[1], recorded[0]]));
    let (source_is, target_is) = (source.now(&source_was), target.now(&target_was));

    if source.value == target.value {
        let version = if target_is.term > source_is.term { target_is } else { source_is };
        let is_recorded = target.baseline.is_some_and(|Baseline { version: known, replacing }| {
            replacing.is_none() && known.value == version.value && known.term >= version.term
        });
        if is_recorded { Verdict::Settled } else { Verdict::Record(Baseline { version, replacing: None }) }
    } else if target_is.term > source_is.term {
        Verdict::TargetIsAhead
    } else if target_is.term == source_is.term || target_is != target_was {
        Verdict::BothChanged
    } else {
        Verdict::Record(Baseline { version: source_is, replacing: Some(target_was) })
    }
}

impl<'a> Side<'a> {
    fn in_force(&self) -> Option<&'a Version> {
        let Baseline { version, replacing } = self.baseline?;
        Some(replacing.as_ref().filter(|_| version.value != self.value).unwrap_or(version))
    }

    /// The other side may have taken a change from this one that no link has recorded here yet.
    fn last_known(&self, [own, other]: [Option<&Version>; 2]) -> Version {
        let taken = other.filter(|other| other.origin == *self.holder);
        own.into_iter().chain(taken).max_by_key(|version| version.term).cloned().unwrap_or_default()
    }

    fn now(&self, was: &Version) -> Version {
        match self.value == was.value {
            true => was.clone(),
            false => Version { value: self.value.clone(), term: was.term + 1, origin: self.holder.clone() },
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Setting { topic, key } => write!(f, "{key} of topic {topic}"),
            Self::Acl(acl) => write!(f, "ACL `{acl}`"),
        }
    }
}
