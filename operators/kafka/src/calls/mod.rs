//! The calls that move no records: about partitions, topics, groups and rights.

mod acls;
mod coalesce;
mod groups;
mod partitions;
mod probe;
mod rights;
mod settings;
mod topics;

use std::sync::Arc;

use coalesce::{Coalescers, Question};
pub use groups::Groups;
use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;
pub use probe::{BrokerFacts, Probe};

use crate::wire::{Address, Dialer, Link};
use crate::{Error, Result};

/// How many commits one broker can be working on.
const COMMIT_LINKS: usize = 4;

/// A broker serves one request at a time on each connection, so slow kinds of request have their own.
pub struct Broker {
    pub address: Address,
    lookups: Arc<Link>,
    changes: Arc<Link>,
    commits: [Arc<Link>; COMMIT_LINKS],
    coalescers: Coalescers,
}

impl Broker {
    pub fn new(dialer: &Arc<Dialer>, address: Address) -> Self {
        let link = || Link::new(dialer, &address);
        let (lookups, changes, commits) = (link(), link(), std::array::from_fn(|_| link()));
        Self { address, lookups, changes, commits, coalescers: Coalescers::new(dialer.cluster.clone()) }
    }

    /// Whether it has the consumer group protocol of KIP-848.
    pub async fn assigns_partitions(&self) -> Result<bool> {
        Ok(self.lookups.connection().await?.version::<ConsumerGroupHeartbeatRequest>().is_ok())
    }

    async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Answer> {
        let link = if Q::IS_CHANGE { &self.changes } else { &self.lookups };
        self.coalescers.ask(link, question).await.map_err(Error::doubting_unknown_topic)
    }
}
