//! Reads one slot of the state topic into a view, for as long as the process runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use twinlog_engine::batch::Chunk;
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Error, Place, Read, Reader, ResponseError};
use uuid::Uuid;

use super::changes::Announcer;
use super::format::Entry;
use super::view::View;

const READ_BYTES: usize = 256 << 10;
const PAUSE: Duration = Duration::from_millis(100);
const LONG_PAUSE: Duration = Duration::from_secs(1);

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

pub(super) struct Follower {
    pub client: Arc<dyn Client>,
    pub reader: Arc<dyn Reader>,
    pub slot: usize,
    pub publish: watch::Sender<Followed>,
    pub announcer: Announcer,
    pub awaited: Arc<Notify>,
}

impl Follower {
    pub(super) async fn run(self) {
        loop {
            if let Err(failure) = self.read().await {
                let pause = if failure.is_passing() { PAUSE } else { LONG_PAUSE };
                // Waiters give up after a time without news, so a failure that may pass is none.
                self.publish.send_if_modified(|followed| !followed.failure.insert(failure).is_passing());
                sleep(pause).await;
            }
        }
    }

    async fn read(&self) -> Result<(), Error> {
        let (partition, out) = (super::partition(&*self.client, self.slot).await?, &self.publish);
        let topic = partition.as_ref().map(|partition| partition.topic_id);
        let start_over = |offset| {
            out.send_replace(Followed { topic, offset, ..Followed::default() });
            self.announcer.announce_all();
        };
        if out.borrow().topic != topic {
            start_over(0);
        }
        let Some(partition) = partition.filter(|_| out.borrow().damage.is_none()) else {
            timeout(LONG_PAUSE, self.awaited.notified()).await.ok();
            return Ok(());
        };
        let (offset, last_epoch) = (out.borrow().offset, out.borrow().last_epoch.unwrap_or(-1));
        let read = Read { partition: partition.clone(), offset, last_epoch, max_bytes: READ_BYTES, wait: true };
        match self.reader.fetch(read).await {
            Ok(fetched) if fetched.diverged.is_some() => start_over(0),
            Ok(fetched) => out.send_modify(|followed| {
                followed.failure = None;
                if let Err(damage) = followed.apply(fetched.records, &self.announcer) {
                    followed.damage = Some(format!("{damage:#}"));
                    self.announcer.announce_all();
                }
            }),
            Err(error) if error.code() == Some(ResponseError::OffsetOutOfRange) => {
                start_over(self.client.offset(&partition, Place::Start).await?);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl Followed {
    fn apply(&mut self, bytes: Bytes, announcer: &Announcer) -> Result<()> {
        for chunk in Chunk::parse_all(bytes) {
            let chunk = chunk?;
            for record in chunk.decode()?.iter().filter(|record| record.offset() >= self.offset) {
                let entry = Entry::decode(record.key.as_deref().unwrap_or_default(), record.value.as_deref());
                entry
                    .inspect(|entry| announcer.announce(entry.key()))
                    .and_then(|entry| self.view.apply(entry))
                    .with_context(|| format!("offset {}", record.offset()))?;
            }
            (self.offset, self.last_epoch) = (chunk.header().end_offset, Some(chunk.header().leader_epoch));
        }
        Ok(())
    }
}
