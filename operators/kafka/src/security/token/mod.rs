//! Bearer tokens. One is shared by all connections of both clients, and replaced when half of its life is over.

#[cfg(feature = "aws-msk-iam")]
mod aws;
mod issuer;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::Instant;
use twinlog_engine::pipeline::Files;

use self::issuer::Issuer;
use super::settings::optional;
use super::{Mechanism, Sasl};
use crate::Bootstrap;
use crate::error::ClusterName;

/// For a token that does not say when it expires.
const ASSUMED_LIFE: Duration = Duration::from_secs(300);
/// How long a failure stands, and how often a token file is read at most.
const REST: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Token {
    pub text: String,
    pub subject: Option<String>,
    pub expires: SystemTime,
}

impl Token {
    /// Reads the claims if it is a JWT. Checking them is the broker's job.
    fn new(text: &str, life: Option<Duration>) -> Result<Self> {
        ensure!(!text.is_empty() && text.chars().all(|c| c.is_ascii_graphic()), "it does not hold one token");
        let payload = text.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        let claims: Value = payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let claimed =
            claims["exp"].as_f64().and_then(|it| UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(it).ok()?));
        let expires = claimed.unwrap_or_else(|| SystemTime::now() + life.unwrap_or(ASSUMED_LIFE));
        ensure!(expires > SystemTime::now(), "the token expired at {}", humantime::format_rfc3339_seconds(expires));
        Ok(Self { text: text.into(), subject: claims["sub"].as_str().map(Into::into), expires })
    }

    pub fn life_left(&self) -> Duration {
        self.expires.duration_since(SystemTime::now()).unwrap_or_default()
    }
}

pub struct Tokens {
    source: Arc<Source>,
    /// The last outcome, and until when it stands.
    last: Mutex<Option<(crate::Result<Token>, Instant)>>,
}

enum Source {
    Issuer(Issuer),
    File(String),
    #[cfg(feature = "aws-msk-iam")]
    Aws(aws::Signer),
}

impl Tokens {
    #[cfg_attr(not(feature = "aws-msk-iam"), expect(unused_variables))]
    pub fn load(sasl: &Sasl, bootstrap: &Bootstrap, files: &mut Files) -> Result<Self> {
        let source = match (sasl.mechanism, optional("sasl.token_file", &sasl.token_file, files)?) {
            #[cfg(feature = "aws-msk-iam")]
            (Mechanism::AwsMskIam, _) => Source::Aws(aws::Signer::load(sasl, bootstrap, files)?),
            #[cfg(not(feature = "aws-msk-iam"))]
            (Mechanism::AwsMskIam, _) => {
                anyhow::bail!("AWS_MSK_IAM needs a twinlog that was built with `--features aws-msk-iam`")
            }
            (_, Some(path)) => Source::File(path),
            (_, None) => Source::Issuer(Issuer::load(sasl, files)?),
        };
        Ok(Self { source: source.into(), last: Mutex::default() })
    }

    pub async fn get(&self, cluster: &ClusterName) -> crate::Result<Token> {
        let mut last = self.last.lock().await;
        if let Some((outcome, until)) = &*last
            && Instant::now() < *until
        {
            return outcome.clone();
        }
        let source = self.source.clone();
        let fetched = spawn_blocking(move || source.fetch()).await.map_err(|_| cluster.closed())?;
        let fetched = fetched.map_err(|error| cluster.login_failed(format_args!("{error:#}")));
        let old = last.as_ref().and_then(|(old, _)| old.clone().ok()).filter(|old| old.life_left() > REST);
        let (outcome, rest) = match (fetched, old, &*self.source) {
            (Err(error), Some(old), _) => {
                tracing::warn!("{error}; the last token is still valid");
                let rest = old.life_left() / 2;
                (Ok(old), rest)
            }
            (outcome @ Err(_), ..) | (outcome, _, Source::File(_)) => (outcome, REST),
            (Ok(token), ..) => {
                let rest = token.life_left() / 2;
                (Ok(token), rest)
            }
        };
        last.insert((outcome, Instant::now() + rest)).0.clone()
    }
}

impl Source {
    fn fetch(&self) -> Result<Token> {
        match self {
            Self::Issuer(issuer) => issuer.fetch(),
            #[cfg(feature = "aws-msk-iam")]
            Self::Aws(signer) => signer.sign(),
            Self::File(path) => {
                let read = || Token::new(Files::default().read_line(path)?.trim(), None);
                // What is taken for a path may be the token itself.
                read().context("no token from `sasl.token_file`")
            }
        }
    }
}
