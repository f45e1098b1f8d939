//! Encryption and logging in. The settings become [`Credentials`], from which both Kafka clients are set up, and a
//! [`Keyring`] replaces those when their files change. No error quotes a secret, and nothing that holds one is `Debug`.

mod credentials;
mod exchange;
mod identity;
#[cfg(feature = "kerberos")]
mod kerberos;
mod keyring;
mod settings;
mod stores;
pub mod tls;
mod token;

pub use credentials::Credentials;
pub use exchange::Exchange;
pub use identity::{Certificate, Identity, inspect};
pub use keyring::Keyring;
pub use settings::{Mechanism, Sasl, Tls};
pub use stores::is_inline;

/// The host of a `host:port`.
fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}
