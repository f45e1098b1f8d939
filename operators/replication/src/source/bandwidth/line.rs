//! One worker's part of the line: what it may still read, and who waits for it.

use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::time::Instant;
use twinlog_engine::operator::Partition;

use super::Bandwidth;
use super::queue::Queue;

/// How many seconds' allowance can be saved up. It covers the time that a broker may hold a fetch.
const BURST: f64 = 0.5;
/// How many seconds' allowance one read may ask for. One partition can then fill a line with this round trip.
const READ: f64 = 0.25;
/// The part of the allowance that partitions at their log's end may take without queueing.
const LIVE_PART: f64 = 0.5;
/// How soon those that wait feel a change in the worker's portion.
const LONGEST_SLEEP: f64 = 0.25;

pub(super) struct Line {
    limit: Bandwidth,
    portion: watch::Receiver<f64>,
    /// Bytes a second, for this worker.
    rate: f64,
    refilled: Instant,
    /// Pays for a turn as it is given. The next turn waits until this is out of debt.
    turns: Bucket,
    /// Pays, besides, for the reads that did not queue.
    live: Bucket,
    /// Pays for bytes as they arrive, whenever their read was allowed.
    arrived: Bucket,
    largest_batch: usize,
    queue: Queue<Turn>,
    /// The most that a fetch request may bring, for all partitions together.
    pub gate: watch::Sender<usize>,
}

struct Turn {
    partition: Partition,
    bytes: usize,
    given: oneshot::Sender<()>,
}

/// How a read was allowed.
#[derive(Clone, Copy)]
pub(super) enum Fare {
    Live,
    /// By a turn, for which this many bytes were paid.
    Turn(usize),
}

/// Bytes that may be read. Below 0 it is a debt.
#[derive(Default)]
struct Bucket(f64);

impl Bucket {
    fn refill(&mut self, seconds: f64, rate: f64) {
        self.0 = (self.0 + seconds * rate).min(BURST * rate);
    }
}

impl Line {
    pub(super) fn new(limit: Bandwidth, portion: watch::Receiver<f64>) -> Self {
        let (turns, live, arrived) = Default::default();
        let (refilled, queue, gate) = (Instant::now(), Queue::new(), watch::Sender::new(1));
        Self { limit, portion, rate: 0.0, refilled, turns, live, arrived, largest_batch: 0, queue, gate }
    }

    pub(super) fn refill(&mut self) {
        let now = Instant::now();
        let seconds = (now - std::mem::replace(&mut self.refilled, now)).as_secs_f64();
        self.turns.refill(seconds, self.rate);
        self.live.refill(seconds, self.rate * LIVE_PART);
        self.arrived.refill(seconds, self.rate);
        self.rate = self.limit.0 as f64 * *self.portion.borrow();
    }

    /// Gives the turns that are due, and sets the gate. Returns when to do so again, if anyone waits.
    pub(super) fn serve(&mut self) -> Option<Duration> {
        while self.turns.0 >= 0.0
            && let Some(Turn { partition, bytes, given }) = self.queue.pop()
        {
            if given.send(()).is_ok() {
                self.turns.0 -= bytes as f64;
                self.queue.charge(&partition, bytes as i64);
            }
        }
        // Reads that keep to their turns never get this deep into debt, even with a batch that takes many seconds.
        let overdraft = BURST * self.rate + self.largest_batch as f64;
        let excess = -self.arrived.0 - overdraft;
        let most = if excess > 0.0 { 0 } else { (overdraft as usize).max(1) };
        self.gate.send_if_modified(|gate| std::mem::replace(gate, most) != most);

        let debts = [(!self.queue.is_empty()).then_some(-self.turns.0), (excess > 0.0).then_some(excess)];
        let debt = debts.into_iter().flatten().reduce(f64::min)?;
        Some(Duration::from_secs_f64((debt / self.rate).clamp(0.001, LONGEST_SLEEP)))
    }

    pub(super) fn read_size(&self) -> usize {
        ((READ * self.rate) as usize).max(1)
    }

    pub(super) fn has_room_for_live(&self) -> bool {
        self.live.0 >= 0.0
    }

    /// Asks for a turn at reading about this many bytes.
    pub(super) fn ask(&mut self, partition: &Partition, bytes: usize) -> oneshot::Receiver<()> {
        let (given, turn) = oneshot::channel();
        self.queue.push(partition, Turn { partition: partition.clone(), bytes, given });
        turn
    }

    /// Pays for what a read really brought.
    pub(super) fn settle(&mut self, partition: &Partition, fare: Fare, bytes: usize, largest_batch: usize) {
        self.largest_batch = self.largest_batch.max(largest_batch);
        self.arrived.0 -= bytes as f64;
        self.turns.0 -= bytes as f64;
        match fare {
            Fare::Live => self.live.0 -= bytes as f64,
            Fare::Turn(paid) => {
                self.turns.0 = (self.turns.0 + paid as f64).min(BURST * self.rate);
                self.queue.charge(partition, bytes as i64 - paid as i64);
            }
        }
    }

    pub(super) fn forget(&mut self, partition: &Partition) {
        self.queue.forget(partition);
    }
}
