//! Gets tokens by OAuth's client credentials grant (RFC 6749, section 4.4).

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use twinlog_engine::pipeline::Files;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsProvider};

use super::Token;
use crate::security::settings::{Sasl, optional, required};
use crate::security::stores;

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Issuer {
    agent: Agent,
    url: Uri,
    authorization: String,
    scope: Option<String>,
}

impl Issuer {
    pub fn load(sasl: &Sasl, files: &mut Files) -> Result<Self> {
        sasl.token_url.as_ref().context("OAUTHBEARER needs `sasl.token_url` or `sasl.token_file`")?;
        let url = required("sasl.token_url", &sasl.token_url, files)?.parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.context("`sasl.token_url` is not an http or https URL")?;
        let id = required("sasl.client_id", &sasl.client_id, files)?;
        let secret = required("sasl.client_secret", &sasl.client_secret, files)?;
        // Neither part is URL-encoded first, as in Kafka's own clients.
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")));

        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots(sasl, files)?).build();
        let config = Agent::config_builder().tls_config(tls).timeout_global(Some(TIMEOUT));
        let agent = config.max_redirects(0).http_status_as_error(false).build().into();
        Ok(Self { agent, url, authorization, scope: optional("sasl.scope", &sasl.scope, files)? })
    }

    pub fn fetch(&self) -> Result<Token> {
        // The rest of the URL may hold a secret.
        self.ask().with_context(|| format!("no token from {}", self.url.host().unwrap_or_default()))
    }

    fn ask(&self) -> Result<Token> {
        let form =
            [("grant_type", "client_credentials")].into_iter().chain(self.scope.as_deref().map(|it| ("scope", it)));
        let request = self.agent.post(&self.url).header("Authorization", &self.authorization);
        let mut response = request.header("Accept", "application/json").send_form(form)?;
        let answer: Value = serde_json::from_slice(&response.body_mut().read_to_vec()?).unwrap_or_default();
        let Some(token) = answer["access_token"].as_str() else {
            // Only the code is shown, since a description may repeat what was sent.
            let code = answer["error"].as_str().filter(|code| code.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
            bail!("it answered {} ({})", response.status(), code.unwrap_or("with no token"));
        };
        let seconds = answer["expires_in"].as_u64().and_then(|seconds| u32::try_from(seconds).ok());
        Token::new(token, seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }
}

fn roots(sasl: &Sasl, files: &mut Files) -> Result<RootCerts> {
    let Some(ca) = optional("sasl.token_ca", &sasl.token_ca, files)? else { return Ok(RootCerts::PlatformVerifier) };
    let password = optional("sasl.token_ca_password", &sasl.token_ca_password, files)?;
    let trusted = stores::trusted(&ca, password.as_deref(), files)?;
    let convert = |it: &openssl::x509::X509| Ok(Certificate::from_der(&it.to_der()?).to_owned());
    Ok(RootCerts::new_with_certs(&trusted.iter().map(convert).collect::<Result<Vec<_>>>()?))
}
