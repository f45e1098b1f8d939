//! Talks to one broker: framing, versions, logging in, timeouts and reconnecting. It knows nothing of leaders.

mod api;
mod connection;
mod dial;
mod frames;
mod link;
mod login;
mod parts;
mod topic;

pub use connection::{Connection, Turn};
pub use dial::{Dialer, Stream};
pub use link::{Backoff, Link};
pub use parts::Parts;
pub use topic::{PartitionKey, TopicKey, by_topic, text, topic_name};

/// How brokers know us, in their logs and quotas.
pub const CLIENT_ID: &str = "twinlog";

/// How long a broker may work on a write. It is shorter than the silence after which a connection is given up.
pub const BROKER_TIMEOUT_MS: i32 = 10_000;

/// A broker's `host:port`.
pub type Address = std::sync::Arc<str>;
