//! Tells whether applications write to a topic, at a cost that does not grow with its size.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures::future::try_join_all;
use twinlog_engine::Offset;
use twinlog_engine::batch::Chunk;
use twinlog_engine::operator::Partition;
use twinlog_kafka::{Read, ResponseError, Result};

use super::survey::Survey;
use crate::link_id::LinkId;

/// The longest partitions of a topic are read at their two ends, and this many offsets before the last.
const SAMPLED_PARTITIONS: usize = 3;
const TAIL: Offset = 50;
const SAMPLE_BYTES: usize = 32 << 10;

impl Survey {
    /// It can miss a few records that lie among many copies, if their producer had no id or has been forgotten.
    pub(super) async fn has_own_records(&self, topic: &str) -> Result<bool> {
        let mut filled: Vec<_> = self.logs.get(topic).into_iter().flatten().filter(|(_, it)| !it.is_empty()).collect();
        let producers = try_join_all(filled.iter().map(|(partition, _)| self.site.client.producers(partition))).await?;
        if producers.iter().flatten().any(|producer| self.is_application(producer.id)) {
            return Ok(true);
        }
        filled.sort_by_key(|(_, span)| Reverse(span.end - span.start));
        for (partition, span) in filled.into_iter().take(SAMPLED_PARTITIONS) {
            for offset in BTreeSet::from([span.start, span.start.max(span.end - TAIL), span.end - 1]) {
                if self.has_own_at(partition, offset).await? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    async fn has_own_at(&self, partition: &Partition, offset: Offset) -> Result<bool> {
        let read = Read { partition: partition.clone(), offset, last_epoch: -1, max_bytes: SAMPLE_BYTES, wait: false };
        let records = match self.reader.fetch(read).await {
            // Retention has moved on since the survey.
            Err(error) if error.code() == Some(ResponseError::OffsetOutOfRange) => return Ok(false),
            fetched => fetched?.records,
        };
        let mut batches = Chunk::parse_all(records).map_while(|chunk| chunk.ok());
        Ok(batches.any(|it| !it.header().control && !it.is_empty() && self.is_application(it.header().producer_id)))
    }

    fn is_application(&self, producer_id: i64) -> bool {
        LinkId::read(producer_id, &self.metadata.cluster_id).is_none()
    }
}
