//! Audits one partition of a compacted topic by each key's latest value, since each side drops other old records.

mod table;

use twinlog_engine::batch::{Header, Record};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::Place;

use self::table::{SOURCE, TARGET, Table};
use super::compare::{Cuts, Log};
use super::log::{Side, Stretch};
use super::plan::{Bounds, Plan};
use super::report::{Data, Tally, Version};

const KEYS_PER_PASS: usize = 200_000;
const PASSES: usize = 32;

pub(super) async fn compare(
    plan: &Plan<'_>,
    [source, target]: [&Side<'_>; 2],
    bounds: Bounds,
    watcher: &dyn Fn(Offset),
) -> Result<Tally> {
    let (mut tally, mut next) = (Tally::default(), Some(Table::new(KEYS_PER_PASS)));
    let mut has_keyless = false;
    for _ in 0..PASSES {
        let Some(mut table) = next.take() else { break };
        let (source_start, target_start) = tokio::try_join!(source.offset(Place::Start), target.offset(Place::Start))?;
        let mut records = source.read(source_start..bounds.source_end, &|_| true).watched_by(watcher);
        let mut copies = target.read(target_start..bounds.target_end, &|_| true);
        drain(&mut records, |header, record| {
            has_keyless |= record.key.is_none() && plan.carries(header);
            table.add(SOURCE, record, plan.carries(header));
        })
        .await?;
        drain(&mut copies, |header, record| table.add(TARGET, record, plan.wrote(header))).await?;
        table.drop_equal();

        // A key may differ because a record was on its way, to either side.
        let mut wait = plan.wait();
        while table.len() > 0 {
            tokio::try_join!(records.extend(), copies.extend())?;
            drain(&mut copies, |_, record| table.forget(record)).await?;
            drain(&mut records, |header, record| {
                if !plan.carries(header) {
                    table.forget(record);
                }
            })
            .await?;
            if !wait.goes_on(table.len() as u64).await {
                break;
            }
        }
        let [source_deletes, target_deletes] = bounds.policy.deletes;
        let copies = target_deletes && target_start > 0 || plan.begins_late();
        table.report(Cuts { source: source_deletes && source_start > 0, copies }, &mut tally);
        next = table.next();
    }
    tally.error = next.map(|rest| format!("too many keys: {:.1}% were compared", 100.0 * rest.covered_before()));
    if has_keyless {
        tally.error = Some("the source has records without a key, which cannot be compared by key".into());
    }
    if plan.options.show_data {
        for difference in &mut tally.keys {
            tokio::try_join!(look_up(source, &mut difference.source), look_up(target, &mut difference.target))?;
        }
    }
    Ok(tally)
}

async fn drain(stretch: &mut Stretch<'_>, mut take: impl FnMut(&Header, &Record)) -> Result<()> {
    while let Some(chunk) = stretch.next().await? {
        chunk.decode()?.iter().for_each(|record| take(chunk.header(), record));
    }
    Ok(())
}

/// Fills in a record's key and value, unless compaction has removed it since.
async fn look_up(side: &Side<'_>, version: &mut Option<Version>) -> Result<()> {
    let Some(Version { offset, data }) = version else { return Ok(()) };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    drain(&mut side.read(*offset..*offset + 1, &|_| true), |_, record| {
        if record.offset() == *offset {
            *data = record.key.as_deref().map(|key| Data { key: text(key), value: record.value.as_deref().map(text) });
        }
    })
    .await
}
