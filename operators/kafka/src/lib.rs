//! A Kafka client for whole record batches, admin calls and group membership.
//!
//! Operators see only [`Client`]. Behind it, librdkafka keeps the group membership, and a thin wire client does the
//! rest, because librdkafka cannot pass a batch on unopened.

mod acl;
mod bootstrap;
mod calls;
mod client;
mod cluster;
mod config;
mod connect;
mod error;
mod fetch;
mod membership;
mod produce;
pub mod properties;
mod security;
mod view;
mod wire;

pub use acl::{Acl, Operation, Resource};
pub use bootstrap::Bootstrap;
pub use calls::{BrokerFacts, Probe};
pub use client::*;
pub use config::{ClusterConfig, Clusters};
pub use connect::connect;
pub use error::{Error, Result};
pub use kafka_protocol::ResponseError;
pub use membership::Member;
pub use security::{Certificate, Identity, inspect};
