//! A Kafka cluster under the name that pipelines know it by.

use std::path::PathBuf;
use std::rc::Rc;

use kafka_protocol::messages::AlterClientQuotasRequest;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use rdkafka::admin::ResourceSpecifier;
use twinlog_rig::{Cluster, Endpoint, Options, Proxy};

use super::client::Client;
use super::quota::{Place, hold_off_new_clusters};
use super::{Record, Topic, await_eq, scoped};

/// The version of Apache Kafka that this run tests, such as `4.3.1`.
pub fn kafka_version() -> String {
    Options::default().version
}

pub struct Site {
    pub(super) client: Client,
    pub(super) endpoint: Endpoint,
    proxy: Option<Proxy>,
    private: Option<(Cluster, Rc<Place>)>,
}

impl Site {
    /// Up to three clusters that other tests use too, named dc1, dc2 and dc3.
    pub fn shared<const N: usize>() -> [Self; N] {
        Self::shared_as(std::array::from_fn(|i| ["dc1", "dc2", "dc3"][i]))
    }

    /// The same clusters under other names.
    pub fn shared_as<const N: usize>(names: [&'static str; N]) -> [Self; N] {
        let endpoints = twinlog_rig::shared().unwrap();
        std::array::from_fn(|i| Self::new(names[i], endpoints[i].clone(), None))
    }

    pub fn name(&self) -> &'static str {
        self.client.name
    }

    /// Fresh one-broker clusters, for a test that would disturb the others. Take them all in one call: tests that
    /// each wait for a second place could wait for ever.
    pub fn private<const N: usize>(names: [&'static str; N]) -> [Self; N] {
        Self::private_with(names, Options::default())
    }

    pub fn private_with<const N: usize>(names: [&'static str; N], options: Options) -> [Self; N] {
        let place = Rc::new(Place::take());
        let _alone = hold_off_new_clusters();
        let mut clusters = Cluster::start_all(names.map(|_| options.clone())).unwrap().into_iter();
        names.map(|name| {
            let cluster = clusters.next().expect("a cluster for each name");
            let proxy = options.proxied.then(|| cluster.proxy().clone());
            Self { proxy, ..Self::new(name, cluster.endpoint().clone(), Some((cluster, place.clone()))) }
        })
    }

    /// A private cluster that twinlog reaches through a [`Proxy`], and the test directly.
    pub fn proxied(name: &'static str, options: Options) -> Self {
        let [site] = Self::private_with([name], Options { proxied: true, ..options });
        site
    }

    /// A private cluster of two brokers, for [`Self::lose_what_is_written`].
    pub fn with_two_brokers(name: &'static str) -> Self {
        let [site] = Self::private_with([name], Options { brokers: 2, ..Options::default() });
        site
    }

    pub(super) fn new(name: &'static str, endpoint: Endpoint, private: Option<(Cluster, Rc<Place>)>) -> Self {
        Self { client: Client::new(name, endpoint.bootstrap()), endpoint, proxy: None, private }
    }

    /// The address that twinlog is given.
    pub fn bootstrap(&self) -> &str {
        self.proxy.as_ref().map_or(self.endpoint.bootstrap(), Proxy::bootstrap)
    }

    pub fn proxy(&self) -> &Proxy {
        self.proxy.as_ref().expect("a proxied site")
    }

    /// A handle on one of the calling test's topics, which need not exist.
    pub fn topic(&self, name: &str) -> Topic {
        self.topic_named(&scoped(name))
    }

    pub fn topic_named(&self, full_name: &str) -> Topic {
        Topic::new(self.client.clone(), full_name)
    }

    /// What `resume --skip-record` has set aside from a topic.
    pub fn dead_letters(&self, of: &Topic) -> Vec<Record> {
        self.set_aside("twinlog.dead-letters", of)
    }

    /// The records of a topic that one of twinlog's side topics holds.
    pub fn set_aside(&self, side_topic: &str, of: &Topic) -> Vec<Record> {
        let (topic, origin) = (self.topic_named(side_topic), Some(of.name().to_owned().into()));
        let letters = if topic.exists() { topic.read() } else { Vec::new() };
        letters
            .into_iter()
            .filter(|letter| letter.headers.contains(&("twinlog.topic".into(), origin.clone())))
            .collect()
    }

    /// Refuses all clients, the test's included, an operation such as `Write`.
    pub fn deny(&self, topic: &Topic, operation: &str) {
        self.endpoint.deny(topic.name(), operation).unwrap();
    }

    pub fn allow(&self, topic: &Topic) {
        self.endpoint.allow(topic.name()).unwrap();
    }

    /// The rig's cluster, to stop and restart its brokers.
    pub fn brokers(&mut self) -> &mut Cluster {
        &mut self.private.as_mut().expect("only a private cluster may be tampered with").0
    }

    /// Runs `write` while broker 2 is down, then makes that broker the leader of `topics`, whose one partition must
    /// be on brokers 1 and 2. Broker 1 returns as a follower, and drops what only it had.
    pub fn lose_what_is_written(&mut self, topics: &[&Topic], write: impl FnOnce()) {
        self.brokers().stop(2).unwrap();
        write();
        self.swap_leader(topics, 1, 2);
        self.brokers().restart(1).unwrap();
    }

    /// Stops the leader of `topics`, and then starts a stopped replica and elects it, whatever it lacks.
    pub fn swap_leader(&mut self, topics: &[&Topic], leader: i32, replica: i32) {
        self.brokers().stop(leader).unwrap();
        self.brokers().restart(replica).unwrap();
        for topic in topics {
            self.endpoint.elect_unclean_leader(topic.name(), 0).unwrap();
            await_eq(&format!("the leader of {topic}"), || topic.leaders(), [replica]);
        }
    }

    /// Limits how many bytes a second twinlog may write.
    pub fn throttle_twinlog(&self, rate: usize) {
        assert!(self.private.is_some(), "only a private cluster may be tampered with");
        let client =
            EntityData::default().with_entity_type("client-id".into()).with_entity_name(Some("twinlog".into()));
        let quota = OpData::default().with_key("producer_byte_rate".into()).with_value(rate as f64);
        let entry = EntryData::default().with_entity(vec![client]).with_ops(vec![quota]);
        let answer = self.client.call(&AlterClientQuotasRequest::default().with_entries(vec![entry]), 1).unwrap();
        assert_eq!(answer.entries[0].error_code, 0, "{answer:?}");
    }

    /// The file in which broker 1 keeps the first records of a partition.
    pub fn first_segment(&self, topic: &Topic, partition: i32) -> PathBuf {
        assert!(self.private.is_some(), "only a private cluster may be tampered with");
        let data = self.client.setting(ResourceSpecifier::Broker(1), "log.dirs");
        format!("{data}/{}-{partition}/{:020}.log", topic.name(), 0).into()
    }
}
