//! What kind of cluster to start, and the broker settings that follow.

use std::collections::BTreeMap;

use crate::jars::{QUICK_START, version_under_test};

/// A cluster to start. The default is one test broker on a free port.
#[derive(Clone, Debug)]
pub struct Options {
    /// The version of Apache Kafka. The default is that of the test run.
    pub version: String,
    /// How many brokers. Two or more get a separate controller, so that any of them can be stopped.
    pub brokers: usize,
    /// The ports of the first brokers. The others get free ones.
    pub ports: Vec<u16>,
    /// Whether the brokers can also be reached through a [`Proxy`](crate::Proxy).
    pub proxied: bool,
    /// More listeners for a cluster of one broker: their security protocols, by their names.
    pub listeners: BTreeMap<String, String>,
    /// The settings to start from.
    pub profile: Profile,
    /// Flags for the brokers' JVMs, after the profile's.
    pub jvm_flags: Vec<String>,
    /// Broker settings that override the profile's.
    pub settings: BTreeMap<String, String>,
}

/// A set of broker settings and JVM flags.
#[derive(Clone, Copy, Debug)]
pub enum Profile {
    /// A quick start, short timeouts, no automatic topics, and an authorizer that allows whatever has no ACL.
    Test,
    /// Kafka's own defaults.
    Standard,
}

const TEST_SETTINGS: &[(&str, &str)] = &[
    ("auto.create.topics.enable", "false"),
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("allow.everyone.if.no.acl.found", "true"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "500"),
    ("group.consumer.min.heartbeat.interval.ms", "200"),
    ("group.consumer.heartbeat.interval.ms", "200"),
    ("offsets.topic.num.partitions", "2"),
    ("transaction.state.log.num.partitions", "2"),
    ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "1000"),
    ("log.cleaner.backoff.ms", "200"),
    ("log.cleaner.dedupe.buffer.size", "16777216"),
    ("log.initial.task.delay.ms", "1000"),
    ("log.retention.check.interval.ms", "1000"),
    ("log.index.size.max.bytes", "262144"),
    ("broker.heartbeat.interval.ms", "250"),
    ("broker.session.timeout.ms", "6000"),
];

impl Default for Options {
    fn default() -> Self {
        Self {
            version: version_under_test(),
            brokers: 1,
            ports: Vec::new(),
            proxied: false,
            listeners: BTreeMap::new(),
            profile: Profile::Test,
            jvm_flags: Vec::new(),
            settings: BTreeMap::new(),
        }
    }
}

impl Options {
    /// Overrides one broker setting.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.insert(key.into(), value.to_string());
        self
    }

    /// Adds a listener, whose address [`Endpoint::listener`](crate::Endpoint::listener) gives.
    pub fn listen(mut self, name: &str, protocol: &str) -> Self {
        self.listeners.insert(name.into(), protocol.into());
        self
    }

    /// The lines of a properties file that all nodes share. Of two lines with one key, Java keeps the later.
    pub(crate) fn properties(&self) -> String {
        let replicas = self.brokers.min(3).to_string();
        let min_isr = self.brokers.div_ceil(2).min(2).to_string();
        let internal_topics = [
            ("offsets.topic.replication.factor", replicas.as_str()),
            ("transaction.state.log.replication.factor", &replicas),
            ("transaction.state.log.min.isr", &min_isr),
            ("share.coordinator.state.topic.replication.factor", &replicas),
            ("share.coordinator.state.topic.min.isr", &min_isr),
        ];
        let profile = match self.profile {
            Profile::Test => TEST_SETTINGS,
            Profile::Standard => &[],
        };
        let overrides = self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let all = internal_topics.into_iter().chain(profile.iter().copied()).chain(overrides);
        all.map(|(key, value)| format!("{key}={value}\n")).collect()
    }
}

impl Profile {
    pub(crate) fn jvm_flags(self) -> &'static [&'static str] {
        match self {
            Self::Test => QUICK_START,
            // The heap and the collector of kafka-server-start.sh.
            Self::Standard => &["-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"],
        }
    }
}
