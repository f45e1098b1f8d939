//! A consumer group that reads on one site, and keeps noting where it would resume on the other.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use crate::judge::Position;
use crate::site::{Offsets, Partition, Site, TOPICS, committed, list};

pub type Sample = (Partition, Position);

pub fn run(active: &Site, standby: &Site, mut rng: Rng, is_over: &AtomicBool) -> Result<Vec<Sample>> {
    let name = format!("readers-{active}");
    let member: BaseConsumer = active.consumer(&name).create()?;
    let observer: BaseConsumer = standby.consumer(&name).create()?;
    member.subscribe(&TOPICS)?;
    let (mut read, mut samples) = (Offsets::new(), Vec::new());
    while !is_over.load(Relaxed) {
        // Spells of random length leave the group now at the end of the log, and now behind it.
        let until = Instant::now() + Duration::from_millis(rng.u64(..300));
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            if let Some(Ok(message)) = member.poll(left)
                && let Some(partition) = Partition::find(message.topic(), message.partition())
            {
                let next = read.entry(partition).or_default();
                *next = (message.offset() + 1).max(*next);
            }
        }
        // Either call fails while its coordinator is down, and the next round makes up for it.
        let _ = member.commit(&list(read.clone())?, CommitMode::Sync);
        thread::sleep(Duration::from_millis(rng.u64(300..900)));
        for (partition, standby) in committed(&observer).unwrap_or_default() {
            samples.push((partition, Position { active: read.get(&partition).copied().unwrap_or(0), standby }));
        }
    }
    Ok(samples)
}
