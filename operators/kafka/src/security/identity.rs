//! Who we are to a cluster, and when the certificates involved expire.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::future::select_ok;
use openssl::asn1::Asn1Time;
use openssl::x509::{X509, X509NameEntryRef};

use super::credentials::Login;
use crate::error::ClusterName;
use crate::wire::{Address, Dialer};
use crate::{ClusterConfig, Result};

#[derive(Clone, Debug)]
pub struct Identity {
    /// The kind of listener, such as `SASL_SSL`.
    pub protocol: &'static str,
    /// Such as `User:alice`, before any mapping rules of the broker. `None` if we cannot tell.
    pub principal: Option<String>,
    pub certificates: Vec<Certificate>,
}

#[derive(Clone, Debug)]
pub struct Certificate {
    /// `client`, `broker` or `ca`.
    pub role: &'static str,
    /// As Kafka writes it in a principal.
    pub subject: String,
    pub expires: SystemTime,
}

impl Certificate {
    pub(super) fn of(role: &'static str, certificate: &X509) -> Self {
        let part = |entry: &X509NameEntryRef| {
            let value = entry.data().to_string().ok()?.replace(',', r"\,");
            Some(format!("{}={value}", entry.object().nid().short_name().ok()?))
        };
        let mut parts: Vec<_> = certificate.subject_name().entries().filter_map(part).collect();
        parts.reverse();
        let age = Asn1Time::from_unix(0).and_then(|epoch| epoch.diff(certificate.not_after()));
        let seconds = age.map_or(0, |age| i64::from(age.days) * 86_400 + i64::from(age.secs));
        Self { role, subject: parts.join(","), expires: UNIX_EPOCH + Duration::from_secs(seconds.max(0) as u64) }
    }
}

/// Logs in to one of the bootstrap brokers. This must be called within a tokio runtime.
pub async fn inspect(name: &str, config: &ClusterConfig) -> Result<Identity> {
    let dialer = Dialer::new(ClusterName(name.into()), config.clone());
    let addresses: Vec<_> = config.bootstrap.addresses().iter().map(|address| Address::from(&**address)).collect();
    select_ok(addresses.iter().map(|address| Box::pin(dialer.dial(address)))).await?;

    let credentials = dialer.keyring.current();
    let tls = credentials.tls.as_ref();
    let user = match &credentials.login {
        Some(Login::Password { username, .. }) => Some(username.clone()),
        Some(_) => credentials.token(&dialer.cluster).await?.and_then(|token| token.subject),
        None => Some(tls.and_then(|tls| tls.client_certificate()).map_or("ANONYMOUS", |it| &it.subject).into()),
    };
    let certificates = tls.into_iter().flat_map(|tls| tls.certificates.clone()).chain(dialer.keyring.broker());
    let principal = user.map(|user| format!("User:{user}"));
    Ok(Identity { protocol: credentials.protocol(), principal, certificates: certificates.collect() })
}
