//! Real Apache Kafka on loopback, for tests, benchmarks and trying things out.
//!
//! A test takes the [`shared`] clusters, or starts a [`Cluster`] of its own if it stops brokers or needs other
//! settings. Whatever the rig starts ends with the process that started it, however that process ends.

#[cfg(feature = "tls")]
mod authority;
mod cluster;
mod endpoint;
mod install;
mod jars;
mod journal;
mod kdc;
mod mirror_maker;
mod node;
mod options;
mod parallel;
mod patience;
mod ports;
mod proxy;
mod tether;

#[cfg(feature = "tls")]
pub use authority::{Authority, Issued};
pub use cluster::Cluster;
pub use endpoint::{CLUSTERS_VARIABLE, Endpoint, shared};
pub use install::{Prerequisite, install};
pub use jars::{DEFAULT_VERSION, Jars, QUICK_START, VERSION_VARIABLE, cache_dir};
pub use journal::{Journal, keeping_logs_on_failure};
pub use kdc::Kdc;
pub use mirror_maker::mirror_maker;
pub use options::{Options, Profile};
pub use parallel::in_parallel;
pub use patience::{PATIENCE, patiently};
pub use ports::free_port;
pub use proxy::{Fate, Link, Proxy, Request};
pub use tether::{Process, Scratch, run_tethered};
