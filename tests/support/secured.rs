//! Brokers with a listener for each way to log in, which allow nothing that an ACL does not.
//!
//! The test's own clients stay on the plaintext listener, as a super user.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use twinlog_rig::{Authority, Cluster, DEFAULT_VERSION, Endpoint, Options, Scratch};

use super::{Site, hold_off_new_clusters, kafka_version};

/// Part of every secret in these tests, so that one search finds any leak.
pub const SECRET: &str = "hush7f3a";
/// The user that PLAIN knows. Its password is [`password`].
pub const PLAIN_USER: &str = "plain";
/// How long a login to the listener `BRIEF` lasts.
const BRIEF_SESSION: Duration = Duration::from_secs(3);

const OLDEST_VERSION: &str = "3.6.2";
const MODULES: &str = "org.apache.kafka.common.security";

/// The CA of the brokers, their clients and the token issuer.
pub static CA: LazyLock<Authority> = LazyLock::new(|| Authority::new("root").unwrap());

static PAIR: LazyLock<[Cluster; 2]> = LazyLock::new(|| {
    let other = if kafka_version().starts_with("3.") { DEFAULT_VERSION } else { OLDEST_VERSION };
    let _alone = hold_off_new_clusters();
    Cluster::start_all([secured(), Options { version: other.into(), ..secured() }]).unwrap()
});

/// With the characters that mean something to SCRAM, JAAS or YAML.
pub fn password() -> String {
    format!("{SECRET} =,;#'$ü")
}

/// `SSL` and `MUTUAL` take no SASL. `SASL`, `BRIEF` and, unencrypted, `CLEAR` take each mechanism.
/// `EXPIRED` and `MISNAMED` have bad certificates.
pub fn secured() -> Options {
    let mut options = Options::default()
        .set("allow.everyone.if.no.acl.found", false)
        .set("super.users", "User:ANONYMOUS")
        .set("ssl.truststore.type", "PEM")
        .set("ssl.truststore.certificates", CA.0.chain_pem().unwrap().replace('\n', r"\n"))
        .set("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER")
        .set("listener.name.mutual.ssl.client.auth", "required")
        .set("listener.name.brief.connections.max.reauth.ms", BRIEF_SESSION.as_millis());
    for name in ["SSL", "MUTUAL", "EXPIRED", "MISNAMED"] {
        options = options.listen(name, "SSL");
    }
    for (name, protocol) in [("SASL", "SASL_SSL"), ("BRIEF", "SASL_SSL"), ("CLEAR", "SASL_PLAINTEXT")] {
        options = options.listen(name, protocol);
        let users = format!("user_{PLAIN_USER}=\"{}\"", password().replace('ü', r"\u00fc"));
        for (mechanism, module, settings) in [
            ("plain", "plain.PlainLoginModule", &*users),
            ("scram-sha-256", "scram.ScramLoginModule", ""),
            ("scram-sha-512", "scram.ScramLoginModule", ""),
            ("oauthbearer", "oauthbearer.OAuthBearerLoginModule", "unsecuredLoginStringClaim_sub=broker"),
        ] {
            let key = format!("listener.name.{}.{mechanism}.sasl.jaas.config", name.to_lowercase());
            options = options.set(&key, format!("{MODULES}.{module} required {settings};"));
        }
    }
    let certificates = [
        (None, CA.issue("127.0.0.1")),
        (Some("EXPIRED"), CA.issue_until("127.0.0.1", SystemTime::now() - Duration::from_secs(60))),
        (Some("MISNAMED"), CA.issue("elsewhere.test")),
    ];
    certificates.into_iter().fold(options, |options, (at, issued)| options.present(at, &issued.unwrap()).unwrap())
}

impl Site {
    /// Two [`secured`] clusters that other tests use too. One is of Kafka 3 and one of Kafka 4.
    pub fn secured() -> [Self; 2] {
        let endpoint = |i: usize| Endpoint::clone(PAIR[i].endpoint());
        [Self::new("dc1", endpoint(0), None), Self::new("dc2", endpoint(1), None)]
    }

    /// The address of one of its listeners.
    pub fn listener(&self, name: &str) -> &str {
        self.endpoint.listener(name)
    }

    /// The settings for one of its TLS listeners, with no login yet.
    pub fn over_tls(&self, listener: &str) -> Value {
        json!({ "bootstrap": self.listener(listener), "tls": { "ca": CA.0.chain_pem().unwrap() } })
    }

    /// The same, with a login.
    pub fn over_sasl(&self, listener: &str, sasl: Value) -> Value {
        let mut settings = self.over_tls(listener);
        settings["sasl"] = sasl;
        settings
    }
}

/// A directory of secrets that changes as Kubernetes' do: all at once, by a symlink.
pub struct Mount {
    dir: Scratch,
    files: BTreeMap<String, Vec<u8>>,
}

impl Mount {
    pub fn new() -> Self {
        Self { dir: Scratch::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), files: BTreeMap::new() }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/data/{name}", self.dir.path().display())
    }

    /// Adds or replaces a file, and gives its path.
    pub fn put(&mut self, name: &str, contents: impl AsRef<[u8]>) -> String {
        self.files.insert(name.into(), contents.as_ref().into());
        let version = tempfile::tempdir_in(self.dir.path()).unwrap().keep();
        self.files.iter().for_each(|(name, contents)| fs::write(version.join(name), contents).unwrap());
        let link = self.dir.path().join("next");
        std::os::unix::fs::symlink(version, &link).unwrap();
        fs::rename(link, self.dir.path().join("data")).unwrap();
        self.path(name)
    }
}
