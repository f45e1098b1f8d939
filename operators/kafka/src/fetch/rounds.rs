//! One broker's fetch loop: gather the reads, send one request, hand out the answers.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError::{CorruptMessage, OffsetNotAvailable};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout_at};

use super::Terms;
use super::pace::{GRACE, Pace};
use super::reads::{Reads, Starved, Waiter};
use super::session::{Session, sessionless};
use crate::wire::{Connection, Link, PartitionKey, TopicKey};
use crate::{Fetched, Isolation, Result};

const RESPONSE_BYTES: usize = 2 << 20;
/// Only one request is under way, so on a long line a response may grow, until it takes a few round trips to arrive.
const MOST_RESPONSE_BYTES: usize = 16 << 20;
const ROUND_TRIPS_PER_RESPONSE: u32 = 3;
/// Records are copied out of a response this many times their size, which they would keep in memory until written.
const COPY_RATIO: usize = 2;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// A batch begins with its base offset and its length.
const LENGTH_AT: usize = 8;

/// Runs until the reader is dropped.
pub async fn serve(link: Arc<Link>, terms: Terms, mut arrivals: UnboundedReceiver<Waiter>) {
    while let Some(first) = arrivals.recv().await {
        let connected = link.connection().await;
        let (version, connection) = match connected.and_then(|open| Ok((open.version::<FetchRequest>()?, open))) {
            Ok(connected) => connected,
            Err(error) => {
                let waiters = std::iter::once(first).chain(std::iter::from_fn(|| arrivals.try_recv().ok()));
                waiters.for_each(|waiter| waiter.answer(Err(error.clone())));
                continue;
            }
        };
        let (reads, session, pace) = Default::default();
        let (connection, terms, arrivals) = (&*connection, &terms, &mut arrivals);
        let mut rounds = Rounds { connection, version, terms, arrivals, reads, session, pace, limit: RESPONSE_BYTES };
        rounds.add(first);
        if let Some(Err(error)) = terms.closed.run_until_cancelled(rounds.run()).await {
            rounds.reads.fail(&error);
        } else {
            // A broker has room for few sessions, and would keep this one for minutes.
            if rounds.session.is_open() {
                let _ = connection.call(rounds.session.closing_request()).await;
            }
            return;
        }
    }
}

/// What lasts as long as one connection.
struct Rounds<'a> {
    connection: &'a Connection,
    version: i16,
    terms: &'a Terms,
    arrivals: &'a mut UnboundedReceiver<Waiter>,
    reads: Reads,
    session: Session,
    pace: Pace,
    /// The most that the next response may hold.
    limit: usize,
}

/// What a response held.
struct Yield {
    bytes: usize,
    /// The partitions that got only the beginning of a batch.
    cut_off: HashSet<PartitionKey>,
}

impl Rounds<'_> {
    async fn run(&mut self) -> Result<()> {
        let mut swept = Instant::now();
        while self.gather().await {
            if let Some(oversized) = self.fetch_all().await? {
                self.fetch_alone(oversized).await?;
            }
            let now = Instant::now();
            self.pace.left(self.reads.take_answered(), now);
            if now - swept >= SWEEP_INTERVAL {
                self.reads.sweep();
                swept = now;
            }
        }
        Ok(())
    }

    fn add(&mut self, waiter: Waiter) {
        let key = (TopicKey::of(&waiter.partition, self.version), waiter.partition.index);
        self.pace.returned(&key);
        self.reads.add(key, waiter);
    }

    /// Waits for a read, and a moment for the callers that were just answered. Returns false if none can come.
    async fn gather(&mut self) -> bool {
        loop {
            let grace = self.pace.last_left().map(|left| left + GRACE).filter(|until| *until > Instant::now());
            let arrival = match grace {
                _ if self.reads.is_empty() => Ok(self.arrivals.recv().await),
                Some(until) => timeout_at(until, self.arrivals.recv()).await,
                None => break,
            };
            match arrival {
                Ok(Some(waiter)) => self.add(waiter),
                Ok(None) => return false,
                Err(_) => break,
            }
        }
        tokio::task::yield_now().await;
        true
    }

    async fn room(&self) -> usize {
        match &self.terms.budget {
            Some(budget) => budget.room().await.clamp(1, self.limit),
            None => self.limit,
        }
    }

    async fn call(&self, request: FetchRequest, room: usize) -> Result<FetchResponse> {
        self.connection
            .call(request.with_isolation_level(self.terms.isolation.level()).with_max_bytes(room as i32))
            .await
    }

    /// One round for all reads. Returns the one that has waited longest for a batch above its limit.
    async fn fetch_all(&mut self) -> Result<Option<Starved>> {
        let room = self.room().await;
        while let Ok(waiter) = self.arrivals.try_recv() {
            self.add(waiter);
        }
        let in_session = self.session.is_open();
        let (wanted, forgotten) = self.reads.next_request(in_session);
        let max_wait = if self.reads.is_hurried() { Duration::ZERO } else { self.pace.max_wait(Instant::now()) };
        let request =
            self.session.request(self.version, wanted, forgotten).with_max_wait_ms(max_wait.as_millis() as i32);
        let asked = Instant::now();
        let response = self.call(request, room).await?;

        if response.error_code != 0 && in_session {
            // The session was evicted, most likely. Any other cause will show again.
            self.session = Session::default();
            return Ok(None);
        }
        self.session.answered(response.session_id);
        let Some(Yield { bytes, cut_off }) = self.hand_out(response)? else { return Ok(None) };
        let growth = (self.connection.round_trip() * ROUND_TRIPS_PER_RESPONSE).div_duration_f64(asked.elapsed());
        self.limit = ((bytes as f64 * growth.min(2.0)) as usize).clamp(RESPONSE_BYTES, MOST_RESPONSE_BYTES);
        let starved = self.reads.settle();
        if bytes == 0 {
            starved.iter().for_each(|read| self.fail(read, false));
            return Ok(None);
        }
        // A read that only found the response full needs no help: those that were served queue up behind it.
        let is_oversized =
            |read: &Starved| cut_off.contains(&read.key) || read.position.max_bytes <= room.saturating_sub(bytes);
        Ok(starved.into_iter().filter(is_oversized).min_by_key(|read| read.since))
    }

    /// Only the first partition with records in a response may exceed its limit (KIP-74). Alone, it is the first.
    async fn fetch_alone(&mut self, read: Starved) -> Result<()> {
        let room = self.room().await;
        let response = self.call(sessionless(self.version, vec![(read.key.clone(), read.position)]), room).await?;
        if self.hand_out(response)?.is_some_and(|got| !got.cut_off.is_empty()) {
            self.fail(&read, true);
        }
        Ok(())
    }

    /// Fails a read that got no whole batch although nothing was in its way, since asking again would only spin.
    fn fail(&mut self, read: &Starved, is_cut_off: bool) {
        let (code, what) =
            if is_cut_off { (CorruptMessage, "only part of a batch") } else { (OffsetNotAvailable, "nothing") };
        let message = format!("it sent {what} for offset {}", read.position.offset);
        self.reads.answer(&read.key, &Err(self.connection.cluster().refused(code, &read.partition, &message)));
    }

    /// Returns `None` for a response that was emptied by a quota, and so says nothing about the partitions.
    fn hand_out(&mut self, response: FetchResponse) -> Result<Option<Yield>> {
        let cluster = self.connection.cluster();
        cluster.check(response.error_code, "a fetch", None)?;
        if response.throttle_time_ms > 0 && response.responses.is_empty() {
            return Ok(None);
        }
        let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        let bytes = partitions.filter_map(|data| data.records.as_ref()).map(Bytes::len).sum();
        let mut cut_off = HashSet::new();
        for topic in response.responses {
            let topic_key = TopicKey::from_fields(topic.topic_id, &topic.topic);
            for data in topic.partitions {
                let key = (topic_key.clone(), data.partition_index);
                let Some(partition) = self.reads.partition(&key) else { continue };
                let outcome = cluster.check(data.error_code, partition, None).map(|()| self.fetched(data, bytes));
                if let Ok(fetched) = &outcome {
                    self.reads.set_end(&key, fetched.end);
                    if fetched.diverged.is_none() && !starts_with_whole_batch(&fetched.records) {
                        cut_off.extend((!fetched.records.is_empty()).then_some(key));
                        continue;
                    }
                }
                self.reads.answer(&key, &outcome);
            }
        }
        Ok(Some(Yield { bytes, cut_off }))
    }

    fn fetched(&self, data: PartitionData, response_bytes: usize) -> Fetched {
        let records = data.records.unwrap_or_default();
        let aborted = data.aborted_transactions.unwrap_or_default();
        Fetched {
            records: if records.len() * COPY_RATIO < response_bytes {
                Bytes::copy_from_slice(&records)
            } else {
                records
            },
            end: match self.terms.isolation {
                Isolation::Committed => data.last_stable_offset,
                Isolation::Uncommitted => data.high_watermark,
            },
            aborted: aborted.iter().map(|aborted| (aborted.producer_id.0, aborted.first_offset)).collect(),
            diverged: Some(data.diverging_epoch.end_offset).filter(|offset| *offset >= 0),
        }
    }
}

/// A negative length counts as whole, so that the caller finds the corruption and reports it.
fn starts_with_whole_batch(records: &[u8]) -> bool {
    let mut rest = records.get(LENGTH_AT..).unwrap_or_default();
    rest.try_get_i32().is_ok_and(|length| i64::from(length) <= rest.len() as i64)
}
