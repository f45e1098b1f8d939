//! Opens connections to one cluster, and to no other: an address that leads to another cluster id is refused.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kafka_protocol::messages::MetadataRequest;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::{Address, Connection, login};
use crate::ClusterConfig;
use crate::error::{ClusterName, Error, Result};
use crate::security::Keyring;
use crate::security::tls::Context;

/// For connecting, logging in and the first two requests together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

pub type Stream = Box<dyn Transport>;

pub trait Transport: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Transport for T {}

pub struct Dialer {
    pub cluster: ClusterName,
    pub config: ClusterConfig,
    pub keyring: Keyring,
    cluster_id: OnceLock<Arc<str>>,
    outage: Mutex<Option<Outage>>,
}

/// The last warning, while it stands.
struct Outage {
    /// `None` stands for the whole cluster.
    broker: Option<Address>,
    logged: Instant,
}

impl Dialer {
    pub fn new(cluster: ClusterName, config: ClusterConfig) -> Self {
        let keyring = Keyring::new(&cluster, &config);
        Self { cluster, config, keyring, cluster_id: OnceLock::new(), outage: Mutex::default() }
    }

    /// Turns an address into a stream, encrypted if the cluster has `tls`.
    async fn stream(&self, address: &str, tls: Option<&Context>) -> Result<Stream> {
        let connected = TcpStream::connect(address).await.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp));
        let tcp = connected.map_err(|cause| self.cluster.unreachable(format_args!("{address}: {cause}")))?;
        let Some(tls) = tls else { return Ok(Box::new(tcp)) };
        let (stream, certificate) = tls.connect(&self.cluster, address, tcp).await?;
        self.keyring.note_broker(certificate);
        Ok(stream)
    }

    pub async fn dial(&self, address: &Address) -> Result<Connection> {
        let credentials = self.keyring.current();
        // Before the clock starts, since it may have to ask for a token.
        let exchange = credentials.begin_login(&self.cluster, address).await?;
        let open = async {
            let stream = self.stream(address, credentials.tls.as_ref()).await?;
            let connection = Connection::open(self.cluster.clone(), address.clone(), stream).await;
            let connection = connection.map_err(|error| error.hinting(credentials.tls_hint()))?;
            if let Some(exchange) = exchange {
                login::log_in(&connection, exchange, &self.keyring, address).await?;
            }
            let request =
                MetadataRequest::default().with_topics(Some(Vec::new())).with_allow_auto_topic_creation(false);
            let response = connection.call(request).await.map_err(|error| error.hinting(credentials.sasl_hint()))?;
            self.verify(address, &response.cluster_id.unwrap_or_default()).map(|()| connection)
        };
        let opened = timeout(CONNECT_TIMEOUT, open).await;
        let opened = opened.map_err(|_| self.cluster.unreachable(format_args!("{address}: timed out")))?;
        opened.map_err(Error::before_sending).inspect(|_| self.log_recovery(Some(address)))
    }

    /// Checks that `address` leads to the cluster that answered first.
    pub fn verify(&self, address: &str, id: &str) -> Result<()> {
        if id.is_empty() {
            return Err(self.cluster.unreachable(format_args!("{address} has no cluster id yet")));
        }
        let first = self.cluster_id.get_or_init(|| id.into());
        if **first != *id {
            return Err(self.cluster.unusable(format_args!("{address} has the cluster id {id}, where it was {first}")));
        }
        Ok(())
    }

    /// Warns that a broker, or else the whole cluster, is out of reach, unless a recent warning stands.
    pub fn log_outage(&self, broker: Option<&Address>, error: &Error) {
        let mut outage = self.outage.lock();
        if outage.as_ref().is_none_or(|outage| outage.logged.elapsed() >= WARNING_INTERVAL) {
            tracing::warn!("{error}");
            *outage = Some(Outage { broker: broker.cloned(), logged: Instant::now() });
        }
    }

    /// Withdraws the warning, if it was about this broker, or else about the whole cluster.
    pub fn log_recovery(&self, broker: Option<&Address>) {
        if self.outage.lock().take_if(|outage| outage.broker.as_ref() == broker).is_some() {
            tracing::info!("{} is reachable again", self.cluster.0);
        }
    }
}
