//! Gathers, from the state topics of a link's two clusters, the runs that a translation needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};

use super::OffsetSync;
use super::survey::Survey;
use super::translate::{Inbound, Routes};
use crate::sites::Site;
use crate::state::{LaneKey, LaneState, PIPELINE_SLOT, PartitionKey, TopicIds};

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
            untraced_below: self.untraced_below(source, target)?,
        };

        let mut configured = BTreeSet::new();
        for other in self.others.iter().filter(|other| other.feeds_source) {
            let key = self.link.key_of(&other.site);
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

    /// Where the orphans on the source end, if the target has some too. Only the link of a refill can trace them.
    fn untraced_below(&self, source: &Partition, target: &Partition) -> Result<Offset> {
        let key = PartitionKey::of(source);
        let orphans = |site: &Site, partition: &Partition| {
            site.state
                .read(key.slot(), |view| view.orphans.get(&key).filter(|it| it.topic == partition.topic_id).cloned())
        };
        let (Some(here), Some(there)) = (orphans(&self.link.from, source)?, orphans(&self.link.to, target)?) else {
            return Ok(0);
        };
        match here.donor {
            _ if there.donor.as_ref() == Some(&source.cluster) => Ok(0),
            None => Ok(here.below),
            Some(donor) if donor == target.cluster => Ok(0),
            Some(donor) => {
                self.link.from.state.read_lane(&LaneKey { reader: donor, ..LaneKey::mirrored(source) }, |lane| {
                    let refill =
                        lane.published.as_ref().filter(|it| it.topics.target == source.topic_id).map(|it| &it.runs);
                    refill
                        .filter(|runs| runs.marks().source >= here.below)
                        .map_or(Offset::MAX, |runs| runs.forward(here.below))
                })
            }
        }
    }
}
