//! Reads one slot of the state topic into a view, for as long as the process runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::sleep;
use twinlog_engine::batch::Chunk;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Error, Place, Read, Reader, ResponseError};
use uuid::Uuid;

use super::format::Entry;
use super::view::View;

const READ_BYTES: usize = 256 << 10;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Followed {
    /// `None` while there is no topic.
    pub topic: Option<Uuid>,
    pub offset: Offset,
    last_epoch: Option<i32>,
    pub view: View,
    /// Why the last read failed.
    pub failure: Option<Error>,
    /// Why the view cannot be trusted.
    pub damage: Option<String>,
}

pub(super) async fn run(client: Arc<dyn Client>, reader: Arc<dyn Reader>, slot: usize, out: watch::Sender<Followed>) {
    loop {
        let failure = read(&*client, &*reader, slot, &out).await.err();
        if let Some(failure) = failure {
            let pause = if failure.is_passing() { PAUSE } else { PAUSE * 10 };
            // Waiters give up after a time without news, so a failure that may pass is none.
            out.send_if_modified(|followed| !followed.failure.insert(failure).is_passing());
            sleep(pause).await;
        }
    }
}

async fn read(
    client: &dyn Client,
    reader: &dyn Reader,
    slot: usize,
    out: &watch::Sender<Followed>,
) -> Result<(), Error> {
    let partition = super::partition(client, slot).await?;
    let topic = partition.as_ref().map(|partition| partition.topic_id);
    let start_over = |offset| drop(out.send_replace(Followed { topic, offset, ..Followed::default() }));
    if out.borrow().topic != topic {
        start_over(0);
    }
    let Some(partition) = partition.filter(|_| out.borrow().damage.is_none()) else {
        sleep(PAUSE).await;
        return Ok(());
    };
    let (offset, last_epoch) = (out.borrow().offset, out.borrow().last_epoch.unwrap_or(-1));
    match reader
        .fetch(Read { partition: partition.clone(), offset, last_epoch, max_bytes: READ_BYTES, wait: true })
        .await
    {
        Ok(fetched) if fetched.diverged.is_some() => start_over(0),
        Ok(fetched) => out.send_modify(|followed| {
            followed.failure = None;
            followed.damage = followed.apply(fetched.records).err().map(|damage| format!("{damage:#}"));
        }),
        Err(error) if error.code() == Some(ResponseError::OffsetOutOfRange) => {
            start_over(client.offset(&partition, Place::Start).await?);
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

impl Followed {
    fn apply(&mut self, bytes: Bytes) -> Result<()> {
        for chunk in Chunk::parse_all(bytes) {
            let chunk = chunk?;
            for record in chunk.decode()?.iter().filter(|record| record.offset() >= self.offset) {
                let entry = Entry::decode(record.key.as_deref().unwrap_or_default(), record.value.as_deref());
                entry
                    .and_then(|entry| self.view.apply(entry))
                    .with_context(|| format!("offset {}", record.offset()))?;
            }
            (self.offset, self.last_epoch) = (chunk.header().end_offset, Some(chunk.header().leader_epoch));
        }
        Ok(())
    }
}
