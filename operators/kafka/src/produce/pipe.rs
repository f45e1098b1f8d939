//! One connection that carries Produce requests, many at a time.
//!
//! A request is cut only when it can be written at once. So batches gather while the connection is busy, without a
//! timer, and one whose caller has given up is still left out.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::Instant;
use twinlog_engine::Offset;

use super::{Queue, Reply, Writer, request};
use crate::Result;
use crate::wire::{Address, Link, PartitionKey, TopicKey, Turn};

/// A single batch that is larger goes alone.
const REQUEST_BYTES: usize = 1 << 20;
/// A request under way takes one place, or two if it is over half full.
const PLACES: usize = 16;
/// A long line gets one more place for each of these in its round trip. On a short one, more would only queue up at
/// the broker, where their batches could have shared a request.
const TIME_PER_PLACE: Duration = Duration::from_millis(1);
const MOST_PLACES: usize = 256;
/// A pipe that was full waits for this many places, so that one system call writes several requests.
const PLACES_TO_RESUME: u32 = 8;

#[derive(Clone)]
pub struct Pipe {
    link: Arc<Link>,
    queues: mpsc::UnboundedSender<Arc<Queue>>,
}

struct Sender {
    writer: Arc<Writer>,
    link: Arc<Link>,
    arrivals: mpsc::UnboundedReceiver<Arc<Queue>>,
    ready: VecDeque<Arc<Queue>>,
    places: Arc<Semaphore>,
    place_count: usize,
}

/// A batch in a request.
struct Sent {
    queue: Arc<Queue>,
    reply: Reply,
}

impl Pipe {
    pub fn start(writer: &Arc<Writer>, address: &Address) -> Self {
        let link = Link::new(&writer.cluster.dialer, address);
        let (queues, arrivals) = mpsc::unbounded_channel();
        let (ready, places) = (VecDeque::new(), Arc::new(Semaphore::new(PLACES)));
        let sender =
            Sender { writer: writer.clone(), link: link.clone(), arrivals, ready, places, place_count: PLACES };
        writer.spawn(sender.run());
        Self { link, queues }
    }

    pub fn address(&self) -> &Address {
        &self.link.address
    }

    /// Returns whether its requests name topics by id, as they do from Kafka 4.1 on.
    pub async fn connect(&self) -> Result<bool> {
        self.link.connection().await?.version::<ProduceRequest>().map(TopicKey::is_by_id)
    }

    pub(super) fn take(&self, queue: Arc<Queue>) {
        // The receiver goes only with the whole client.
        let _ = self.queues.send(queue);
    }
}

impl Sender {
    async fn run(mut self) {
        loop {
            if self.ready.is_empty() {
                let Some(queue) = self.arrivals.recv().await else { return };
                self.ready.push_back(queue);
                tokio::task::yield_now().await;
            }
            if self.send().await.is_err() {
                // Nothing was sent, so the batches may wait for another leader.
                self.ready.drain(..).for_each(|queue| self.writer.find_leader(queue));
            }
        }
    }

    /// Writes as many requests as there are batches and places for, in one go.
    async fn send(&mut self) -> Result<()> {
        drop(self.places.acquire_many(PLACES_TO_RESUME).await);
        let connection = self.link.connection().await?;
        let version = connection.version::<ProduceRequest>()?;
        self.widen_for(connection.round_trip());
        let mut turn = connection.turn().await?;
        self.ready.extend(std::iter::from_fn(|| self.arrivals.try_recv().ok()));
        while !self.ready.is_empty()
            && turn.pushed() < REQUEST_BYTES / 2
            && let Ok(places) = self.places.clone().try_acquire_many_owned(2)
        {
            self.push_request(&mut turn, version, places);
        }
        turn.flush().await;
        Ok(())
    }

    fn widen_for(&mut self, round_trip: Duration) {
        let wanted =
            (PLACES + round_trip.div_duration_f32(TIME_PER_PLACE) as usize).clamp(self.place_count, MOST_PLACES);
        self.places.add_permits(wanted - std::mem::replace(&mut self.place_count, wanted));
    }

    /// Takes the first batch of each waiting partition, since a request may hold only one of each.
    fn push_request(&mut self, turn: &mut Turn<'_>, version: i16, mut places: OwnedSemaphorePermit) {
        let view = self.writer.cluster.last_view().expect("a view led to this pipe");
        let (mut batches, mut sent, mut bytes) = (Vec::with_capacity(self.ready.len()), BTreeMap::new(), 0);
        for _ in 0..self.ready.len() {
            let Some(queue) = self.ready.pop_front() else { break };
            let mut state = queue.state.lock();
            while state.batches.pop_front_if(|(_, reply)| reply.is_closed()).is_some() {}
            let leads = view.leader(&queue.partition).is_ok_and(|leader| leader.broker.address == self.link.address);
            if !state.batches.is_empty() && (!leads || state.doubted > Some(view.asked)) {
                self.writer.find_leader(queue.clone());
                continue;
            }
            let fits = |size| sent.is_empty() || bytes + size <= REQUEST_BYTES;
            if let Some((batch, reply)) = state.batches.pop_front_if(|(batch, _)| fits(batch.size())) {
                let (topic, index) = (TopicKey::of(&queue.partition, version), queue.partition.index);
                bytes += batch.size();
                batches.push((topic.clone(), (index, batch)));
                sent.insert((topic, index), Sent { queue: queue.clone(), reply });
            } else if !state.batches.is_empty() {
                self.ready.push_front(queue.clone());
                break;
            }
            state.is_taken = !state.batches.is_empty();
            self.ready.extend(state.is_taken.then(|| queue.clone()));
        }
        if sent.is_empty() {
            return;
        }

        if bytes <= REQUEST_BYTES / 2 {
            drop(places.split(1));
        }
        let (writer, written) = (self.writer.clone(), Instant::now());
        turn.push_body::<ProduceRequest>(request::encode(batches, version), version, move |response| {
            answer_all(&writer, sent, response, written.elapsed());
            drop(places);
        });
    }
}

fn answer_all(
    writer: &Writer,
    mut sent: BTreeMap<PartitionKey, Sent>,
    response: Result<ProduceResponse>,
    took: Duration,
) {
    let cluster = writer.cluster.name();
    for topic in response.iter().flat_map(|response| &response.responses) {
        let key = TopicKey::from_fields(topic.topic_id, &topic.name);
        for written in &topic.partition_responses {
            let Some(batch) = sent.remove(&(key.clone(), written.index)) else { continue };
            // The message about a record says what is wrong with it, where the batch's only says that something is.
            let about_record =
                written.record_errors.iter().find_map(|error| error.batch_index_error_message.as_deref());
            let message = about_record.or(written.error_message.as_deref());
            let checked = cluster.check(written.error_code, &batch.queue.partition, message);
            batch.answer(checked.inspect(|()| writer.note_write(took)).map(|()| written.base_offset));
        }
    }
    for batch in sent.into_values() {
        let omitted = || cluster.unanswered(format_args!("the answer left out {}", batch.queue.partition));
        let error = response.as_ref().err().cloned().unwrap_or_else(omitted);
        batch.answer(Err(error));
    }
}

impl Sent {
    fn answer(self, outcome: Result<Offset>) {
        if outcome.as_ref().is_err_and(|error| error.is_passing() || error.is_unknown_topic()) {
            self.queue.state.lock().doubted = Some(Instant::now());
        }
        let _ = self.reply.send(outcome);
    }
}
