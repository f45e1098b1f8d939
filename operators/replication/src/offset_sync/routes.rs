//! Gathers, from the state topics of a link's two clusters, the runs that a translation needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use twinlog_engine::Result;
use twinlog_engine::operator::Partition;

use super::OffsetSync;
use super::translate::Routes;
use crate::sites::Site;
use crate::state::{LaneKey, PIPELINE_SLOT, Published, SiteKey, TopicIds};

/// What one link has published for one partition.
struct Lane {
    published: Option<Published>,
    /// Whether another pipeline runs the link, as when each site has a file for its own direction.
    is_foreign: bool,
}

impl OffsetSync {
    /// `None` if another pipeline copies the partition. A link that has published nothing counts as having copied
    /// nothing, which can only move a group back.
    pub(super) fn routes(&self, source: &Partition, target: &Partition) -> Result<Option<Routes>> {
        let (from, to) = (&self.link.from, &self.link.to);
        let key = LaneKey::mirrored(source);
        let lane = |site: &Site, origin: &Arc<str>| {
            site.state.read_lane(&LaneKey { reader: origin.clone(), ..key.clone() }, |lane| Lane {
                published: lane.published.clone(),
                is_foreign: lane.claim.as_ref().is_some_and(|claim| claim.pipeline != self.link.pipeline),
            })
        };
        let runs = |lane: &Lane, source, target| {
            let published = lane.published.as_ref().filter(|it| it.topics == TopicIds { source, target });
            published.map(|published| published.runs.clone()).unwrap_or_default()
        };

        let (forward, reverse) = (lane(to, &source.cluster)?, lane(from, &target.cluster)?);
        if forward.is_foreign {
            return Ok(None);
        }
        let mut routes = Routes {
            forward: runs(&forward, source.topic_id, target.topic_id),
            reverse: (self.has_reverse || reverse.is_foreign).then(|| runs(&reverse, target.topic_id, source.topic_id)),
            others: Vec::new(),
        };

        let mut configured = BTreeSet::new();
        for other in self.others.iter().filter(|other| other.feeds_source) {
            let key = SiteKey { pipeline: self.link.pipeline.clone(), name: other.site.name().to_owned() };
            match to.state.read(PIPELINE_SLOT, |view| view.sites.get(&key).cloned())? {
                Some(id) => drop(configured.insert(id)),
                None => routes.others.push(Default::default()),
            }
        }
        let seen = to.state.read(key.slot(), |view| view.origins.clone())?;
        for origin in seen.union(&configured).filter(|origin| **origin != source.cluster) {
            let (to_source, to_target) = (lane(from, origin)?, lane(to, origin)?);
            if configured.contains(origin) || (to_source.is_foreign && to_target.is_foreign) {
                let topic = to_target.published.as_ref().map(|published| published.topics.source).unwrap_or_default();
                routes
                    .others
                    .push((runs(&to_source, topic, source.topic_id), runs(&to_target, topic, target.topic_id)));
            }
        }
        Ok(Some(routes))
    }
}
