//! Checks a checkpoint against the source's log as it is now, which may have been replaced or cut back.

use tracing::warn;
use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, Saved};
use twinlog_kafka::{Client, Isolation, Place};

use super::Cursor;
use crate::state::{decode, encode, passing};

/// Where a lane of the source `node` starts.
pub async fn locate(node: &str, client: &dyn Client, partition: &Partition, saved: Option<Saved>) -> Result<Saved> {
    let offset = async |place| client.offset(partition, place).await.map_err(passing);
    let Some(mut saved) = saved else { return Ok(Cursor::start_at(partition, offset(Place::Start).await?)) };
    let mut cursor: Cursor = decode(&saved.source)?;
    let leader_epoch = client.metadata().await.map_err(passing)?.leader_epoch(partition).unwrap_or(-1);

    if cursor.topic != partition.topic_id {
        let start = offset(Place::Start).await?;
        warn!("{node}: {partition} belongs to a re-created topic, which is read from its start");
        saved.rewind(start);
        (saved.offset, cursor.topic) = (start, partition.topic_id);
        cursor.forget_epochs();
        cursor.cut_back(0);
    } else {
        let end = match cursor.leader_epoch() {
            None => offset(Place::End(Isolation::Uncommitted)).await?,
            Some(epoch) => cursor.shared_end(client.end_of_epoch(partition, epoch).await.map_err(passing)?),
        };
        if end < saved.offset {
            let gone = saved.offset.abs_diff(end);
            cursor.counts.orphaned += gone;
            metrics::counter!("twinlog_records_orphaned_total", "source" => node.to_owned()).increment(gone);
            let (cluster, total) = (client.name(), cursor.counts.orphaned);
            warn!(
                "{node}: {cluster} lost {gone} records of {partition} from offset {end} on; only their copies remain \
                 ({total} so far)"
            );
            saved.rewind(end);
            cursor.cut_back(end);
        }
        // All below the offset is now known to be in this leader's log.
        cursor.note_epoch(leader_epoch.max(cursor.leader_epoch().unwrap_or(-1)), saved.offset);
    }
    saved.source = encode(&cursor);
    Ok(saved)
}
