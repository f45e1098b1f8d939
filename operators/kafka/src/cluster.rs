//! Keeps one shared view of a cluster up to date, and retries calls while their brokers move.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kafka_protocol::messages::MetadataRequest;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::error::{ClusterName, Error, Result};
use crate::view::View;
use crate::wire::{Address, Backoff, Connection, Dialer};

/// How long a call goes on trying after its first failure.
const PATIENCE: Duration = Duration::from_secs(5);
/// Where requests name topics without ids, only a refresh shows that one was created again.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);
/// The rest after a refresh, which grows with what the refresh costs both sides.
const REST: Duration = Duration::from_millis(20);
const REST_PER_PARTITION: Duration = Duration::from_micros(20);
/// How many known brokers are tried beside the bootstrap addresses.
const BROKERS_TRIED: usize = 3;

pub struct Cluster {
    pub dialer: Arc<Dialer>,
    seen: watch::Receiver<Seen>,
    /// Asks for a view from after the given time.
    wanted: mpsc::UnboundedSender<Instant>,
}

#[derive(Default)]
struct Seen {
    view: Option<Arc<View>>,
    failure: Option<(Instant, Error)>,
}

impl Cluster {
    pub fn new(dialer: Dialer) -> Self {
        let dialer = Arc::new(dialer);
        let (publish, seen) = watch::channel(Seen::default());
        let (wanted, wishes) = mpsc::unbounded_channel();
        tokio::spawn(Refresher { dialer: dialer.clone(), connection: None, view: None }.run(wishes, publish));
        Self { dialer, seen, wanted }
    }

    pub fn name(&self) -> &ClusterName {
        &self.dialer.cluster
    }

    pub fn last_view(&self) -> Option<Arc<View>> {
        self.seen.borrow().view.clone()
    }

    /// A view that was asked for at `since` or later. With `None`, any will do.
    pub async fn view(&self, since: Option<Instant>) -> Result<Arc<View>> {
        match self.last_view().filter(|view| Some(view.asked) >= since) {
            Some(view) => Ok(view),
            // Waiting is rare. It is boxed, so that the futures of thousands of callers stay small.
            None => Box::pin(self.next_view(since)).await,
        }
    }

    async fn next_view(&self, since: Option<Instant>) -> Result<Arc<View>> {
        let began = Instant::now();
        let outcome = |seen: &Seen| match seen {
            Seen { view: Some(view), .. } if Some(view.asked) >= since => Some(Ok(view.clone())),
            Seen { failure: Some((failed, error)), .. } if *failed > began => Some(Err(error.clone())),
            _ => None,
        };
        let mut seen = self.seen.clone();
        loop {
            if let Some(outcome) = outcome(&seen.borrow_and_update()) {
                return outcome;
            }
            self.wanted.send(since.unwrap_or(began)).map_err(|_| self.name().closed())?;
            seen.changed().await.map_err(|_| self.name().closed())?;
        }
    }

    /// Makes an attempt with a view from after `since`, and more with newer views while the errors are passing.
    pub async fn retrying<T, F>(&self, mut since: Option<Instant>, attempt: impl Fn(Arc<View>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (began, mut backoff, mut first_failure) = (Instant::now(), Backoff::default(), None);
        loop {
            let (outcome, is_old) = match self.view(since).await {
                Ok(view) => {
                    let is_old = view.asked < began;
                    (attempt(view).await, is_old)
                }
                Err(error) => (Err(error), false),
            };
            let error = match outcome {
                Err(error) if error.is_passing() || is_old && error.is_unknown_topic() => error,
                outcome => return outcome,
            };
            since = Some(Instant::now());
            if first_failure.get_or_insert_with(Instant::now).elapsed() >= PATIENCE {
                return Err(error);
            }
            Box::pin(sleep(backoff.pause())).await;
        }
    }
}

/// Stays with one broker for as long as it answers, since another might show an older state.
struct Refresher {
    dialer: Arc<Dialer>,
    connection: Option<Connection>,
    view: Option<Arc<View>>,
}

impl Refresher {
    async fn run(mut self, mut wishes: mpsc::UnboundedReceiver<Instant>, publish: watch::Sender<Seen>) {
        let mut backoff = Backoff::default();
        while self.is_due(&mut wishes).await {
            let rest = match self.refresh().await.map_err(Error::before_sending) {
                Ok(view) => {
                    self.dialer.log_recovery(None);
                    backoff = Backoff::default();
                    let partitions: usize = view.metadata.topics.values().map(|topic| topic.leader_epochs.len()).sum();
                    self.view = Some(Arc::new(view));
                    publish.send_replace(Seen { view: self.view.clone(), failure: None });
                    REST_PER_PARTITION * partitions as u32
                }
                Err(error) => {
                    self.dialer.log_outage(None, &error);
                    publish.send_modify(|seen| seen.failure = Some((Instant::now(), error)));
                    backoff.pause()
                }
            };
            sleep(REST + rest).await;
        }
    }

    /// Waits for a reason to refresh. Returns false once the cluster is dropped.
    async fn is_due(&self, wishes: &mut mpsc::UnboundedReceiver<Instant>) -> bool {
        let asked = self.view.as_ref().map(|view| view.asked);
        let mut times = Vec::new();
        let wish = async {
            while wishes.recv_many(&mut times, usize::MAX).await > 0 {
                if times.drain(..).max() > asked {
                    return true;
                }
            }
            false
        };
        match asked {
            Some(_) => timeout(REFRESH_INTERVAL, wish).await.unwrap_or(true),
            None => wish.await,
        }
    }

    async fn refresh(&mut self) -> Result<View> {
        if let Some(connection) = self.connection.take()
            && let Ok(view) = self.ask(connection).await
        {
            return Ok(view);
        }
        let connection = self.dial_any().await?;
        self.ask(connection).await
    }

    /// Keeps the connection if it gives a view.
    async fn ask(&mut self, connection: Connection) -> Result<View> {
        let asked = Instant::now();
        let request = MetadataRequest::default().with_topics(None).with_allow_auto_topic_creation(false);
        let view = View::new(connection.call(request).await?, asked, self.view.as_deref(), &self.dialer);
        // A broker that is still starting lists no brokers, and no topics either.
        view.controller()?;
        self.connection = Some(connection);
        Ok(view)
    }

    /// Tries addresses side by side, so that dead ones cost one timeout in all.
    async fn dial_any(&self) -> Result<Connection> {
        let known = self.view.iter().flat_map(|view| view.brokers.values()).map(|broker| broker.address.clone());
        let mut addresses = fastrand::choose_multiple(known, BROKERS_TRIED);
        addresses.extend(self.dialer.config.bootstrap.addresses().iter().map(|address| Address::from(&**address)));
        addresses.sort();
        addresses.dedup();

        let mut attempts: FuturesUnordered<_> = addresses.iter().map(|address| self.dialer.dial(address)).collect();
        let mut errors = Vec::new();
        while let Some(attempt) = attempts.next().await {
            match attempt {
                Ok(connection) => return Ok(connection),
                Err(error) => errors.push(error),
            }
        }
        Err(errors.into_iter().min_by_key(Error::is_passing).expect("there is a bootstrap address"))
    }
}
