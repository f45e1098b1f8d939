//! Writes record batches, each at most once.
//!
//! Every partition has a queue. While it holds batches, it is in exactly one place: with the pipe that sends them, or
//! with a task that looks for its leader. That keeps the batches in order.

mod pipe;
mod request;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use pipe::Pipe;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use twinlog_engine::Offset;
use twinlog_engine::batch::Outgoing;
use twinlog_engine::operator::Partition;

use crate::cluster::Cluster;
use crate::view::View;
use crate::wire::Address;
use crate::{Error, Result};

/// A broker gives each connection at most one core.
const PIPES_PER_BROKER: usize = 4;
/// Where a request names its topic by name alone, it would be taken by a re-created topic. Steady writes fail while
/// the topic is gone; after a pause this long, the topic's id is confirmed first.
const PAUSE_TO_RECREATE: Duration = Duration::from_millis(250);

pub struct Writer {
    cluster: Arc<Cluster>,
    /// Batches come from threads outside the runtime too.
    runtime: Handle,
    closed: CancellationToken,
    queues: Mutex<HashMap<Partition, Arc<Queue>>>,
    /// Each broker's pipes, the one that was last given a partition at the back.
    pipes: Mutex<HashMap<Address, VecDeque<Pipe>>>,
    quickest_write: Mutex<Option<Duration>>,
}

struct Queue {
    partition: Partition,
    state: Mutex<QueueState>,
}

#[derive(Default)]
struct QueueState {
    batches: VecDeque<(Outgoing, Reply)>,
    /// Whether a pipe or a search for the leader has the queue.
    is_taken: bool,
    pipe: Option<Pipe>,
    /// When a write last failed in a way that puts the leader in doubt.
    doubted: Option<Instant>,
    /// If its pipe names topics by name: when it was last given a batch.
    last_by_name: Option<Instant>,
}

type Reply = oneshot::Sender<Result<Offset>>;

impl Writer {
    /// Its tasks end once `closed` is cancelled.
    pub fn new(cluster: Arc<Cluster>, closed: CancellationToken) -> Arc<Self> {
        let (queues, pipes, quickest_write) = Default::default();
        Arc::new(Self { cluster, runtime: Handle::current(), closed, queues, pipes, quickest_write })
    }

    pub fn quickest_write(&self) -> Option<Duration> {
        *self.quickest_write.lock()
    }

    fn note_write(&self, took: Duration) {
        let mut quickest = self.quickest_write.lock();
        *quickest = Some(quickest.map_or(took, |before| before.min(took)));
    }

    pub fn produce(self: &Arc<Self>, partition: &Partition, batch: Outgoing) -> BoxFuture<'static, Result<Offset>> {
        let (reply, answer) = oneshot::channel();
        let queue = self.queue(partition);
        let mut state = queue.state.lock();
        if state.batches.is_empty() {
            // Most partitions never have two waiting, and a backlog's room is given back.
            state.batches = VecDeque::with_capacity(1);
        }
        state.batches.push_back((batch, reply));
        let has_paused = state
            .last_by_name
            .as_mut()
            .is_some_and(|last| std::mem::replace(last, Instant::now()).elapsed() > PAUSE_TO_RECREATE);
        if !std::mem::replace(&mut state.is_taken, true) {
            match &state.pipe {
                Some(pipe) if !has_paused => pipe.take(queue.clone()),
                _ => self.find_leader(queue.clone()),
            }
        }
        let cluster = self.cluster.name().clone();
        Box::pin(async move { answer.await.map_err(|_| cluster.closed())? })
    }

    fn queue(&self, partition: &Partition) -> Arc<Queue> {
        let mut queues = self.queues.lock();
        queues.get(partition).cloned().unwrap_or_else(|| {
            let queue = Arc::new(Queue { partition: partition.clone(), state: Mutex::default() });
            queues.insert(partition.clone(), queue.clone());
            queue
        })
    }

    /// Hands the queue to a pipe that is connected to its leader, or fails its batches.
    fn find_leader(self: &Arc<Self>, queue: Arc<Queue>) {
        let writer = self.clone();
        self.spawn(async move {
            let connect = async |view: Arc<View>| {
                let leader = view.leader(&queue.partition)?;
                let pipe = writer.pipe(&queue, &leader.broker.address);
                let is_by_id = pipe.connect().await?;
                let same_topic =
                    async { if is_by_id { Ok(()) } else { leader.broker.confirm_topic(&queue.partition).await } };
                // A refused batch is not sent again, so it is worth asking first.
                tokio::try_join!(leader.confirm(&queue.partition), same_topic).map_err(Error::before_sending)?;
                queue.state.lock().last_by_name = (!is_by_id).then(Instant::now);
                Ok(pipe)
            };
            let doubted = queue.state.lock().doubted;
            match writer.cluster.retrying(doubted, connect).await {
                Ok(pipe) => pipe.take(queue),
                Err(error) => {
                    if error.is_unknown_topic() {
                        writer.queues.lock().remove(&queue.partition);
                    }
                    let mut state = queue.state.lock();
                    (state.is_taken, state.doubted) = (false, Some(Instant::now()));
                    state.batches.drain(..).for_each(|(_, reply)| drop(reply.send(Err(error.clone()))));
                }
            }
        });
    }

    /// A partition keeps its pipe while it keeps its leader. New ones are dealt to a broker's pipes in turn.
    fn pipe(self: &Arc<Self>, queue: &Queue, leader: &Address) -> Pipe {
        let mut state = queue.state.lock();
        state.pipe.take_if(|pipe| pipe.address() != leader);
        let deal = || {
            let mut pipes = self.pipes.lock();
            let start = || (0..PIPES_PER_BROKER).map(|_| Pipe::start(self, leader)).collect();
            let pipes = pipes.entry(leader.clone()).or_insert_with(start);
            pipes.rotate_left(1);
            pipes[PIPES_PER_BROKER - 1].clone()
        };
        state.pipe.get_or_insert_with(deal).clone()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.closed.clone().run_until_cancelled_owned(task));
    }
}
