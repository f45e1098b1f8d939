//! `tls` and `sasl`, as they are written under a cluster.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use twinlog_engine::pipeline::{Files, Template};

/// Each of `ca`, `certificate` and `key` is a path, or PEM text itself. A file's format is told from its content.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The CAs to trust in place of the system's: PEM, DER, PKCS12 or JKS.
    #[serde(default, deserialize_with = "crate::config::even_if_empty")]
    #[schemars(!default, with = "Option<Template>")]
    pub ca: Option<Template>,
    /// The password of the store in `ca`.
    pub ca_password: Option<Template>,
    /// The client's certificate chain, for mutual TLS: PEM, PKCS12 or JKS. It may also hold the key.
    pub certificate: Option<Template>,
    /// The password of the store in `certificate`.
    pub password: Option<Template>,
    /// The client's private key in PEM, unless `certificate` holds it.
    pub key: Option<Template>,
    /// The key's own password. The default is `password`.
    pub key_password: Option<Template>,
    /// Whether a broker's certificate must name its host. The default is true.
    pub verify_hostname: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    /// The one that the listener takes.
    pub mechanism: Mechanism,
    /// For PLAIN and SCRAM.
    pub username: Option<Template>,
    /// For PLAIN and SCRAM.
    pub password: Option<Template>,
    /// For OAUTHBEARER: where to get tokens with `client_id` and `client_secret`.
    pub token_url: Option<Template>,
    /// For `token_url`.
    pub client_id: Option<Template>,
    /// For `token_url`.
    pub client_secret: Option<Template>,
    /// The scope to ask `token_url` for.
    pub scope: Option<Template>,
    /// The CAs to trust for `token_url`, in place of the system's.
    pub token_ca: Option<Template>,
    /// The password of the store in `token_ca`.
    pub token_ca_password: Option<Template>,
    /// For OAUTHBEARER: a file that something else keeps a valid token in.
    pub token_file: Option<Template>,
    /// For GSSAPI: the brokers' service name. The default is `kafka`.
    pub service: Option<Template>,
    /// For GSSAPI: who the process's ticket must be for.
    pub principal: Option<Template>,
    /// For GSSAPI: the keytab that `KRB5_CLIENT_KTNAME` must name.
    pub keytab: Option<Template>,
    /// For AWS_MSK_IAM. The default is the region in the first address.
    pub region: Option<Template>,
    /// For AWS_MSK_IAM: whether to look for credentials wherever the AWS SDK does, and not only in the environment.
    pub default_chain: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum Mechanism {
    #[serde(rename = "PLAIN")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512,
    #[serde(rename = "OAUTHBEARER")]
    OAuthBearer,
    #[serde(rename = "GSSAPI")]
    Gssapi,
    #[serde(rename = "AWS_MSK_IAM")]
    AwsMskIam,
}

impl Mechanism {
    /// In the order of the variants.
    pub const NAMES: [&str; 6] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl Sasl {
    /// Refuses a setting that the chosen way to log in would not use.
    pub fn check(&self) -> Result<()> {
        let (is_oauth, mut way) = (self.mechanism == Mechanism::OAuthBearer, self.mechanism.name());
        if is_oauth && self.token_file.is_some() {
            way = "`token_file`";
        }
        let has_password = matches!(self.mechanism, Mechanism::Plain | Mechanism::ScramSha256 | Mechanism::ScramSha512);
        let has_issuer = is_oauth && self.token_file.is_none();
        let (is_kerberos, is_aws) = (self.mechanism == Mechanism::Gssapi, self.mechanism == Mechanism::AwsMskIam);
        ensure!(is_aws || self.default_chain.is_none(), "`sasl.default_chain` does not go with {way}");
        for (key, value, is_used) in [
            ("username", &self.username, has_password),
            ("password", &self.password, has_password),
            ("token_url", &self.token_url, has_issuer),
            ("client_id", &self.client_id, has_issuer),
            ("client_secret", &self.client_secret, has_issuer),
            ("scope", &self.scope, has_issuer),
            ("token_ca", &self.token_ca, has_issuer),
            ("token_ca_password", &self.token_ca_password, has_issuer),
            ("token_file", &self.token_file, is_oauth),
            ("service", &self.service, is_kerberos),
            ("principal", &self.principal, is_kerberos),
            ("keytab", &self.keytab, is_kerberos),
            ("region", &self.region, is_aws),
        ] {
            ensure!(is_used || value.is_none(), "`sasl.{key}` does not go with {way}");
        }
        Ok(())
    }
}

/// The text of the setting `key`, if it is given.
pub fn optional(key: &str, value: &Option<Template>, files: &mut Files) -> Result<Option<String>> {
    let text = value.as_ref().map(|value| value.resolve(files)).transpose().with_context(|| format!("`{key}`"))?;
    // Neither OpenSSL nor librdkafka can take it.
    ensure!(!text.as_ref().is_some_and(|text| text.contains('\0')), "`{key}` holds a NUL character");
    Ok(text)
}

pub fn required(key: &str, value: &Option<Template>, files: &mut Files) -> Result<String> {
    match optional(key, value, files)? {
        None => bail!("`{key}` is missing"),
        Some(text) if text.is_empty() => bail!("`{key}` is empty"),
        Some(text) => Ok(text),
    }
}
