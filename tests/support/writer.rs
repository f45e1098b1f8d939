//! Writing to a topic as an application does: idempotently, and waiting for every acknowledgement.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};

use super::client::{Settings, config};
use super::wait::PATIENCE;
use super::{Record, Topic, numbered, scoped};

/// What has been written through a topic's handle, in order.
#[derive(Default)]
pub struct Ledger {
    records: Vec<Record>,
    writer: Option<Writer>,
}

impl Topic {
    /// Writes `count` more [`numbered`] records, labelled with the cluster's name, and returns them.
    pub fn append(&self, count: usize) -> Vec<Record> {
        let first = self.ledger.lock().records.len();
        let records = numbered(self.client.name, first..first + count, self.partitions());
        self.write(&records);
        records
    }

    pub fn write(&self, records: &[Record]) {
        let mut ledger = self.ledger.lock();
        ledger.writer.get_or_insert_with(|| Writer::new(self, &[])).send(records);
        ledger.records.extend_from_slice(records);
    }

    /// Writes through a new producer with `settings`. Unless they say otherwise, a partition's records make one batch.
    pub fn write_with(&self, settings: Settings, records: &[Record]) {
        let mut ledger = self.ledger.lock();
        Writer::new(self, &[&[("linger.ms", "200")], settings].concat()).send(records);
        ledger.records.extend_from_slice(records);
    }

    /// Makes partition 0 of an empty topic begin at `offset`, so that an offset taken across unchanged is wrong.
    pub fn begin_at(&self, offset: usize) {
        Writer::new(self, &[]).send(&numbered("deleted", 0..offset, 1));
        self.delete_below(offset as i64);
    }

    /// Writes `records` in a transaction, and leaves it open.
    pub fn transaction(&self, records: &[Record]) -> Transaction {
        let writer = Writer::new(self, &[("transactional.id", &scoped("transaction"))]);
        writer.producer.init_transactions(PATIENCE).unwrap();
        writer.producer.begin_transaction().unwrap();
        writer.send(records);
        Transaction { topic: self.clone(), writer, records: records.into() }
    }

    /// All that was written, and not aborted, through this handle and its clones.
    pub fn written(&self) -> Vec<Record> {
        self.ledger.lock().records.clone()
    }
}

pub struct Transaction {
    topic: Topic,
    writer: Writer,
    records: Vec<Record>,
}

impl Transaction {
    pub fn commit(self) {
        self.writer.producer.commit_transaction(PATIENCE).unwrap();
        self.topic.ledger.lock().records.extend(self.records);
    }

    pub fn abort(self) {
        self.writer.producer.abort_transaction(PATIENCE).unwrap();
    }
}

struct Writer {
    topic: String,
    producer: BaseProducer<Deliveries>,
}

impl Writer {
    fn new(topic: &Topic, settings: Settings) -> Self {
        let timeout = PATIENCE.as_millis().to_string();
        let defaults =
            [("enable.idempotence", "true"), ("message.timeout.ms", &timeout), ("queue.buffering.max.messages", "0")];
        let config = config(&topic.client.bootstrap, &[&defaults, settings].concat());
        Self { topic: topic.name().into(), producer: config.create_with_context(Deliveries::default()).unwrap() }
    }

    fn send(&self, records: &[Record]) {
        // Or the producer would refuse partitions that were added since it last looked.
        self.producer.client().fetch_metadata(Some(&self.topic), PATIENCE).unwrap();
        for record in records {
            let mut message = BaseRecord::to(&self.topic).partition(record.partition).timestamp(record.timestamp);
            message.key = record.key.as_deref();
            message.payload = record.value.as_deref();
            message.headers = Some(record.headers.iter().fold(OwnedHeaders::new(), |headers, (key, value)| {
                headers.insert(Header { key, value: value.as_deref() })
            }));
            self.producer.send(message).map_err(|(error, _)| error).unwrap();
        }
        // `flush` would wait in steps of 100 ms.
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(Duration::from_millis(2));
        }
        if let Some(error) = self.producer.context().failure.lock().take() {
            panic!("cannot write to {}: {error}", self.topic);
        }
    }
}

#[derive(Default)]
struct Deliveries {
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            self.failure.lock().get_or_insert(error.clone());
        }
    }
}
