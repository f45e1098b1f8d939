//! A partition that is held at a record which is too big for its target.

use crate::support::*;

/// In the key, the value and a header of that record.
pub const SECRET: &str = "4111-1111";

pub struct Oversized {
    pub pipeline: Pipeline,
    pub source: Topic,
    pub target: Topic,
    /// The one at offset 10 is too big. They are all in one batch.
    pub records: Vec<Record>,
    pub dc1: Site,
}

impl Oversized {
    /// Returns once the worker has said that it holds the partition.
    pub fn hold() -> (Self, Worker) {
        let [dc1, dc2] = Site::shared();
        let source = dc1.topic("orders").create(1, &[]);
        let target = dc2.topic("orders").create(1, &[("max.message.bytes", "10000")]);
        let mut records = numbered("good", 0..21, 1);
        records[10] = Record::new(SECRET, [SECRET.as_bytes(), &noise(0, 50_000)].concat());
        records[10].headers = vec![("card".into(), Some(SECRET.into())), ("null".into(), None)];
        source.write_with(&[], &records);

        let pipeline = Pipeline::one_way(&dc1, &dc2);
        let worker = pipeline.run();
        worker.await_held(&source, 0, "max.message.bytes");
        target.await_records(&records[..10]);
        (Self { pipeline, source, target, records, dc1 }, worker)
    }
}
