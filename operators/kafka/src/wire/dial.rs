//! Opens connections to one cluster, and to no other: an address that leads to another cluster id is refused.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kafka_protocol::messages::MetadataRequest;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::{Address, Connection};
use crate::ClusterConfig;
use crate::error::{ClusterName, Error, Result};

/// For connecting and the first two requests together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

pub type Stream = Box<dyn Transport>;

pub trait Transport: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Transport for T {}

pub struct Dialer {
    pub cluster: ClusterName,
    pub config: ClusterConfig,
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
        Self { cluster, config, cluster_id: OnceLock::new(), outage: Mutex::default() }
    }

    /// Turns an address into a stream that is ready for requests. Encryption and authentication belong here.
    async fn stream(&self, address: &str) -> io::Result<Stream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }

    pub async fn dial(&self, address: &Address) -> Result<Connection> {
        let unreachable = |cause: io::Error| self.cluster.unreachable(format_args!("{address}: {cause}"));
        let open = async {
            let stream = self.stream(address).await.map_err(unreachable)?;
            let connection = Connection::open(self.cluster.clone(), address.clone(), stream).await?;
            let request =
                MetadataRequest::default().with_topics(Some(Vec::new())).with_allow_auto_topic_creation(false);
            let id = connection.call(request).await?.cluster_id.unwrap_or_default();
            self.verify(address, &id).map(|()| connection)
        };
        let opened = timeout(CONNECT_TIMEOUT, open).await.map_err(|_| unreachable(io::ErrorKind::TimedOut.into()))?;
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
