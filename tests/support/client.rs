//! The way to one cluster, shared by the handles on its topics and groups.

use std::sync::Arc;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::BaseConsumer;

use super::wait::eventually;

/// Settings of a client or a topic.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Client {
    /// The cluster's name in pipelines.
    pub name: &'static str,
    pub bootstrap: String,
    pub admin: Arc<AdminClient<DefaultClientContext>>,
}

impl Client {
    pub fn new(name: &'static str, bootstrap: &str) -> Self {
        let admin = config(bootstrap, &[]).create().expect("an admin client");
        Self { name, bootstrap: bootstrap.into(), admin: Arc::new(admin) }
    }

    /// A consumer that commits only when told to.
    pub fn consumer(&self, group: &str, settings: Settings) -> BaseConsumer {
        let defaults = [
            ("group.id", group),
            ("group.protocol", "classic"),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
            ("check.crcs", "true"),
            ("fetch.wait.max.ms", "50"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        config(&self.bootstrap, &[&defaults, settings].concat()).create().expect("a consumer")
    }

    /// The value in force of a topic's or a broker's setting.
    pub fn setting(&self, of: ResourceSpecifier, key: &str) -> String {
        let described = eventually(&format!("the settings of {of:?}"), || {
            Ok(finish(self.admin.describe_configs([&of], &AdminOptions::new()))?.remove(0)?)
        });
        described.get(key).and_then(|entry| entry.value.clone()).unwrap_or_else(|| panic!("{of:?} has no {key}"))
    }
}

/// Of two settings with one key, the later counts.
pub fn config(bootstrap: &str, settings: Settings) -> ClientConfig {
    let defaults =
        [("bootstrap.servers", bootstrap), ("allow.auto.create.topics", "false"), ("reconnect.backoff.max.ms", "500")];
    defaults.iter().chain(settings).map(|&(key, value)| (key.to_string(), value.to_string())).collect()
}

/// Waits for the answer to an admin request.
pub fn finish<T>(request: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().expect("a runtime").block_on(request)
}
