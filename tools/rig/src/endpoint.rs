//! A cluster seen from outside: its address, and Kafka's own tools pointed at it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::Jars;
use crate::jars::version_under_test;

/// The environment variable in which `cargo xtask test` lists the shared clusters' addresses, separated by spaces.
pub const CLUSTERS_VARIABLE: &str = "TWINLOG_TEST_CLUSTERS";

/// Who every client is on a plaintext listener.
const ANONYMOUS: &str = "User:ANONYMOUS";

/// A running cluster, whoever started it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub(crate) bootstrap: String,
    pub(crate) version: String,
    /// Addresses, by name.
    pub(crate) listeners: BTreeMap<String, String>,
}

/// The three single-broker clusters that all tests of a run share.
pub fn shared() -> Result<[Endpoint; 3]> {
    let addresses =
        std::env::var(CLUSTERS_VARIABLE).ok().context("this test needs Kafka: run it with `cargo xtask test`")?;
    let endpoint = |address: &str| Endpoint {
        bootstrap: address.into(),
        version: version_under_test(),
        listeners: BTreeMap::new(),
    };
    let endpoints: Vec<_> = addresses.split_whitespace().map(endpoint).collect();
    endpoints.try_into().ok().with_context(|| format!("{CLUSTERS_VARIABLE} must hold three addresses"))
}

impl Endpoint {
    /// The value for `bootstrap.servers`.
    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    /// The address of a listener that [`Options::listen`](crate::Options::listen) added.
    pub fn listener(&self, name: &str) -> &str {
        &self.listeners[name]
    }

    /// Runs one of Kafka's tools, named by its class, with `--bootstrap-server` and `args`. Returns what it printed.
    pub fn tool(&self, class: &str, args: &[&str]) -> Result<String> {
        Jars::kafka(&self.version)?.run(class, &[&["--bootstrap-server", &self.bootstrap], args].concat())
    }

    /// Gives a partition that has no leader to a live replica, however much that one lacks. To leave a replica
    /// behind: stop its broker, write, stop the leader, and restart the first.
    pub fn elect_unclean_leader(&self, topic: &str, partition: i32) -> Result<()> {
        let args = ["--election-type", "unclean", "--topic", topic, "--partition", &partition.to_string()];
        self.tool(&self.moved_tool("LeaderElectionCommand"), &args).map(drop)
    }

    /// The class of a tool that changed its package between Kafka 3.6 and 4.
    fn moved_tool(&self, name: &str) -> String {
        let package = if self.version.starts_with("3.") { "kafka.admin" } else { "org.apache.kafka.tools" };
        format!("{package}.{name}")
    }

    /// Runs `kafka-acls.sh`.
    pub fn acls(&self, args: &[&str]) -> Result<String> {
        self.tool(&self.moved_tool("AclCommand"), args)
    }

    /// Refuses all clients one operation on a topic, such as `Write` or `Read`, and still allows the others.
    pub fn deny(&self, topic: &str, operation: &str) -> Result<()> {
        // A topic with any ACL is closed to whatever no ACL allows.
        self.acls(&["--add", "--topic", topic, "--allow-principal", ANONYMOUS, "--operation", "All"])?;
        self.acls(&["--add", "--topic", topic, "--deny-principal", ANONYMOUS, "--operation", operation]).map(drop)
    }

    /// Removes a topic's ACLs, which allows everything again.
    pub fn allow(&self, topic: &str) -> Result<()> {
        self.acls(&["--remove", "--force", "--topic", topic]).map(drop)
    }
}
