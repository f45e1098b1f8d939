//! Logs a connection in by SASL, and again before each session that the broker grants runs out (KIP-368).

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::api::Api;
use super::{Address, Connection};
use crate::Result;
use crate::security::{Exchange, Keyring};

/// After a token's half-life, so that a new one is used, and early enough for requests that are under way.
const RENEW_AFTER: f64 = 0.7;
/// Brokers refuse to renew a session more than once a second.
const MIN_PAUSE: Duration = Duration::from_millis(1100);

pub async fn log_in(connection: &Connection, exchange: Exchange, keyring: &Keyring, address: &Address) -> Result<()> {
    let session = converse(connection, exchange, address).await?;
    if !session.is_zero() {
        let (keyring, address) = (keyring.clone(), address.clone());
        connection.keep_while(async move |connection| {
            if let Err(error) = keep_renewing(&connection, session, &keyring, &address).await {
                tracing::warn!("cannot renew a login: {error}");
            }
        });
    }
    Ok(())
}

async fn keep_renewing(connection: &Connection, mut session: Duration, keyring: &Keyring, address: &str) -> Result<()> {
    let cluster = connection.cluster();
    while !session.is_zero() {
        sleep(session.mul_f64(RENEW_AFTER).max(MIN_PAUSE)).await;
        let Some(exchange) = keyring.current().begin_login(cluster, address).await? else { break };
        session = converse(connection, exchange, address).await?;
        tracing::debug!("renewed the login to {address} of {}", cluster.0);
    }
    // The session has no end any more, and the connection must not end with this task.
    std::future::pending().await
}

/// Gives the length of the session, which is zero if it has no end. No other request may be sent meanwhile.
async fn converse(connection: &Connection, exchange: Exchange, address: &str) -> Result<Duration> {
    let Exchange { mechanism, who, mut step } = exchange;
    let (cluster, mechanism) = (connection.cluster(), mechanism.name());
    let failed = |cause: &dyn Display| {
        cluster.login_failed(format_args!("{address}: cannot log in as {who} by {mechanism}: {cause}"))
    };
    let versions = (connection.version::<SaslHandshakeRequest>()?, connection.version::<SaslAuthenticateRequest>()?);
    let mut turn = connection.turn().await?;

    let handshake = turn.call(SaslHandshakeRequest::default().with_mechanism(mechanism.into()), versions.0).await?;
    if handshake.error_code != 0 {
        let offered: Vec<_> = handshake.mechanisms.iter().map(|mechanism| mechanism.as_str()).collect();
        let offered = if offered.is_empty() { "no SASL".into() } else { offered.join(", ") };
        return Err(failed(&format_args!("the listener takes {offered}")));
    }

    let (mut challenge, mut session_ms) = (None::<bytes::Bytes>, 0);
    loop {
        // A step may hash thousands of times, or wait for a Kerberos server.
        let stepped = spawn_blocking(move || (step(challenge.as_deref()), step)).await;
        let message;
        (message, step) = stepped.map_err(|_| cluster.closed())?;
        let Some(message) = message.map_err(|error| failed(&format_args!("{error:#}")))? else {
            return Ok(Duration::from_millis(session_ms.try_into().unwrap_or(0)));
        };
        let answer = turn.call(SaslAuthenticateRequest::default().with_auth_bytes(message.into()), versions.1).await?;
        if answer.error_code != 0 {
            return Err(failed(&answer.error_message.as_deref().unwrap_or("the broker gave no reason")));
        }
        (challenge, session_ms) = (Some(answer.auth_bytes), answer.session_lifetime_ms);
    }
}

impl Api for SaslHandshakeRequest {
    const NAME: &str = "SaslHandshakeRequest";
    // After version 0, the messages would go unframed.
    const SPOKEN: RangeInclusive<i16> = 1..=1;
}

impl Api for SaslAuthenticateRequest {
    const NAME: &str = "SaslAuthenticateRequest";
    // Version 1 brought the session's length.
    const SPOKEN: RangeInclusive<i16> = 1..=2;
}
