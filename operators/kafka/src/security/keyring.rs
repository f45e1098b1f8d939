//! Keeps a cluster's credentials up to date with their files. A bad new file is reported, and the old one stays in use.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use metrics::gauge;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use twinlog_engine::pipeline::Files;

use super::{Certificate, Credentials, tls};
use crate::ClusterConfig;
use crate::config::Settings;
use crate::error::ClusterName;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Keyring {
    cluster: ClusterName,
    current: watch::Receiver<Arc<Credentials>>,
    broker: Arc<Mutex<Option<Certificate>>>,
}

impl Keyring {
    pub fn new(cluster: &ClusterName, config: &ClusterConfig) -> Self {
        let (publish, current) = watch::channel(config.credentials.clone());
        export_expiries(cluster, &config.credentials);
        if !config.files.is_empty() {
            let (settings, files) = (config.settings.clone(), Files::clone(&config.files));
            tokio::spawn(Watcher { cluster: cluster.clone(), settings, files, publish }.run());
        }
        Self { cluster: cluster.clone(), current, broker: Arc::default() }
    }

    pub fn current(&self) -> Arc<Credentials> {
        self.current.borrow().clone()
    }

    /// The certificate of the broker that was dialled last.
    pub fn broker(&self) -> Option<Certificate> {
        self.broker.lock().clone()
    }

    pub fn note_broker(&self, certificate: Option<Certificate>) {
        certificate.iter().for_each(|certificate| export_expiry(&self.cluster, certificate));
        *self.broker.lock() = certificate;
    }
}

struct Watcher {
    cluster: ClusterName,
    settings: Arc<Settings>,
    /// As they were at the last attempt, good or bad.
    files: Files,
    publish: watch::Sender<Arc<Credentials>>,
}

impl Watcher {
    async fn run(mut self) {
        self.export_failing(false);
        while !self.publish.is_closed() {
            sleep(CHECK_INTERVAL).await;
            let Ok(watcher) = spawn_blocking(move || self.check()).await else { return };
            self = watcher;
        }
    }

    fn check(mut self) -> Self {
        if !self.files.have_changed() {
            return self;
        }
        let reloaded = self.reload();
        self.export_failing(reloaded.is_err());
        let name = &self.cluster.0;
        match reloaded {
            Ok(credentials) => {
                export_expiries(&self.cluster, &credentials);
                self.publish.send_replace(credentials);
                tracing::info!("reloaded the credentials of {name}");
            }
            Err(error) => tracing::error!("cannot reload the credentials of {name}, so the old ones stay: {error:#}"),
        }
        self
    }

    fn reload(&mut self) -> Result<Arc<Credentials>> {
        self.files = Files::default();
        let new = self.settings.load(&mut self.files)?.credentials;
        // A properties file that is only half written must not turn encryption off.
        let (before, after) = (self.publish.borrow().protocol(), new.protocol());
        ensure!(before == after, "a change from {before} to {after} needs a restart");
        new.tls.iter().try_for_each(tls::Context::check_expiry)?;
        Ok(new)
    }

    fn export_failing(&self, is_failing: bool) {
        gauge!("twinlog_credentials_reload_failing", "cluster" => self.cluster.0.to_string()).set(u8::from(is_failing));
    }
}

/// Of several CAs the last to expire counts, since bundles keep old ones.
fn export_expiries(cluster: &ClusterName, credentials: &Credentials) {
    let mut certificates: Vec<_> = credentials.tls.iter().flat_map(|tls| &tls.certificates).collect();
    certificates.sort_by_key(|certificate| certificate.expires);
    certificates.into_iter().for_each(|certificate| export_expiry(cluster, certificate));
}

fn export_expiry(cluster: &ClusterName, Certificate { role, expires, .. }: &Certificate) {
    gauge!("twinlog_certificate_expiry_timestamp_seconds", "cluster" => cluster.0.to_string(), "role" => *role)
        .set(expires.duration_since(UNIX_EPOCH).unwrap_or_default());
}
