//! Gathers, from the state topics of a link's two clusters, the runs that a translation needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use twinlog_engine::Result;
use twinlog_engine::operator::Partition;

use super::OffsetSync;
use super::survey::Survey;
use super::translate::{Inbound, Routes};
use crate::sites::Site;
use crate::state::{LaneKey, LaneState, PIPELINE_SLOT, SiteKey, TopicIds};

impl OffsetSync {
    /// `None` if another pipeline copies the partition. A link that has published nothing counts as having copied
    /// nothing, which can only move a group back.
    pub(super) fn routes(&self, source: &Partition, target: &Partition, survey: &Survey) -> Result<Option<Routes>> {
        let (from, to) = (&self.link.from, &self.link.to);
        let key = |origin: &Arc<str>| LaneKey { reader: origin.clone(), ..LaneKey::mirrored(source) };
        let runs = |site: &Site, origin, topics| {
            site.state.read_lane(&key(origin), |lane| lane.runs(topics).unwrap_or_default())
        };
        let other_pipeline = |lane: &LaneState| {
            lane.claim.as_ref().map(|claim| claim.pipeline.clone()).filter(|name| *name != self.link.pipeline)
        };
        // Another file may run the link, as when each site has one for its own direction.
        let inbound = |origin, topic, is_configured: bool| {
            let is_run_elsewhere = from
                .state
                .read_lane(&key(origin), other_pipeline)?
                .is_some_and(|name| survey.pipelines.contains(&name));
            let runs = runs(from, origin, TopicIds { source: topic, target: source.topic_id })?;
            anyhow::Ok(Inbound { runs, is_live: is_configured || is_run_elsewhere })
        };

        if to.state.read_lane(&key(&source.cluster), other_pipeline)?.is_some() {
            return Ok(None);
        }
        let mut routes = Routes {
            forward: runs(to, &source.cluster, TopicIds { source: source.topic_id, target: target.topic_id })?,
            reverse: inbound(&target.cluster, target.topic_id, self.has_reverse)?,
            others: Vec::new(),
        };

        let mut configured = BTreeSet::new();
        for other in self.others.iter().filter(|other| other.feeds_source) {
            let key = SiteKey { pipeline: self.link.pipeline.clone(), name: other.site.name().to_owned() };
            match to.state.read(PIPELINE_SLOT, |view| view.sites.get(&key).cloned())? {
                Some(id) => drop(configured.insert(id)),
                None => routes.others.push((Inbound { is_live: true, ..Inbound::default() }, Arc::default())),
            }
        }
        let seen = to.state.read(key(&source.cluster).slot(), |view| view.origins.clone())?;
        for origin in seen.union(&configured).filter(|origin| **origin != source.cluster) {
            let topic = to.state.read_lane(&key(origin), |lane| lane.published.as_ref().map(|it| it.topics.source))?;
            if topic.is_some() || configured.contains(origin) {
                let topic = topic.unwrap_or_default();
                let to_target = runs(to, origin, TopicIds { source: topic, target: target.topic_id })?;
                routes.others.push((inbound(origin, topic, configured.contains(origin))?, to_target));
            }
        }
        Ok(Some(routes))
    }
}
