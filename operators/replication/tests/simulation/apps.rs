//! The applications: producers on every site, and one consumer group that moves between the sites.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::{Buf, Bytes};
use tracing::info;
use twinlog_engine::Offset;
use twinlog_engine::batch::{Codec, Record, encode};
use twinlog_kafka::Commit;

use crate::kafka::Cluster;
use crate::world::{LogKey, World};

pub const TOPIC: &str = "orders";
pub const GROUP: &str = "billing";
pub const DAY_MS: i64 = 24 * 3600 * 1000;
/// The mirror tells old records from new ones by the wall clock.
pub static TODAY: LazyLock<i64> =
    LazyLock::new(|| SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64);

#[derive(Default)]
pub struct Apps {
    /// Every record by its number, with the log that it was written to.
    pub written: Vec<(LogKey, Record)>,
    /// The numbers of the records that the group has read, on any site.
    pub read: BTreeSet<usize>,
    /// Where the group runs, or last ran.
    pub group_site: usize,
}

/// Each record's value begins with its number.
pub fn number(record: &Record) -> Option<usize> {
    record.value.as_deref()?.try_get_u32().ok().map(|number| number as usize)
}

pub fn committed(cluster: &Cluster, index: i32) -> Option<Offset> {
    Some(cluster.groups.get(GROUP)?.offsets.get(&(TOPIC.into(), index))?.offset)
}

impl World {
    pub fn partitions(&self) -> std::ops::Range<i32> {
        0..self.clusters[0].topics[TOPIC].len() as i32
    }

    /// Writes one batch.
    pub fn produce(&mut self, log: &LogKey, count: usize, timestamp: i64) {
        let first = self.apps.written.len();
        let record = |number: usize| {
            let (key, value) = (vec![self.rng.u8(..6)], (number as u32).to_be_bytes().to_vec());
            let mut record = Record::new(0, timestamp + number as i64, Some(key.into()), Some(value.into()));
            record.headers.extend(self.rng.bool().then(|| (Bytes::from("trace"), None)));
            record
        };
        let records: Vec<_> = (first..first + count).map(record).collect();
        let batch = encode(&records, [Codec::None, Codec::Lz4][self.rng.usize(..2)]).unwrap();
        self.apps.written.extend(records.into_iter().map(|record| (log.clone(), record)));
        let offsets = self.change(log, |log, _| log.append(&batch)).unwrap();
        info!("{:?}: records {:?} are written to {log:?} at {offsets:?}", self.now, first..first + count);
    }

    /// The group, started if need be, reads up to `most` records of each partition and commits.
    pub fn consume(&mut self, most: usize) {
        for index in self.partitions() {
            let cluster = &mut self.clusters[self.apps.group_site];
            let from = committed(cluster, index).unwrap_or(0);
            let log = cluster.log(TOPIC, index);
            let mut unread = log.readable().filter(|record| record.offset() >= from);
            self.apps.read.extend(unread.by_ref().take(most).filter_map(number));
            let offset = unread.next().map_or(log.high_watermark, Record::offset);
            drop(unread);
            info!("{:?}: the group reads {from}..{offset} of partition {index} on {}", self.now, cluster.name);
            let group = cluster.groups.entry(GROUP.into()).or_default();
            group.has_members = true;
            group.store(Commit { topic: TOPIC.into(), index, offset, metadata: String::new() });
        }
    }

    /// Stops the group. It will start again on `site`, if it has been placed there.
    pub fn move_group(&mut self, site: usize) {
        self.clusters[self.apps.group_site].groups.entry(GROUP.into()).or_default().has_members = false;
        if self.partitions().all(|index| committed(&self.clusters[site], index).is_some()) {
            self.apps.group_site = site;
        }
    }
}
