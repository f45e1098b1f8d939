//! A record that is set aside. It stays on the source cluster, which has already taken it once.

use std::ops::Range;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use twinlog_engine::batch::{self, Codec, Record};
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Read, Reader};

use crate::side_topic::{self, SideTopic};
use crate::source::committed::{ends_at, sift};

/// The topic that skipped records go to.
pub const DEAD_LETTERS: &str = "twinlog.dead-letters";

pub(super) struct DeadLetter {
    record: Record,
    codec: Codec,
    /// The source offsets that it stands for.
    pub offsets: Range<Offset>,
}

impl DeadLetter {
    /// The record at `offset` or, if its batch cannot be read, that whole batch as a value.
    pub(super) async fn read(client: &dyn Client, partition: &Partition, offset: Offset, reason: &str) -> Result<Self> {
        let read = Read { partition: partition.clone(), offset, last_epoch: -1, max_bytes: 1 << 20, wait: false };
        let reader = client.reader(Isolation::Committed, None);
        let fetched = reader.fetch(read).await?;
        let bytes = fetched.records.clone();
        let sifted = sift(&*reader, partition, offset, fetched).await?;
        let first = sifted.batch.chunks().first().map(|chunk| anyhow::Ok((chunk.decode()?, chunk.header().codec)));
        let (mut record, codec, end) = match first {
            Some(Ok((records, codec))) if records[0].offset() == offset => (records[0].clone(), codec, offset + 1),
            Some(Err(_)) => whole_batch(&*reader, partition, offset, &bytes).await?,
            None if sifted.damage.is_some() && sifted.batch.span().is_empty() => {
                whole_batch(&*reader, partition, offset, &bytes).await?
            }
            _ => bail!("{partition} no longer has offset {offset}"),
        };
        side_topic::label(&mut record, partition, offset, reason);
        Ok(Self { record, codec, offsets: offset..end })
    }

    pub(super) async fn write(&self, client: &dyn Client) -> Result<()> {
        SideTopic::open(client, DEAD_LETTERS).await?.write(std::slice::from_ref(&self.record), self.codec).await
    }
}

/// The first batch of `log` as one record, with its codec and the offset after it.
async fn whole_batch(
    reader: &dyn Reader,
    partition: &Partition,
    offset: Offset,
    log: &[u8],
) -> Result<(Record, Codec, Offset)> {
    let unclear = || format!("the batch at {partition} offset {offset} is too damaged to tell where it ends");
    let (bytes, end) = batch::salvage(log).with_context(unclear)?;
    // With no batch after it, the end comes from its own damaged header, and could cover good batches.
    let is_followed = log.len() >= bytes.len() + size_of::<Offset>();
    ensure!(end > offset && (is_followed || ends_at(reader, partition, bytes, end).await?), unclear());
    Ok((Record::new(offset, -1, None, Some(Bytes::copy_from_slice(bytes))), Codec::None, end))
}
