//! What a cluster's security settings come to at one moment, for the wire client and for librdkafka.

use anyhow::Result;
use rdkafka::ClientConfig;
use twinlog_engine::pipeline::Files;

#[cfg(feature = "kerberos")]
use super::kerberos::Kerberos;
use super::settings::required;
use super::token::{Token, Tokens};
use super::{Exchange, Mechanism, Sasl, Tls, tls};
use crate::Bootstrap;
use crate::error::ClusterName;
use crate::wire::CLIENT_ID;

/// The default is plaintext.
#[derive(Default)]
pub struct Credentials {
    pub tls: Option<tls::Context>,
    pub(super) login: Option<Login>,
}

pub(super) enum Login {
    Password {
        mechanism: Mechanism,
        username: String,
        password: String,
    },
    Token(Tokens),
    #[cfg(feature = "kerberos")]
    Kerberos(Kerberos),
}

impl Credentials {
    pub fn load(tls: Option<&Tls>, sasl: Option<&Sasl>, bootstrap: &Bootstrap, files: &mut Files) -> Result<Self> {
        let tls = tls.map(|tls| tls::Context::load(tls, files)).transpose()?;
        Ok(Self { tls, login: sasl.map(|sasl| Login::load(sasl, bootstrap, files)).transpose()? })
    }

    /// Kafka's name for the kind of listener.
    pub fn protocol(&self) -> &'static str {
        match (self.login.is_some(), self.tls.is_some()) {
            (false, false) => "PLAINTEXT",
            (false, true) => "SSL",
            (true, false) => "SASL_PLAINTEXT",
            (true, true) => "SASL_SSL",
        }
    }

    /// For a broker that hangs up on the first request.
    pub fn tls_hint(&self) -> Option<&'static str> {
        self.tls.as_ref().map(|_| "does the listener want a client certificate, or another one?")
    }

    /// For a broker that hangs up on the first request that needs a login.
    pub fn sasl_hint(&self) -> Option<&'static str> {
        self.login.is_none().then_some("does the listener need `sasl`?")
    }

    /// The client's side of a login to one broker, if the cluster has `sasl`.
    pub async fn begin_login(&self, cluster: &ClusterName, address: &str) -> crate::Result<Option<Exchange>> {
        let exchange = match &self.login {
            None => return Ok(None),
            Some(Login::Password { mechanism, username, password }) => {
                Exchange::password(*mechanism, username, password)
            }
            Some(Login::Token(tokens)) => Ok(Exchange::bearer(tokens.get(cluster).await?)),
            #[cfg(feature = "kerberos")]
            Some(Login::Kerberos(kerberos)) => Ok(kerberos.exchange(address)),
        };
        exchange.map(Some).map_err(|error| cluster.login_failed(format_args!("{address}: {error:#}")))
    }

    /// A valid token, if that is how we log in.
    pub async fn token(&self, cluster: &ClusterName) -> crate::Result<Option<Token>> {
        let Some(Login::Token(tokens)) = &self.login else { return Ok(None) };
        tokens.get(cluster).await.map(Some)
    }

    /// The settings that a librdkafka client starts from. It asks for [`Self::token`] by itself.
    pub fn librdkafka(&self, bootstrap: &Bootstrap) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", bootstrap.addresses().join(","))
            .set("client.id", CLIENT_ID)
            .set("socket.nagle.disable", "true")
            .set("allow.auto.create.topics", "false")
            .set("security.protocol", self.protocol());
        for (key, value) in self.tls.iter().flat_map(|tls| &tls.librdkafka) {
            config.set(*key, value);
        }
        match &self.login {
            None => &mut config,
            Some(Login::Password { mechanism, username, password }) => config
                .set("sasl.mechanism", mechanism.name())
                .set("sasl.username", username)
                .set("sasl.password", password),
            Some(Login::Token(_)) => config.set("sasl.mechanism", Mechanism::OAuthBearer.name()),
            #[cfg(feature = "kerberos")]
            Some(Login::Kerberos(kerberos)) => config
                .set("sasl.mechanism", Mechanism::Gssapi.name())
                .set("sasl.kerberos.service.name", &kerberos.service)
                // Else it would run kinit, through a shell.
                .set("sasl.kerberos.min.time.before.relogin", "0"),
        };
        config
    }
}

impl Login {
    fn load(sasl: &Sasl, bootstrap: &Bootstrap, files: &mut Files) -> Result<Self> {
        sasl.check()?;
        Ok(match sasl.mechanism {
            Mechanism::Plain | Mechanism::ScramSha256 | Mechanism::ScramSha512 => Self::Password {
                mechanism: sasl.mechanism,
                username: required("sasl.username", &sasl.username, files)?,
                password: required("sasl.password", &sasl.password, files)?,
            },
            Mechanism::OAuthBearer | Mechanism::AwsMskIam => Self::Token(Tokens::load(sasl, bootstrap, files)?),
            #[cfg(feature = "kerberos")]
            Mechanism::Gssapi => Self::Kerberos(Kerberos::load(sasl, files)?),
            #[cfg(not(feature = "kerberos"))]
            Mechanism::Gssapi => anyhow::bail!("GSSAPI needs a twinlog that was built with `--features kerberos`"),
        })
    }
}
