//! Shares slots through a consumer group. librdkafka speaks the group protocol but is assigned nothing, so it never
//! fetches. It blocks, so it has two threads: one follows the group, and one renews the lease.

use std::sync::mpsc::{self as std_mpsc, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use kafka_protocol::ResponseError::{self, FencedInstanceId, UnreleasedInstanceId};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use twinlog_engine::operator::SlotChange;
use twinlog_engine::pipeline::Assignor;

use crate::error::{Error, Result};
use crate::wire::Dialer;

/// Members hear of a rebalance only through their heartbeats.
const HEARTBEAT: Duration = Duration::from_millis(200);
/// Under KIP-848 the broker sets the session: 45 s by default, from a heartbeat that may be 5 s old.
const BROKER_SESSION: Duration = Duration::from_secs(40);
const RENEWALS_PER_LEASE: u32 = 4;
const DRAIN_LIMIT: Duration = Duration::from_secs(30);
const CLOSE_LIMIT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);
const DRAIN_POLL: Duration = Duration::from_millis(2);

/// How this worker takes part in groups.
#[derive(Clone, Debug)]
pub struct Member {
    /// Lets a restarted worker take its slots back without a rebalance.
    pub instance_id: Option<String>,
    /// How long a silent worker keeps its slots.
    pub session_timeout: Duration,
    pub assignor: Assignor,
}

impl Member {
    pub(crate) async fn join(
        &self,
        dialer: &Arc<Dialer>,
        group: &str,
        topic: &str,
        changes: mpsc::UnboundedSender<SlotChange>,
    ) -> Result<()> {
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        let (renew, renewals) = std_mpsc::channel();
        let seat = Seat {
            dialer: dialer.clone(),
            astray: OnceLock::new(),
            member: self.clone(),
            group: group.into(),
            topic: topic.into(),
            // Weak, so that a consumer that will not close cannot keep the channel open.
            changes: changes.downgrade(),
            stop: stop.clone(),
            tenure: Mutex::default(),
            renew: Mutex::new(Some(renew)),
        };
        let config = self.configure(dialer.config.librdkafka(), group);
        let (report, mut reports) = mpsc::unbounded_channel();
        let started =
            thread::Builder::new().name("membership".into()).spawn(move || seat.run(&config, renewals, report));
        started.map_err(|error| dialer.cluster.unusable(error))?;

        let outcome = tokio::select! {
            () = changes.closed() => Ok(()),
            error = reports.recv() => {
                let _ = changes.send(SlotChange::Lost);
                Err(error.unwrap_or_else(|| dialer.cluster.closed()))
            }
        };
        stop.cancel();
        // Closing has no deadline of its own, and hangs while the coordinator is out of reach.
        let _ = timeout(CLOSE_LIMIT, async { while reports.recv().await.is_some() {} }).await;
        outcome
    }

    fn configure(&self, mut config: ClientConfig, group: &str) -> ClientConfig {
        let millis = |duration: Duration| duration.as_millis().to_string();
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            // Also the time that a rebalance waits for us, which must outlast a lease renewed at the end of a drain.
            .set("max.poll.interval.ms", millis(2 * DRAIN_LIMIT + self.session_timeout))
            // A broker may not have heard of a new topic yet, and the default would wait five minutes to ask again.
            .set("topic.metadata.refresh.interval.ms", "2000")
            .set("reconnect.backoff.max.ms", "1000");
        if let Some(id) = &self.instance_id {
            config.set("group.instance.id", id);
        }
        let strategy = match self.assignor {
            Assignor::Range => "range",
            Assignor::RoundRobin => "roundrobin",
            Assignor::CooperativeSticky => "cooperative-sticky",
            Assignor::Uniform => {
                config.set("group.protocol", "consumer").set("group.remote.assignor", "uniform");
                return config;
            }
        };
        config
            .set("group.protocol", "classic")
            .set("partition.assignment.strategy", strategy)
            .set("session.timeout.ms", millis(self.session_timeout))
            .set("heartbeat.interval.ms", millis(HEARTBEAT));
        config
    }

    fn lease(&self) -> Duration {
        match self.assignor {
            Assignor::Uniform => self.session_timeout.min(BROKER_SESSION),
            _ => self.session_timeout,
        }
    }

    /// Whether a rebalance takes only the slots that move, and not all of them.
    fn is_cooperative(&self) -> bool {
        matches!(self.assignor, Assignor::CooperativeSticky | Assignor::Uniform)
    }
}

/// One stay in a group.
struct Seat {
    dialer: Arc<Dialer>,
    /// Set if an address has led librdkafka into the group of the same name on another cluster.
    astray: OnceLock<Error>,
    member: Member,
    group: String,
    topic: String,
    changes: mpsc::WeakUnboundedSender<SlotChange>,
    stop: CancellationToken,
    /// Since when we have held an assignment without a break.
    tenure: Mutex<Option<Instant>>,
    /// Asks for a renewal at once. Taking it ends the renewals.
    renew: Mutex<Option<std_mpsc::Sender<()>>>,
}

impl Seat {
    /// Reports a failure as soon as it is known, and drops `report` once the consumer has closed.
    fn run(self, config: &ClientConfig, renewals: std_mpsc::Receiver<()>, report: mpsc::UnboundedSender<Error>) {
        let (cluster, topic) = (self.dialer.cluster.clone(), self.topic.clone());
        let created = config.create_with_context::<_, BaseConsumer<_>>(self);
        let consumer = match created.and_then(|consumer| consumer.subscribe(&[&topic]).map(|()| consumer)) {
            Ok(consumer) => consumer,
            Err(error) => return drop(report.send(cluster.unusable(error))),
        };
        let seat = consumer.context();
        thread::scope(|scope| {
            scope.spawn(|| seat.keep_lease(&consumer, renewals));
            if let Err(error) = seat.follow(&consumer) {
                seat.stop.cancel();
                let _ = report.send(error);
            }
            seat.renew.lock().take();
        });
    }

    fn follow(&self, consumer: &BaseConsumer<Self>) -> Result<()> {
        while !self.stop.is_cancelled() {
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
        self.send(SlotChange::Assigned(slots));
        self.renew.lock().iter().for_each(|renew| _ = renew.send(()));
    }

    fn give_up(&self, slots: Vec<usize>) {
        let (done, mut drained) = oneshot::channel();
        let deadline = Instant::now() + DRAIN_LIMIT;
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
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(cluster = &*self.dialer.cluster.0, group = self.group, "librdkafka: {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.log(RDKafkaLogLevel::Error, &error.to_string(), reason);
    }
}
