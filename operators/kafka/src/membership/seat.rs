//! One stay in a group, on librdkafka's threads.

use std::collections::BTreeSet;
use std::sync::mpsc::{self as std_mpsc, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use kafka_protocol::ResponseError::{self, FencedInstanceId, UnreleasedInstanceId};
use parking_lot::Mutex;
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use twinlog_engine::operator::SlotChange;

use super::{CLOSE_LIMIT, DRAIN_LIMIT, HEARTBEAT, Member};
use crate::error::{Error, Result};
use crate::security::Credentials;
use crate::wire::Dialer;

const RENEWALS_PER_LEASE: u32 = 4;
const POLL: Duration = Duration::from_millis(50);
const DRAIN_POLL: Duration = Duration::from_millis(2);

pub struct Seat {
    dialer: Arc<Dialer>,
    /// Those that librdkafka was given.
    credentials: Arc<Credentials>,
    runtime: Handle,
    /// Set if an address has led librdkafka into the group of the same name on another cluster.
    astray: OnceLock<Error>,
    member: Member,
    group: String,
    topic: String,
    changes: mpsc::WeakUnboundedSender<SlotChange>,
    stop: CancellationToken,
    slots: Mutex<BTreeSet<usize>>,
    /// Since when we have held an assignment without a break.
    tenure: Mutex<Option<Instant>>,
    /// Asks for a renewal at once. Taking it ends the renewals.
    renew: Mutex<Option<std_mpsc::Sender<()>>>,
}

impl Seat {
    /// Joins the group until `stop`. The receiver hears how the stay ended, and closes once the consumer has.
    pub fn take(
        member: &Member,
        dialer: &Arc<Dialer>,
        group: &str,
        topic: &str,
        changes: &mpsc::UnboundedSender<SlotChange>,
        stop: &CancellationToken,
    ) -> Result<mpsc::UnboundedReceiver<Result<()>>> {
        let credentials = dialer.keyring.current();
        let config = member.configure(credentials.librdkafka(&dialer.config.bootstrap), group);
        let (renew, renewals) = std_mpsc::channel();
        let seat = Self {
            dialer: dialer.clone(),
            credentials,
            runtime: Handle::current(),
            astray: OnceLock::new(),
            member: member.clone(),
            group: group.into(),
            topic: topic.into(),
            // Weak, so that a consumer that will not close cannot keep the channel open.
            changes: changes.downgrade(),
            stop: stop.clone(),
            slots: Mutex::default(),
            tenure: Mutex::default(),
            renew: Mutex::new(Some(renew)),
        };
        let (report, reports) = mpsc::unbounded_channel();
        let started =
            thread::Builder::new().name("membership".into()).spawn(move || seat.run(&config, renewals, report));
        started.map(|_| reports).map_err(|error| dialer.cluster.unusable(error))
    }

    fn run(self, config: &ClientConfig, renewals: std_mpsc::Receiver<()>, report: mpsc::UnboundedSender<Result<()>>) {
        let (cluster, topic) = (self.dialer.cluster.clone(), self.topic.clone());
        let created = config.create_with_context::<_, BaseConsumer<_>>(self);
        let consumer = match created.and_then(|consumer| consumer.subscribe(&[&topic]).map(|()| consumer)) {
            Ok(consumer) => consumer,
            Err(error) => return drop(report.send(Err(cluster.unusable(error)))),
        };
        let seat = consumer.context();
        thread::scope(|scope| {
            scope.spawn(|| seat.keep_lease(&consumer, renewals));
            let ending = seat.follow(&consumer);
            seat.stop.cancel();
            let _ = report.send(ending);
            seat.renew.lock().take();
        });
    }

    fn follow(&self, consumer: &BaseConsumer<Self>) -> Result<()> {
        while !self.stop.is_cancelled() {
            if !Arc::ptr_eq(&self.credentials, &self.dialer.keyring.current()) {
                let slots = self.slots.lock().iter().copied().collect();
                self.give_up(slots);
                break;
            }
            let polled = consumer.poll(POLL);
            self.astray.get().cloned().map_or(Ok(()), Err)?;
            let Some(Err(error)) = polled else { continue };
            if let Some((code, reason)) = consumer.client().fatal_error() {
                return Err(self.refusal(code).unwrap_or_else(|| self.dialer.cluster.unusable(reason)));
            }
            let refusal = error.rdkafka_error_code().and_then(|code| self.refusal(code));
            refusal.filter(|error| !error.is_passing()).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// `None` for librdkafka's own codes, which are negative.
    fn refusal(&self, code: RDKafkaErrorCode) -> Option<Error> {
        let Self { group, topic, member, .. } = self;
        Some(match (ResponseError::try_from_code((code as i16).max(0))?, &member.instance_id) {
            (FencedInstanceId | UnreleasedInstanceId, Some(id)) => self.dialer.cluster.unusable(format_args!(
                "another worker in group {group} has the instance id {id}; give each worker its own \
                 (after a pause longer than its session, a worker may also see this once by itself)"
            )),
            (code, _) => self.dialer.cluster.refused(code, format_args!("group {group} on topic {topic}"), ""),
        })
    }

    fn keep_lease(&self, consumer: &BaseConsumer<Self>, renewals: std_mpsc::Receiver<()>) {
        let interval = self.member.lease() / RENEWALS_PER_LEASE;
        let mut pause = interval;
        while renewals.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
            pause = if self.renew(consumer).is_ok() { interval } else { interval.min(HEARTBEAT) };
        }
    }

    /// A commit is the one call whose success shows that the coordinator still counts us as a member.
    fn renew(&self, consumer: &BaseConsumer<Self>) -> KafkaResult<()> {
        let Some(tenure) = *self.tenure.lock() else { return Ok(()) };
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.topic, 0, Offset::Offset(0))?;
        let sent = Instant::now();
        consumer.commit(&offsets, CommitMode::Sync)?;
        // An empty group also accepts a commit from a member that it has dropped.
        let is_lost = consumer.assignment_lost();
        let current = self.tenure.lock();
        if !is_lost && *current == Some(tenure) {
            self.send(SlotChange::Renewed(sent + self.member.lease()));
        }
        Ok(())
    }

    fn send(&self, change: SlotChange) {
        if let Some(changes) = self.changes.upgrade().filter(|_| !self.stop.is_cancelled()) {
            let _ = changes.send(change);
        }
    }

    fn gain(&self, consumer: &BaseConsumer<Self>, slots: Vec<usize>) {
        let id = consumer.client().fetch_cluster_id(CLOSE_LIMIT).unwrap_or_default();
        if let Err(error) = self.dialer.verify("the group's coordinator", &id) {
            return drop(self.astray.set(error));
        }
        self.tenure.lock().get_or_insert_with(Instant::now);
        self.slots.lock().extend(&slots);
        self.send(SlotChange::Assigned(slots));
        self.renew.lock().iter().for_each(|renew| _ = renew.send(()));
    }

    fn give_up(&self, slots: Vec<usize>) {
        let (done, mut drained) = oneshot::channel();
        let deadline = Instant::now() + DRAIN_LIMIT;
        self.slots.lock().retain(|slot| !slots.contains(slot));
        self.send(SlotChange::Revoked(slots, done));
        while drained.try_recv() == Err(oneshot::error::TryRecvError::Empty)
            && !self.stop.is_cancelled()
            && Instant::now() < deadline
        {
            thread::sleep(DRAIN_POLL);
        }
        if !self.member.is_cooperative() {
            self.tenure.lock().take();
        }
    }
}

impl ConsumerContext for Seat {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let slots: Vec<_> = partitions.elements().iter().map(|element| element.partition() as usize).collect();
        let is_gain = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        if !is_gain && consumer.assignment_lost() {
            let (group, cluster) = (&self.group, &self.dialer.cluster.0);
            tracing::warn!("dropped from group {group} on {cluster}; its partitions are held until a worker gets them");
            self.tenure.lock().take();
            self.send(SlotChange::Lost);
        } else if !is_gain {
            self.give_up(slots.clone());
        }
        let nothing = TopicPartitionList::new();
        let acknowledged = match (is_gain, self.member.is_cooperative()) {
            (true, true) => consumer.incremental_assign(&nothing),
            (true, false) => consumer.assign(&nothing),
            (false, true) => consumer.incremental_unassign(&nothing),
            (false, false) => consumer.unassign(),
        };
        match acknowledged {
            Ok(()) if is_gain => self.gain(consumer, slots),
            Ok(()) => {}
            Err(error) => self.error(error, "cannot finish a rebalance"),
        }
    }
}

impl ClientContext for Seat {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> std::result::Result<OAuthToken, Box<dyn std::error::Error>> {
        let (credentials, cluster) = (self.credentials.clone(), self.dialer.cluster.clone());
        // As a task, which fails and does not panic if the runtime has shut down.
        let fetch = self.runtime.spawn(async move { credentials.token(&cluster).await });
        let token = self.runtime.block_on(fetch)??.ok_or("the cluster takes no tokens")?;
        // librdkafka asks again when 80% of this has passed, which leaves too little if we are draining just then.
        let lifetime_ms = (token.expires - token.life_left() / 2).duration_since(UNIX_EPOCH)?.as_millis().try_into()?;
        Ok(OAuthToken { token: token.text, principal_name: token.subject.unwrap_or_default(), lifetime_ms })
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(cluster = &*self.dialer.cluster.0, group = self.group, "librdkafka: {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // librdkafka would go on trying in silence.
        if let Some(RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL) = error.rdkafka_error_code() {
            self.dialer
                .log_outage(None, &self.dialer.cluster.login_failed(format_args!("group {}: {reason}", self.group)));
        }
        self.log(RDKafkaLogLevel::Error, &error.to_string(), reason);
    }
}
