//! The records that were written on a lost site and never reached another.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use twinlog_engine::batch::Record;
use twinlog_engine::operator::{Partition, Saved};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place, Read, Reader};

use crate::link_id::LinkId;
use crate::mirror::{Position, Tail, is_copy};
use crate::route::Route;
use crate::source::committed::sift;
use crate::source::{Cursor, locate};
use crate::state::{TopicIds, decode};

const READ_BYTES: usize = 256 << 10;

/// Reads the stranded records of one link's partitions.
pub(super) struct Search<'a> {
    route: &'a Route,
    source: Arc<dyn Reader>,
    target: Arc<dyn Reader>,
}

pub(super) struct Stranded<'a> {
    reader: &'a dyn Reader,
    partition: &'a Partition,
    cursor: Cursor,
    unread: Range<Offset>,
    records: VecDeque<Record>,
}

impl<'a> Search<'a> {
    pub(super) fn new(route: &'a Route) -> Self {
        let (source, target) = (&route.link.from.client, &route.link.to.client);
        Self {
            route,
            source: source.reader(Isolation::Committed, None),
            target: target.reader(Isolation::Uncommitted, None),
        }
    }

    /// Where a lane would start from this checkpoint. The site may have come back with a shorter log.
    pub(super) async fn locate(&self, partition: &Partition, saved: Option<Saved>) -> Result<Saved> {
        locate("rejoin", &*self.route.link.from.client, partition, saved).await
    }

    /// Those from a located checkpoint up to the log's end.
    pub(super) async fn open<'s>(&'s self, partition: &'s Partition, saved: &Saved) -> Result<Stranded<'s>> {
        let link = &self.route.link;
        let offset = |place| link.from.client.offset(partition, place);
        let (start, end) = tokio::try_join!(offset(Place::Start), offset(Place::End(Isolation::Committed)))?;
        let (cursor, unread) = (decode(&saved.source)?, saved.offset.max(start)..end);
        let mut stranded = Stranded { reader: &*self.source, partition, cursor, unread, records: VecDeque::new() };

        // A worker that went down with the site had copied beyond its checkpoint.
        let target = link.to.client.metadata().await?.partition(&partition.topic, partition.index);
        if let (Some(target), Some(position)) = (target, Position::within(saved)?)
            && position.topics == (TopicIds { source: partition.topic_id, target: target.topic_id })
            && position.source == saved.offset
            && stranded.peek().await?.is_some()
        {
            let mut tail = Tail::beyond(&position, partition, target, &link.to, self.target.clone()).await?;
            while let Some(chunk) = tail.next(&*link.to.client).await? {
                for copy in chunk.decode()?.iter().filter(|copy| copy.offset() >= position.mark) {
                    if stranded.peek().await?.is_some_and(|record| is_copy(copy, chunk.header(), record)) {
                        stranded.records.pop_front();
                    }
                }
            }
        }
        Ok(stranded)
    }
}

impl Stranded<'_> {
    /// The next few, in order. None are left once it is empty.
    pub(super) async fn next(&mut self) -> Result<Vec<Record>> {
        self.peek().await?;
        Ok(self.records.drain(..).collect())
    }

    async fn peek(&mut self) -> Result<Option<&Record>> {
        while self.records.is_empty() && !self.unread.is_empty() {
            let (partition, offset) = (self.partition, self.unread.start);
            let read = Read { partition: partition.clone(), offset, last_epoch: -1, max_bytes: READ_BYTES, wait: true };
            let mut committed = sift(self.reader, partition, offset, self.reader.fetch(read).await?).await?;
            committed.damage.map_or(Ok(()), |damage| Err(damage.context(partition.to_string())))?;
            self.cursor.amend(&mut committed.batch, &partition.cluster)?;
            committed.batch.retain_chunks(|header| LinkId::read(header.producer_id, &partition.cluster).is_none());
            self.records
                .extend(committed.batch.records()?.filter(|record| self.unread.contains(&record.offset())).cloned());
            self.unread.start = committed.batch.span().end;
        }
        Ok(self.records.front())
    }
}
