//! A few seconds of traffic and random faults.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use tracing::info;
use twinlog_engine::operator::slot_of;
use twinlog_replication::STATE_TOPIC;

use crate::apps::{DAY_MS, TODAY, TOPIC};
use crate::fate::ticks;
use crate::kafka::{Log, SESSION};
use crate::world::{LogKey, World};

const STEPS: usize = 50;
const MOST_WORKERS: usize = 3;

/// What happens to the topic's logs, besides the faults of every storm.
#[derive(Clone, Copy, PartialEq)]
pub enum Damage {
    None,
    Compaction,
    Retention,
    /// Many records are days old, so brokers forget the producers that copy them.
    Expiry,
    UncleanElections,
}

impl World {
    /// Two or three sites, with their workers just started.
    pub fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (sites, partitions) = if rng.u8(..8) == 0 { (3, 1) } else { (2, rng.usize(1..=2)) };
        let mut world = Self::new(rng, sites, partitions);
        (0..world.rng.u8(1..=2)).for_each(|_| world.start_worker());
        world
    }

    /// Ends with a worker that will go on, and with no new fault to come.
    pub fn storm(&mut self, damage: Damage) -> Result<()> {
        if damage == Damage::Retention {
            // What expires before the first start is no loss.
            self.run_for(Duration::from_secs(1))?;
        }
        self.trouble = [0.05, 0.15, 0.4][self.rng.usize(..3)];
        for _ in 0..STEPS {
            let pause = ticks(&mut self.rng, 20);
            self.run_for(pause)?;
            let site = self.rng.usize(..self.clusters.len());
            let log = (site, TOPIC.into(), self.rng.i32(self.partitions()));
            self.write(&log, damage);
            match self.rng.u8(..20) {
                0..2 => self.disturb_a_worker(site),
                2 => self.elect(&log, false),
                3 => self.disturb_state(&log),
                4..7 => self.damage(&log, damage),
                // An unclean election reuses offsets that a group has committed, so it skips records by itself.
                _ if damage == Damage::UncleanElections => {}
                7..12 => {
                    let most = self.rng.usize(1..40);
                    self.consume(most);
                }
                12..14 => self.move_group(site),
                _ => {}
            }
        }
        self.calm_down();
        if self.workers.values().all(|worker| worker.stop.is_cancelled()) {
            self.start_worker();
        }
        Ok(())
    }

    /// Small batches are merged on their way, and those of 32 records pass unopened.
    fn write(&mut self, log: &LogKey, damage: Damage) {
        for _ in 0..self.rng.u8(..3) {
            let count = if self.rng.u8(..16) == 0 { 32 } else { self.rng.usize(..4).max(1) };
            let is_old = damage == Damage::Expiry && self.rng.u8(..4) > 0;
            self.produce(log, count, *TODAY - if is_old { 2 * DAY_MS } else { 0 });
        }
    }

    fn disturb_a_worker(&mut self, site: usize) {
        let Some(&number) = self.rng.choice(self.workers.keys()) else { return self.start_worker() };
        let (has_room, until) = (self.workers.len() < MOST_WORKERS, self.now + SESSION / 2 + ticks(&mut self.rng, 200));
        let worker = self.workers.get_mut(&number).expect("just chosen");
        let fault = match self.rng.u8(..6) {
            0 if has_room => {
                self.start_worker();
                "gets company"
            }
            0 | 1 => {
                worker.stop.cancel();
                "is stopped"
            }
            2 => {
                worker.cut_until[site] = until;
                "is cut off from a site"
            }
            3 => {
                worker.frozen_until = until;
                "freezes"
            }
            _ => {
                self.workers.remove(&number);
                "crashes"
            }
        };
        info!("{:?}: worker {number} {fault}", self.now);
        if self.workers.values().all(|worker| worker.stop.is_cancelled() || worker.frozen_until > self.now) {
            self.start_worker();
        }
    }

    fn elect(&mut self, key: &LogKey, is_unclean: bool) {
        let end = self.change(key, |log, rng| {
            let least = if is_unclean { log.start.max(log.high_watermark - 12) } else { log.high_watermark };
            log.elect(rng.i64(least..=log.end));
            log.end
        });
        info!("{:?}: {key:?} has a new leader, whose log ends at {end}", self.now);
    }

    fn disturb_state(&mut self, &(site, _, index): &LogKey) {
        let slot = (site, STATE_TOPIC.into(), slot_of(TOPIC, index) as i32);
        match self.clusters[site].topics.contains_key(STATE_TOPIC) {
            true if self.rng.bool() => self.elect(&slot, false),
            true => self.clean(&slot, "is compacted", |log, _| log.compact()),
            false => {}
        }
    }

    fn damage(&mut self, key: &LogKey, damage: Damage) {
        match damage {
            Damage::None => {}
            Damage::Compaction => self.clean(key, "is compacted", |log, _| log.compact()),
            Damage::Retention => {
                self.clean(key, "loses old records", |log, rng| log.delete_below(log.high_watermark - rng.i64(0..12)))
            }
            Damage::Expiry => self.clean(key, "forgets old producers", |log, _| log.expire_producers(*TODAY - DAY_MS)),
            Damage::UncleanElections if self.rng.u8(..3) == 0 => self.elect(key, true),
            Damage::UncleanElections => {}
        }
    }

    fn clean(&mut self, key: &LogKey, what: &str, clean: impl FnOnce(&mut Log, &mut Rng)) {
        info!("{:?}: {key:?} {what}", self.now);
        self.change(key, clean);
    }
}
