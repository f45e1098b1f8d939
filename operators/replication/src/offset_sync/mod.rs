//! `offset_sync`: records where a mirror's copies land, and keeps each group's standby offsets translated.

mod arrivals;
mod groups;
mod placing;
mod plan;
mod publish;
mod replays;
mod resting;
mod round;
mod routes;
mod sides;
mod survey;
mod translate;

use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use twinlog_engine::operator::{LaneInfo, Operator};
use twinlog_engine::pipeline::{Config, Patterns, Place, Problem};
use twinlog_engine::run::Share;
use twinlog_engine::{Result, async_trait};

pub use self::placing::Placing;
use self::publish::{Demand, PublishRuns};
pub use self::round::{Round, SOURCE, TARGET};
pub use self::sides::{Side, Verdict, decide, ruling};
pub use self::survey::{Survey, ask_all};
use crate::checkpoint::worker_group;
use crate::link::Link;
use crate::mirror::MirrorConfig;
use crate::pulse::group_freshness;
use crate::selection::Selection;
use crate::sites::{Site, check_cluster};
use crate::source::KafkaSourceConfig;
use crate::state::Freshness;

/// Follows a `mirror`, and places consumer groups on its target so that they can move there and skip no record.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OffsetSyncConfig {
    /// The cluster that the mirror reads.
    from: String,
    /// The cluster that it writes to.
    to: String,
    /// The groups to place. If left out, no group is touched.
    #[serde(default)]
    groups: Patterns,
    /// Groups to leave out.
    #[serde(default)]
    exclude_groups: Patterns,
}

impl OffsetSyncConfig {
    /// Whether it moves groups to or from this cluster, and so must know of every copy there.
    pub fn places_groups_beside(&self, cluster: &str) -> bool {
        !self.groups.is_empty() && (self.from == cluster || self.to == cluster)
    }
}

impl Config for OffsetSyncConfig {
    type Node = OffsetSync;

    fn check(&self, place: &Place) -> Vec<Problem> {
        let name = place.name();
        let (Some(source), Some(mirror)) =
            (place.flow::<KafkaSourceConfig>().next(), place.flow::<MirrorConfig>().next())
        else {
            return vec![Problem::new("to", format!("`{name}` follows no `mirror`"), "give it a mirror as its input")];
        };
        let check = |key: &str, named: &str, real: &str| {
            check_cluster(place, key, named).or_else(|| {
                let message = format!("`{name}` names `{named}`, but its mirror copies {key} `{real}`");
                let is_wrong = named != real && check_cluster(place, key, real).is_none();
                is_wrong.then(|| Problem::new(key, message, format!("write `{key}: {real}`")))
            })
        };
        check("from", &self.from, &source.cluster).into_iter().chain(check("to", &self.to, &mirror.cluster)).collect()
    }

    fn build(&self, place: &Place) -> Result<OffsetSync> {
        let is_linked = |from: &str, to: &str| place.all::<Self>().any(|link| link.from == from && link.to == to);
        let mut others: Vec<_> = place.all::<Self>().filter(|link| link.to == self.to).map(|link| &link.from).collect();
        others.retain(|other| **other != self.from);
        others.sort_unstable();
        others.dedup();
        let other =
            |name: &String| Ok(Other { site: Site::named(place, name)?, feeds_source: is_linked(name, &self.from) });
        Ok(OffsetSync {
            name: place.name().to_owned(),
            link: Link::between(place, &self.from, &self.to)?,
            has_reverse: is_linked(&self.to, &self.from),
            others: others.into_iter().map(other).collect::<Result<_>>()?,
            groups: Selection::of_groups(&self.groups, &self.exclude_groups),
            demand: Arc::default(),
            worker_group: worker_group(place),
            freshness: group_freshness(place),
        })
    }
}

pub struct OffsetSync {
    name: String,
    link: Link,
    has_reverse: bool,
    others: Vec<Other>,
    pub groups: Selection,
    demand: Arc<Demand>,
    worker_group: String,
    freshness: Arc<Mutex<Freshness>>,
}

/// A third cluster that is also copied to the link's target.
struct Other {
    site: Site,
    feeds_source: bool,
}

#[async_trait]
impl Operator for OffsetSync {
    type Lane = PublishRuns;

    async fn open(&self, lane: &LaneInfo) -> Result<PublishRuns> {
        PublishRuns::new(self.link.to.state.clone(), self.demand.clone(), lane)
    }

    async fn serve(&self, share: &Share) -> Result<()> {
        tokio::select! {
            biased;
            result = self.keep_groups_placed(share) => result,
            never = self.keep_watching_arrivals() => never,
        }
    }
}
