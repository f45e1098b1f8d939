//! What one cluster shows of the topics and groups that the pipeline covers.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use twinlog_engine::operator::{Partition, SLOTS};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, ClusterConfig, Isolation, Metadata, Place, Reader, Setting};

use super::clusters::{self, Reached};
use super::report::{Cluster, Findings};
use super::scope::Class;
use crate::route::Route;
use crate::sites::Site;

/// How many other topics are asked for their settings, since those show the brokers' defaults.
const WITNESSES: usize = 8;

pub(super) type Settings = BTreeMap<String, Setting>;
/// A topic's partitions, each with the offsets that it holds.
pub(super) type Log = Vec<(Partition, Range<Offset>)>;

/// What the cluster would not tell is left out.
pub(super) struct Survey {
    pub site: Site,
    pub reached: Reached,
    pub reader: Arc<dyn Reader>,
    pub metadata: Arc<Metadata>,
    pub settings: HashMap<Arc<str>, Settings>,
    /// What a new topic gets where it has no setting of its own.
    pub defaults: Settings,
    pub logs: HashMap<Arc<str>, Log>,
    /// Whether the state topic could be read to its end.
    pub state: Result<()>,
    groups: Option<HashMap<String, bool>>,
}

impl Survey {
    /// There is no survey of a cluster that cannot be used.
    pub async fn take(
        site: &Site,
        config: &ClusterConfig,
        routes: &[Route],
        findings: &Findings,
    ) -> (Cluster, Option<Self>) {
        let mut cluster = Cluster { name: site.name().into(), ..Cluster::default() };
        let Some((reached, metadata)) = clusters::reach(site, config, &mut cluster, findings).await else {
            return (cluster, None);
        };
        let (name, client) = (site.name(), &*site.client);
        let routes: Vec<_> =
            routes.iter().filter(|it| [it.link.from.name(), it.link.to.name()].contains(&name)).collect();
        let (topics, others): (Vec<_>, Vec<_>) =
            metadata.topics.keys().partition(|topic| routes.iter().any(|route| route.topics.covers(topic)));

        let settings = ask_each(&topics, "settings", findings, async |topic| client.topic_settings(topic).await);
        let logs = ask_each(&topics, "records", findings, async |topic| log(client, &metadata, topic).await);
        let witnesses = join_all(others.iter().take(WITNESSES).map(|topic| client.topic_settings(topic)));
        let state = try_join_all((0..SLOTS).map(|slot| site.state.catch_up(slot)));
        let groups = async {
            let syncs_groups = routes.iter().any(|route| !Class::Group.selection(route).is_empty());
            findings.known(name, "groups", if syncs_groups { client.groups().await } else { Ok(HashMap::new()) })
        };
        let (settings, logs, witnesses, state, groups) = tokio::join!(settings, logs, witnesses, state, groups);

        let all = settings.values().chain(witnesses.iter().flatten()).flatten();
        let inherited: HashMap<_, _> = all.filter(|(_, setting)| !setting.is_own).collect();
        let defaults = inherited.into_iter().map(|(key, setting)| (key.clone(), setting.clone())).collect();
        let (site, reader, state) = (site.clone(), client.reader(Isolation::Uncommitted, None), state.map(drop));
        (cluster, Some(Self { site, reached, reader, metadata, settings, defaults, logs, state, groups }))
    }

    pub fn name(&self) -> &str {
        self.site.name()
    }

    pub fn has_topic(&self, topic: &str) -> bool {
        self.metadata.topics.contains_key(topic)
    }

    /// All topics or groups that we may see.
    pub fn names(&self, class: Class) -> Option<Vec<&str>> {
        Some(match class {
            Class::Topic => self.metadata.topics.keys().map(|topic| &**topic).collect(),
            Class::Group => self.groups.as_ref()?.keys().map(String::as_str).collect(),
        })
    }
}

/// Asks about all topics at once, so that the questions share requests.
async fn ask_each<T>(
    topics: &[&Arc<str>],
    what: &str,
    findings: &Findings,
    ask: impl AsyncFn(&str) -> twinlog_kafka::Result<T>,
) -> HashMap<Arc<str>, T> {
    let answers = topics.iter().zip(join_all(topics.iter().map(|topic| ask(topic))).await);
    answers.filter_map(|(&topic, answer)| Some((topic.clone(), findings.known(topic, what, answer)?))).collect()
}

async fn log(client: &dyn Client, metadata: &Metadata, topic: &str) -> twinlog_kafka::Result<Log> {
    try_join_all(metadata.partitions(topic).map(async |partition| {
        let start = client.offset(&partition, Place::Start).await?;
        let end = client.offset(&partition, Place::End(Isolation::Uncommitted)).await?;
        Ok((partition, start..end))
    }))
    .await
}
