//! The clusters of a pipeline, each with the one client and state topic that all nodes share.

use std::sync::Arc;

use anyhow::Context;
use tracing::warn;
use twinlog_engine::Result;
use twinlog_engine::pipeline::{Place, Problem, nearest};
use twinlog_kafka::{Client, Clusters, Member, NewTopic, ResponseError};

use crate::rename::{Names, cluster_names};
use crate::state::{PIPELINE_SLOT, SiteKey, StateTopic};

#[derive(Clone)]
pub struct Site {
    /// Shows each topic under the one name that it has on all sites.
    pub client: Arc<dyn Client>,
    pub state: Arc<StateTopic>,
    /// Set if the pipeline renames topics.
    pub names: Option<Arc<Names>>,
}

impl Site {
    pub fn named(place: &Place, name: &str) -> Result<Self> {
        let config = place.section::<Clusters>().and_then(|clusters| clusters.0.get(name));
        let config = config.with_context(|| format!("there is no cluster `{name}`"))?;
        let workers = place.workers();
        let member = Member {
            instance_id: workers.instance_id.clone(),
            session_timeout: workers.session_timeout,
            assignor: workers.assignor,
        };
        let client = place.shared(name, || twinlog_kafka::connect(name, config, member));
        Ok(place.shared(name, || {
            let (state, names) = (place.shared(name, || StateTopic::new(client.clone())), Names::on(place, name));
            Self { client: names.clone().map_or(client.clone(), |names| names.show(client)), state, names }
        }))
    }

    pub fn name(&self) -> &str {
        self.client.name()
    }

    /// The name that the cluster has for one of the client's topics.
    pub fn real_name<'a>(&self, topic: &'a str) -> &'a str {
        self.names.as_ref().map_or(topic, |names| names.real(topic))
    }

    /// The reverse of [`Site::real_name`], or `None` for a topic that the client does not show.
    pub fn full_name(&self, real: &str) -> Option<Arc<str>> {
        self.names.as_ref().map_or_else(|| Some(real.into()), |names| names.full(real))
    }

    /// False if a topic's prefix names another cluster.
    pub fn is_home_of(&self, topic: &str) -> bool {
        self.names.is_none() || self.real_name(topic) != topic
    }

    /// The id that `pipeline` found behind the cluster name `name` when it first copied from there to here.
    pub async fn remembered_id(&self, pipeline: &str, name: &str) -> Result<Option<Arc<str>>> {
        self.state.catch_up(PIPELINE_SLOT).await?;
        let key = SiteKey { pipeline: pipeline.to_owned(), name: name.to_owned() };
        self.state.read(PIPELINE_SLOT, |view| view.sites.get(&key).cloned())
    }
}

/// Creates one of twinlog's own topics, so that the loss of one broker neither stops nor loses a write.
pub async fn create_own_topic(
    client: &dyn Client,
    name: &str,
    partitions: i32,
    settings: &[(&str, &str)],
) -> Result<()> {
    let durable = [("min.insync.replicas", "2"), ("unclean.leader.election.enable", "false")];
    let settings = settings.iter().chain(&durable).map(|(key, value)| (key.to_string(), value.to_string())).collect();
    create_topic(client, NewTopic { name: name.into(), partitions, replication_factor: 3, settings }).await
}

/// Creates a topic, with fewer replicas than asked for only if the cluster has too few brokers.
pub async fn create_topic(client: &dyn Client, mut topic: NewTopic) -> Result<()> {
    match client.create_topic(topic.clone()).await {
        Err(error) if error.code() == Some(ResponseError::InvalidReplicationFactor) => {
            let brokers = client.metadata().await?.brokers;
            topic.replication_factor = topic.replication_factor.min(brokers.try_into()?);
            let replicas = topic.replication_factor;
            // One replica must be able to fail without stopping writes.
            if let Some(in_sync) = topic.settings.get_mut("min.insync.replicas") {
                *in_sync = in_sync.parse::<i16>()?.min(replicas - 1).max(1).to_string();
            }
            warn!("{} has too few brokers, so {} gets a replication factor of {replicas}", client.name(), topic.name);
            client.create_topic(topic).await?;
        }
        result => result?,
    }
    Ok(())
}

/// The problem with a setting that names a cluster, if it has one.
pub fn check_cluster(place: &Place, key: &str, name: &str) -> Option<Problem> {
    if place.section::<Clusters>().is_some_and(|all| all.0.contains_key(name)) {
        return None;
    }
    let help = match nearest(name, cluster_names(place)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("add it under `clusters`, as `{name}: {{ bootstrap: HOST:PORT }}`"),
    };
    Some(Problem::new(key, format!("unknown cluster `{name}`"), help))
}
