//! Every commit with its time, from the brokers' own logs. They are read afterwards, so nothing polls during the run.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use bytes::Buf;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::client::{TIMEOUT, config};

const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// The type of the records there that are commits, and not a group's members.
const COMMIT_RECORD: i16 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Commit {
    /// When the broker took it, in milliseconds.
    time: i64,
    offset: i64,
}

/// Each group's commits on a cluster, in order.
pub fn read(bootstrap: &str) -> Result<HashMap<String, Vec<Commit>>> {
    let mut config = config(bootstrap);
    config.set("group.id", "reader").set("enable.auto.commit", "false").set("enable.partition.eof", "true");
    let consumer: BaseConsumer = config.create()?;
    let mut unfinished = consumer.fetch_metadata(Some(OFFSETS_TOPIC), TIMEOUT)?.topics()[0].partitions().len();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(OFFSETS_TOPIC, 0, i32::try_from(unfinished)? - 1);
    partitions.set_all_offsets(Offset::Beginning)?;
    consumer.assign(&partitions)?;

    let mut commits = HashMap::<_, Vec<_>>::new();
    while unfinished > 0 {
        match consumer.poll(TIMEOUT).context("the log of commits did not come")? {
            Err(KafkaError::PartitionEOF(_)) => unfinished -= 1,
            record => {
                if let Some((group, commit)) = decode(&record?)? {
                    commits.entry(group).or_default().push(commit);
                }
            }
        }
    }
    Ok(commits)
}

/// A commit's key begins with its type and its group, and its value with a version and the offset.
fn decode(record: &BorrowedMessage) -> Result<Option<(String, Commit)>> {
    let mut key = record.key().unwrap_or_default();
    let (COMMIT_RECORD, Some(mut value)) = (key.try_get_i16()?, record.payload()) else { return Ok(None) };
    let (length, _version) = (key.try_get_u16()?, value.try_get_i16()?);
    let group = str::from_utf8(key.get(..length.into()).context("a commit has no group")?)?;
    let time = record.timestamp().to_millis().context("a commit has no time")?;
    Ok(Some((group.into(), Commit { time, offset: value.try_get_i64()? })))
}

/// For each commit `made` within `window`, the time until one was `placed` at its translation or beyond.
/// One that leaves the translation where it was asks nothing of the sync, and is not timed.
pub fn delays(
    made: &[Commit],
    placed: &[Commit],
    window: Range<i64>,
    translate: impl Fn(i64) -> i64,
) -> Result<Vec<i64>> {
    for standby in placed.iter().filter(|commit| window.contains(&commit.time)) {
        let active = made.iter().rfind(|commit| commit.time <= standby.time).context("it was placed too early")?;
        ensure!(standby.offset <= translate(active.offset), "{standby:?} for {active:?} would skip records");
    }
    let news = made.windows(2).filter(|pair| translate(pair[0].offset) < translate(pair[1].offset));
    let delay = |active: Commit| {
        let goal = translate(active.offset);
        let standby = placed.iter().find(|commit| commit.offset >= goal);
        Ok(standby.with_context(|| format!("{active:?} never reached the standby"))?.time - active.time)
    };
    news.map(|pair| pair[1]).filter(|commit| window.contains(&commit.time)).map(delay).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The delays of three commits that translate to 5, 10 and 15, after one from before the window.
    fn delays_if(placed: &[(i64, i64)]) -> Result<Vec<i64>> {
        let commits =
            |all: &[(i64, i64)]| all.iter().map(|&(time, offset)| Commit { time, offset }).collect::<Vec<_>>();
        let made = commits(&[(0, 2), (100, 10), (150, 11), (200, 20), (300, 30)]);
        delays(&made, &commits(placed), 50..1000, |offset| offset / 2)
    }

    #[test]
    fn a_commit_has_arrived_only_with_its_whole_translation_or_a_later_one() {
        assert_eq!(delays_if(&[(110, 4), (130, 5), (340, 15)]).unwrap(), [30, 140, 40]);
    }

    #[test]
    fn an_offset_that_skips_or_never_comes_is_refused() {
        assert!(delays_if(&[(130, 6), (340, 15)]).is_err());
        assert!(delays_if(&[(130, 5), (340, 14)]).is_err());
    }
}
