//! One metadata response, arranged to answer the question: which broker is to be asked?

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::MetadataResponse;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use tokio::time::Instant;
use twinlog_engine::operator::Partition;
use uuid::Uuid;

use crate::calls::Broker;
use crate::error::{ClusterName, Error, Result};
use crate::wire::{Address, Dialer};
use crate::{Metadata, Topic};

const NO_BROKER: i32 = -1;

pub struct View {
    /// When the request was sent. The view shows all that the broker knew by then.
    pub asked: Instant,
    pub metadata: Arc<Metadata>,
    pub brokers: BTreeMap<i32, Arc<Broker>>,
    cluster: ClusterName,
    controller: i32,
    /// By topic, with the topic's id. Every read and write looks here.
    leaders: HashMap<Arc<str>, (Uuid, Leaders)>,
}

/// The id and the epoch of each partition's leader.
type Leaders = Vec<(i32, i32)>;

pub struct Leader<'a> {
    pub broker: &'a Arc<Broker>,
    /// Sent along with reads, so that a broker that is behind the times refuses them.
    pub epoch: i32,
}

impl View {
    /// Whatever has not changed is taken from `previous`, so brokers keep their connections.
    pub fn new(response: MetadataResponse, asked: Instant, previous: Option<&Self>, dialer: &Arc<Dialer>) -> Self {
        let brokers = response.brokers.iter().map(|broker| {
            let address: Address = match (&broker.host, broker.port) {
                (host, port) if host.contains(':') => format!("[{host}]:{port}").into(),
                (host, port) => format!("{host}:{port}").into(),
            };
            let known = previous.and_then(|view| view.brokers.get(&broker.node_id.0));
            let unmoved = known.filter(|known| known.address == address).cloned();
            (broker.node_id.0, unmoved.unwrap_or_else(|| Arc::new(Broker::new(dialer, address))))
        });
        let brokers: BTreeMap<_, _> = brokers.collect();

        let (mut topics, mut leaders) = (BTreeMap::new(), HashMap::with_capacity(response.topics.len()));
        for entry in &response.topics {
            let error = ResponseError::try_from_code(entry.error_code);
            let Some(name) = entry.name.as_ref().filter(|_| error != Some(UnknownTopicOrPartition)) else { continue };
            let known = previous.and_then(|view| view.metadata.topics.get_key_value(name.as_str()));
            let name = known.map_or_else(|| name.as_str().into(), |(name, _)| name.clone());
            let (topic, topic_leaders) = match known {
                // An entry with an error may lack the partitions and the id, but the topic is still there.
                Some((_, topic)) if error.is_some() => (topic.clone(), Vec::new()),
                _ => read_topic(entry),
            };
            leaders.insert(name.clone(), (topic.id, topic_leaders));
            topics.insert(name, topic);
        }

        let cluster_id = response.cluster_id.unwrap_or_default().as_str().into();
        let metadata = Metadata { cluster_id, brokers: brokers.len(), topics };
        let unchanged = previous.map(|view| &view.metadata).filter(|known| ***known == metadata).cloned();
        let metadata = unchanged.unwrap_or_else(|| Arc::new(metadata));
        Self {
            asked,
            metadata,
            brokers,
            cluster: dialer.cluster.clone(),
            controller: response.controller_id.0,
            leaders,
        }
    }

    pub fn topic(&self, name: &str) -> Result<&Topic> {
        self.metadata.topics.get(name).ok_or_else(|| self.unknown(name))
    }

    fn unknown(&self, topic: &str) -> Error {
        let message = "it does not exist, or we lack the right to describe it";
        self.cluster.refused(UnknownTopicOrPartition, format_args!("topic {topic}"), message)
    }

    pub fn leader(&self, partition: &Partition) -> Result<Leader<'_>> {
        let refused = |code, message| self.cluster.refused(code, partition, message);
        if partition.cluster != self.metadata.cluster_id {
            let (theirs, ours) = (&partition.cluster, &self.metadata.cluster_id);
            return Err(self.cluster.unusable(format_args!("its id is {ours}, but {partition} belongs to {theirs}")));
        }
        let (id, leaders) = self.leaders.get(&partition.topic).ok_or_else(|| self.unknown(&partition.topic))?;
        let no_leader = || refused(LeaderNotAvailable, "it has no leader");
        if leaders.is_empty() {
            return Err(no_leader());
        }
        if *id != partition.topic_id {
            return Err(refused(UnknownTopicId, "the topic was deleted and created again"));
        }
        let index = partition.index as usize;
        let &(leader, epoch) =
            leaders.get(index).ok_or_else(|| refused(UnknownTopicOrPartition, "there is no such partition"))?;
        Ok(Leader { broker: self.brokers.get(&leader).ok_or_else(no_leader)?, epoch })
    }

    /// The broker for requests that belong to no partition or group. Under KRaft any will do, and one is named at random.
    pub fn controller(&self) -> Result<&Arc<Broker>> {
        let broker = self.brokers.get(&self.controller).or_else(|| self.brokers.values().next());
        broker.ok_or_else(|| self.cluster.unreachable("it lists no brokers"))
    }
}

fn read_topic(entry: &MetadataResponseTopic) -> (Topic, Leaders) {
    let mut partitions = vec![(NO_BROKER, -1); entry.partitions.len()];
    for partition in &entry.partitions {
        if let Some(place) = partitions.get_mut(partition.partition_index as usize) {
            *place = (partition.leader_id.0, partition.leader_epoch);
        }
    }
    let leader_epochs = partitions.iter().map(|(_, epoch)| *epoch).collect();
    // The least, since a partition that is being moved lists both its old and its new replicas.
    let replicas = entry.partitions.iter().map(|partition| partition.replica_nodes.len()).min().unwrap_or(0);
    (Topic { id: entry.topic_id, replication_factor: replicas as i16, leader_epochs }, partitions)
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::metadata_response::MetadataResponsePartition;

    use super::*;
    use crate::ClusterConfig;
    use crate::wire::topic_name;

    fn view(topics: Vec<MetadataResponseTopic>, previous: Option<&View>) -> View {
        let config = ClusterConfig::from("127.0.0.1:9092".parse::<crate::Bootstrap>().unwrap());
        let dialer = Arc::new(Dialer::new(ClusterName("dc1".into()), config));
        View::new(MetadataResponse::default().with_topics(topics), Instant::now(), previous, &dialer)
    }

    #[test]
    fn a_topic_with_a_passing_error_is_not_taken_for_deleted() {
        let named = MetadataResponseTopic::default().with_name(Some(topic_name("orders")));
        let partitions = vec![MetadataResponsePartition::default()];
        let first = view(vec![named.clone().with_topic_id(Uuid::from_u128(7)).with_partitions(partitions)], None);
        let partition = first.metadata.partition("orders", 0).unwrap();

        let troubled = view(vec![named.with_error_code(LeaderNotAvailable.code())], Some(&first));
        assert!(Arc::ptr_eq(&first.metadata, &troubled.metadata));
        assert!(troubled.leader(&partition).is_err_and(|error| error.is_passing()));

        let deleted = view(Vec::new(), Some(&troubled));
        assert!(deleted.leader(&partition).is_err_and(|error| error.code() == Some(UnknownTopicOrPartition)));
    }
}
