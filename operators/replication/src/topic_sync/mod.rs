//! `topic_sync`: gives each source topic its counterpart on the target, and follows added partitions, settings and
//! ACLs. What could destroy data or lock someone out becomes a [`Finding`], and is left to a person.
//!
//! Every worker runs it, since making one change twice does no harm.

mod access;
mod acls;
mod finding;
mod follow;
mod merge;
mod plan;
mod settings;
mod topics;

use schemars::JsonSchema;
use serde::Deserialize;
use twinlog_engine::operator::Service;
use twinlog_engine::pipeline::{Config, Patterns, Pipeline, Place, Problem, Shared};
use twinlog_engine::{Result, async_trait};

pub use self::finding::Finding;
pub use self::merge::{Baseline, BaselineKey, Item};
pub use self::settings::unfit_for_copies;
pub use self::topics::create_like_source;
use crate::link::Link;
use crate::rename::prefixes_read_on;
use crate::selection::Selection;
use crate::sites::check_cluster;
use crate::state::keep_sweeping;

/// Creates missing topics on the target, and keeps their partitions, settings and ACLs like the source's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicSyncConfig {
    /// The cluster that has the topics.
    from: String,
    /// The cluster that should have them too.
    to: String,
    /// The topics to cover.
    topics: Patterns,
    /// Topics to leave out.
    #[serde(default)]
    exclude_topics: Patterns,
    /// What to do when a topic's settings change. The default is `sync`.
    topic_settings: Option<Mode>,
    /// What to do when ACLs on the topics and groups change. The default is `off`.
    acls: Option<Mode>,
    /// The groups whose ACLs are covered.
    #[serde(default)]
    groups: Patterns,
    /// Groups to leave out.
    #[serde(default)]
    exclude_groups: Patterns,
}

/// What to do about a change.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Make it on the other side too, unless it could destroy data or lock someone out.
    Sync,
    /// Say that the sides differ.
    Report,
    /// Do not look.
    Off,
}

impl Config for TopicSyncConfig {
    type Node = TopicSync;

    fn check(&self, place: &Place) -> Vec<Problem> {
        // A grant would let applications write to the copies, and prefixed ACLs do not survive the renaming.
        let acls = (self.acls == Some(Mode::Sync) && prefixes_read_on(place, &self.from, None).is_some()).then(|| {
            Problem::new("acls", "`acls: sync` cannot stand with `rename`", "write `acls: report`, and grant by hand")
        });
        [check_cluster(place, "from", &self.from), check_cluster(place, "to", &self.to), acls]
            .into_iter()
            .flatten()
            .collect()
    }

    fn reads(&self) -> Option<&str> {
        Some(&self.from)
    }

    fn build(&self, place: &Place) -> Result<TopicSync> {
        Ok(TopicSync {
            name: place.name().to_owned(),
            link: Link::between(place, &self.from, &self.to)?,
            topics: Selection::of_topics(&self.topics, &self.exclude_topics).read_on(place, &self.from, Some(&self.to)),
            groups: Selection::of_groups(&self.groups, &self.exclude_groups),
            settings: self.topic_settings.unwrap_or(Mode::Sync),
            acls: self.acls.unwrap_or(Mode::Off),
            is_mutual: place.all::<Self>().any(|other| other.from == self.to && other.to == self.from),
        })
    }
}

pub struct TopicSync {
    name: String,
    pub link: Link,
    pub topics: Selection,
    pub groups: Selection,
    pub settings: Mode,
    pub acls: Mode,
    /// Whether another node goes the opposite way, so that the source has a state topic too.
    is_mutual: bool,
}

impl TopicSync {
    /// One for each `topic_sync` node.
    pub fn all(pipeline: &Pipeline, shared: &Shared) -> Result<Vec<Self>> {
        pipeline.places::<TopicSyncConfig>(shared).map(|(config, place)| config.build(&place)).collect()
    }

    /// All that differs between the two sides, with the reason. It changes nothing, and needs no running worker.
    /// Opposite links word the same difference alike.
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        let (mut findings, plan) = tokio::try_join!(self.topic_findings(), self.plan())?;
        findings.extend(plan.findings);
        findings.extend(plan.steps.iter().filter_map(|step| self.not_yet_followed(step)));
        Ok(findings)
    }
}

#[async_trait]
impl Service for TopicSync {
    async fn serve(&self) -> Result<()> {
        // Taken first, so that partitions added from now on count as added.
        let seen = self.link.metadata().await?;
        self.link.verify().await?;
        tokio::select! {
            biased;
            error = self.link.lost() => Err(error),
            result = self.keep_topics_in_step(seen) => result,
            result = self.keep_following(), if self.settings != Mode::Off || self.acls != Mode::Off => result,
            result = keep_sweeping(&self.link) => result,
        }
    }
}
