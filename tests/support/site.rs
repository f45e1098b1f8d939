//! A Kafka cluster under the name that pipelines know it by.

use std::path::PathBuf;
use std::rc::Rc;

use rdkafka::admin::ResourceSpecifier;
use twinlog_rig::{Cluster, Endpoint, Options};

use super::client::Client;
use super::quota::{Place, hold_off_new_clusters};
use super::{Topic, scoped};

pub struct Site {
    pub(super) client: Client,
    endpoint: Endpoint,
    private: Option<(Cluster, Rc<Place>)>,
}

impl Site {
    /// Up to three clusters that other tests use too, named dc1, dc2 and dc3.
    pub fn shared<const N: usize>() -> [Self; N] {
        let endpoints = twinlog_rig::shared().unwrap();
        std::array::from_fn(|i| Self::new(["dc1", "dc2", "dc3"][i], endpoints[i].clone(), None))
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
            Self::new(name, cluster.endpoint().clone(), Some((cluster, place.clone())))
        })
    }

    fn new(name: &'static str, endpoint: Endpoint, private: Option<(Cluster, Rc<Place>)>) -> Self {
        Self { client: Client::new(name, endpoint.bootstrap()), endpoint, private }
    }

    pub fn bootstrap(&self) -> &str {
        self.endpoint.bootstrap()
    }

    /// A handle on one of the calling test's topics, which need not exist.
    pub fn topic(&self, name: &str) -> Topic {
        self.topic_named(&scoped(name))
    }

    pub fn topic_named(&self, full_name: &str) -> Topic {
        Topic::new(self.client.clone(), full_name)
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

    /// The file in which broker 1 keeps the first records of a partition.
    pub fn first_segment(&self, topic: &Topic, partition: i32) -> PathBuf {
        assert!(self.private.is_some(), "only a private cluster may be tampered with");
        let data = self.client.setting(ResourceSpecifier::Broker(1), "log.dirs");
        format!("{data}/{}-{partition}/{:020}.log", topic.name(), 0).into()
    }
}
