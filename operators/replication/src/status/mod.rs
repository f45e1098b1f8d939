//! `twinlog status`: what the clusters show now, with what the workers last said.

mod groups;
mod links;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use futures::future::join_all;
use serde::Serialize;
use twinlog_engine::pipeline::Pipeline;
use twinlog_engine::{Error, Result};

pub use self::groups::{GroupState, GroupStatus, Landing, LastMove};
pub use self::links::{HeldPartition, LinkStatus, TopicLag, Worker};
use crate::clock;
use crate::mesh::Mesh;
pub use crate::state::Mover;
pub use crate::topic_sync::Finding;
use crate::topic_sync::TopicSync;

/// A worker or a group's sync that has been silent for this long is in trouble.
pub const STALE_AGE: Duration = Duration::from_secs(10);

/// Comparing all settings costs the brokers much more than the rest.
const DRIFT_EVERY: Duration = Duration::from_secs(30);

/// The clusters that did not answer, by name.
type Down<'a> = BTreeMap<&'a str, Error>;

#[derive(Serialize)]
pub struct Status {
    /// The hash of this file's config.
    pub config: String,
    pub clusters: Vec<ClusterStatus>,
    pub links: Vec<LinkStatus>,
    pub groups: Vec<GroupStatus>,
    /// The differences in topics, settings and rights that twinlog leaves alone.
    pub drift: BTreeSet<Finding>,
}

#[derive(Serialize)]
pub struct ClusterStatus {
    pub name: String,
    pub error: Option<String>,
    /// When a failover declared it lost.
    pub lost_at: Option<String>,
}

/// Keeps its connections and its view of the state from one look to the next.
pub struct Monitor {
    config: String,
    mesh: Mesh,
    topic_syncs: Vec<TopicSync>,
    drift: Option<(Instant, BTreeSet<Finding>)>,
}

impl Monitor {
    pub fn new(pipeline: &Pipeline) -> Result<Self> {
        let mesh = Mesh::of(pipeline)?;
        Ok(Self {
            config: pipeline.config_hash(),
            topic_syncs: TopicSync::all(pipeline, &mesh.shared)?,
            mesh,
            drift: None,
        })
    }

    pub async fn look(&mut self) -> Status {
        let (mesh, down) = (&self.mesh, self.mesh.load().await);
        let is_drift_due = self.drift.as_ref().is_none_or(|(at, _)| at.elapsed() >= DRIFT_EVERY);
        let compared = self.topic_syncs.iter().filter(|sync| {
            is_drift_due && [&sync.link.from, &sync.link.to].iter().all(|site| !down.contains_key(site.name()))
        });
        let (links, groups, drift) = tokio::join!(
            join_all(mesh.routes.iter().map(|route| LinkStatus::of(route, &down))),
            groups::look(mesh, &down),
            join_all(compared.map(drift)),
        );
        self.drift.take_if(|_| is_drift_due);
        let (_, drift) = self.drift.get_or_insert_with(|| (Instant::now(), drift.into_iter().flatten().collect()));
        let cluster = |name: &String| ClusterStatus {
            name: name.clone(),
            error: down.get(&**name).map(|error| error.root_cause().to_string()),
            lost_at: mesh.lost_at(name).map(clock::text),
        };
        let clusters = mesh.sites.keys().map(cluster).collect();
        Status { config: self.config.clone(), clusters, links, groups, drift: drift.clone() }
    }
}

async fn drift(sync: &TopicSync) -> Vec<Finding> {
    sync.findings().await.unwrap_or_else(|error| {
        let subject = format!("topics on {} and {}", sync.link.from.name(), sync.link.to.name());
        vec![Finding {
            subject,
            message: format!("they are not compared: {}", error.root_cause()),
            fix: "run `twinlog check`".into(),
        }]
    })
}

impl Status {
    /// Whether every cluster has answered.
    pub fn is_complete(&self) -> bool {
        self.clusters.iter().all(|cluster| cluster.error.is_none())
    }

    /// Drift is no such problem, since it keeps no record from being copied and no group from moving.
    pub fn has_problem(&self) -> bool {
        self.links.iter().any(|link| link.error.is_some() || link.workers.is_empty() || link.flowing < link.partitions)
            || self.groups.iter().any(|group| group.state != GroupState::Ready || group.arrival.is_some())
    }
}

fn seconds_since(time: SystemTime) -> f64 {
    (clock::age(time).as_secs_f64() * 10.0).ceil() / 10.0
}
