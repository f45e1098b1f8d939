//! How to reach a cluster: the one model from which both the wire client and librdkafka are set up.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use twinlog_engine::pipeline::{Files, Problem, Template, WithBareKeys, invalid};

use crate::security::{Credentials, Sasl, Tls};
use crate::{Bootstrap, properties};

/// The Kafka clusters, by the names that the rest of the file uses.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Clusters(pub BTreeMap<String, ClusterConfig>);

impl Clusters {
    /// Names the keys of each properties file that have no effect.
    pub fn notices(&self) -> Vec<Problem> {
        let notice = |(name, config): (&String, &ClusterConfig)| {
            let message = format!("{name} does not use these properties: {}", config.unused.join(", "));
            let help = "nothing to do: twinlog tunes its own clients";
            (!config.unused.is_empty()).then(|| Problem::new(name, message, help))
        };
        self.0.iter().filter_map(notice).collect()
    }
}

/// How to reach one Kafka cluster.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Cluster")]
pub(crate) struct Settings {
    /// Some of its brokers, as `host:port`: a list, or one string with commas. Required, unless `properties` has it.
    pub bootstrap: Option<Bootstrap>,
    /// Encryption. With no settings, it trusts the system's CAs.
    #[serde(default, deserialize_with = "even_if_empty")]
    #[schemars(!default, with = "Option<Tls>")]
    pub tls: Option<WithBareKeys<Tls>>,
    /// How to log in.
    #[serde(default, deserialize_with = "even_if_empty")]
    #[schemars(!default, with = "Option<Sasl>")]
    pub sasl: Option<Sasl>,
    /// The path of a Java or librdkafka client's properties file.
    properties: Option<Template>,
}

/// Takes a key with no value as given: a bare `tls:` must not mean plaintext, nor a bare `ca:` the system's CAs.
pub(crate) fn even_if_empty<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A cluster's settings, with the files that they name read and checked.
#[derive(Clone, JsonSchema)]
#[schemars(with = "Settings")]
pub struct ClusterConfig {
    pub bootstrap: Bootstrap,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) files: Arc<Files>,
    unused: Vec<String>,
}

impl Settings {
    pub fn load(self: &Arc<Self>, files: &mut Files) -> Result<ClusterConfig> {
        let (file, unused) = match &self.properties {
            Some(path) => properties::load(&path.resolve(files)?, files)?,
            None => Default::default(),
        };
        ensure!(self.tls.is_none() || file.tls.is_none(), "both `tls` and the properties file set up TLS");
        ensure!(self.sasl.is_none() || file.sasl.is_none(), "both `sasl` and the properties file set up SASL");
        let (tls, sasl) = (self.tls.clone().or(file.tls).map(|tls| tls.0), self.sasl.clone().or(file.sasl));
        let bootstrap = self.bootstrap.clone().or(file.bootstrap);
        let bootstrap = bootstrap.context("there is no `bootstrap`, and no `bootstrap.servers` in the properties")?;
        ensure!(tls.is_some() || !bootstrap.asks_for("SSL"), "the address asks for SSL, but there is no `tls`");
        ensure!(sasl.is_some() || !bootstrap.asks_for("SASL"), "the address asks for SASL, but there is no `sasl`");
        let credentials = Arc::new(Credentials::load(tls.as_ref(), sasl.as_ref(), &bootstrap, files)?);
        Ok(ClusterConfig { bootstrap, credentials, settings: self.clone(), files: files.clone().into(), unused })
    }
}

/// A plaintext cluster.
impl From<Bootstrap> for ClusterConfig {
    fn from(bootstrap: Bootstrap) -> Self {
        let (credentials, settings, files, unused) = Default::default();
        Self { bootstrap, credentials, settings, files, unused }
    }
}

impl fmt::Debug for ClusterConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClusterConfig").field("bootstrap", &self.bootstrap).finish_non_exhaustive()
    }
}

impl<'de> Deserialize<'de> for ClusterConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let settings = Arc::new(WithBareKeys::<Settings>::deserialize(deserializer)?.0);
        if settings.bootstrap.is_none() && settings.properties.is_none() {
            return Err(de::Error::missing_field("bootstrap"));
        }
        let help = "docs/security.md describes `tls`, `sasl` and `properties`";
        settings.load(&mut Files::default()).map_err(|error| invalid(format_args!("{error:#}"), help))
    }
}
