//! Writes one slot of the state topic. What many lanes save at once goes out as one batch.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};
use twinlog_engine::Offset;
use twinlog_engine::batch::{self, Codec, Record};
use twinlog_kafka::{Client, Error};
use uuid::Uuid;

use super::format::{Entry, encode};

const BATCH_BYTES: usize = 256 << 10;
const RETRY_TIME: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The topic's id and the end of what was written, or `None` if there is no topic.
type Appended = twinlog_kafka::Result<Option<(Uuid, Offset)>>;

pub(super) struct Append {
    records: Vec<Record>,
    answer: oneshot::Sender<Appended>,
}

impl Append {
    pub(super) fn new(entries: Vec<Entry>, answer: oneshot::Sender<Appended>) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let record =
            |entry: &Entry| Record::new(0, now, Some(encode(&entry.key()).into()), entry.value().map(Into::into));
        Self { records: entries.iter().map(record).collect(), answer }
    }
}

pub(super) async fn run(client: Arc<dyn Client>, slot: usize, mut queue: mpsc::UnboundedReceiver<Append>) {
    while let Some(first) = queue.recv().await {
        let (mut records, mut answers, mut bytes) = (Vec::new(), Vec::new(), 0);
        let waiting = std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok()));
        for append in waiting.filter(|append| !append.answer.is_closed()) {
            bytes += append.records.iter().map(Record::size).sum::<usize>();
            records.extend(append.records);
            answers.push(append.answer);
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        if !records.is_empty() {
            let appended = produce(&*client, slot, &records).await;
            answers.into_iter().for_each(|answer| drop(answer.send(appended.clone())));
        }
    }
}

async fn produce(client: &dyn Client, slot: usize, records: &[Record]) -> Appended {
    let batch = batch::encode(records, Codec::Lz4).expect("state entries are far below a batch's limits");
    let give_up = Instant::now() + RETRY_TIME;
    loop {
        let Some(partition) = super::partition(client, slot).await? else { return Ok(None) };
        match client.produce(&partition, batch.clone().into()).await {
            Ok(offset) => return Ok(Some((partition.topic_id, offset + records.len() as Offset))),
            // An unanswered write may yet land, after later ones. Its lanes fail, and go on under new keys.
            Err(error) if matches!(error, Error::Unanswered { .. }) => return Err(error),
            Err(error) if error.is_passing() && Instant::now() < give_up => sleep(RETRY_PAUSE).await,
            Err(error) => return Err(error),
        }
    }
}
