//! An in-memory Kafka: clusters that keep a broker's rules, and the client through which a worker reaches them.

mod cleaner;
mod client;
mod cluster;
mod log;
mod membership;

use twinlog_kafka::{Error, ResponseError};

pub use self::client::{Answer, Call, Connection, Outbox, Request};
pub use self::cluster::Cluster;
pub use self::log::{Entry, Log, set_count};
pub use self::membership::SESSION;

pub fn refused(code: ResponseError) -> Error {
    Error::Refused { cluster: "the cluster".into(), code, subject: "the request".into(), message: String::new() }
}
