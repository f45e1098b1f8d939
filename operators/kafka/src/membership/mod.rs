//! Shares slots through a consumer group. librdkafka speaks the group protocol but is assigned nothing, so it never
//! fetches. It blocks, so it has two threads: one follows the group, and one renews the lease.

mod seat;

use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use twinlog_engine::operator::SlotChange;
use twinlog_engine::pipeline::Assignor;

use self::seat::Seat;
use crate::Result;
use crate::wire::Dialer;

/// Members hear of a rebalance only through their heartbeats.
const HEARTBEAT: Duration = Duration::from_millis(200);
/// Under KIP-848 the broker sets the session: 45 s by default, from a heartbeat that may be 5 s old.
const BROKER_SESSION: Duration = Duration::from_secs(40);
const DRAIN_LIMIT: Duration = Duration::from_secs(30);
const CLOSE_LIMIT: Duration = Duration::from_secs(3);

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
        while !changes.is_closed() {
            self.stay(dialer, group, topic, &changes).await?;
        }
        Ok(())
    }

    /// Ends without an error when nobody listens any more, or when the credentials have changed: librdkafka keeps
    /// those that it started with.
    async fn stay(
        &self,
        dialer: &Arc<Dialer>,
        group: &str,
        topic: &str,
        changes: &mpsc::UnboundedSender<SlotChange>,
    ) -> Result<()> {
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        let mut reports = Seat::take(self, dialer, group, topic, changes, &stop)?;
        let outcome = tokio::select! {
            () = changes.closed() => Ok(()),
            ending = reports.recv() => {
                let _ = changes.send(SlotChange::Lost);
                ending.unwrap_or_else(|| Err(dialer.cluster.closed()))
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
