//! Knows every record, and holds the clusters' logs against twinlog's promises.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use twinlog_engine::batch::Record;
use twinlog_kafka::Commit;

use crate::apps::{GROUP, TOPIC, committed, number};
use crate::counters;
use crate::kafka::{Entry, Log};
use crate::worker::SITES;
use crate::world::World;

/// Longer than any back-off, and than the longest pause of an idle lane.
const PATIENCE: Duration = Duration::from_secs(90);
const LOOK_EVERY: Duration = Duration::from_millis(300);

/// The duplicates that a run may end with. All of them must be counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Duplicates {
    /// The one record with which a new owner fences the last.
    FencesOnly,
    /// Whole tails too, because logs have changed or forgotten their producers.
    Counted,
}

/// Checks offsets that twinlog has just committed on a site.
pub fn check_commits(world: &World, site: usize, group: &str, commits: &[Commit]) -> Result<()> {
    for &Commit { index, offset, .. } in commits.iter().filter(|_| group == GROUP) {
        let (log, place) = (log(world, site, index), format!("{} {TOPIC}/{index}", SITES[site]));
        ensure!(offset <= log.high_watermark, "the group was placed at {offset}, beyond the end of {place}");
        let (passed, ahead): (Vec<_>, Vec<_>) = log.readable().partition(|record| record.offset() < offset);
        for record in passed.into_iter().filter_map(number).filter(|record| !world.apps.read.contains(record)) {
            let is_deleted = |entry: &Entry| entry.is_deleted && number(&entry.record) == Some(record);
            let is_on_all_sites =
                !sites(world).any(|site| self::log(world, site, index).history.iter().any(is_deleted));
            let comes_again = ahead.iter().any(|other| number(other) == Some(record));
            ensure!(
                comes_again || !is_on_all_sites,
                "the group was placed at {offset} of {place}, past record {record}"
            );
        }
    }
    Ok(())
}

/// Runs the world until everything has converged, and gives the verdict. Returns how many duplicates there are.
pub fn settle(world: &mut World, allowed: Duplicates) -> Result<u64> {
    let give_up = world.now + PATIENCE;
    loop {
        world.run_for(LOOK_EVERY)?;
        if !world.apps.read.is_empty() {
            world.consume(usize::MAX);
        }
        let mut duplicates = 0;
        let mut converged = check_group(world);
        for (from, to) in sites(world).flat_map(|from| sites(world).map(move |to| (from, to))) {
            let link = Link { world, from, to };
            let found = link.check_copies(allowed)?;
            converged = link.check_complete(found).and(converged);
            duplicates += found;
        }
        match converged {
            Ok(()) if world.is_quiet() => return Ok(duplicates),
            Err(error) if world.now > give_up => return Err(error.context("it never converged")),
            _ => ensure!(world.now <= give_up, "twinlog never stopped writing"),
        }
    }
}

/// A group that has read everything has nothing to replay on any site.
fn check_group(world: &World) -> Result<()> {
    for site in sites(world).filter(|_| !world.apps.read.is_empty()) {
        for index in world.partitions() {
            let (offset, end) = (committed(&world.clusters[site], index), log(world, site, index).end);
            ensure!(offset == Some(end), "the group is at {offset:?} of {end} on {} {TOPIC}/{index}", SITES[site]);
        }
    }
    Ok(())
}

/// The records that were written to one site, as another site holds them, or as it does itself.
struct Link<'a> {
    world: &'a World,
    from: usize,
    to: usize,
}

impl Link<'_> {
    /// What must hold at every moment. Returns how many duplicates twinlog must count.
    fn check_copies(&self, allowed: Duplicates) -> Result<u64> {
        let mut duplicates = 0;
        for index in self.world.partitions() {
            let mut seen = BTreeMap::<usize, &Entry>::new();
            for entry @ Entry { record, batch, .. } in &log(self.world, self.to, index).history {
                let place = || format!("offset {} of {} {TOPIC}/{index}", record.offset(), SITES[self.to]);
                let known = number(record).and_then(|number| Some((number, self.world.apps.written.get(number)?)));
                let (number, ((origin, _, partition), original)) = known.with_context(|| place() + " is made up")?;
                if *origin != self.from {
                    continue;
                }
                ensure!(*partition == index && is_same(record, original), "{} is altered", place());
                ensure!(self.from != self.to || batch.producer_id < 0, "{} was copied back", place());
                if let Some(earlier) = seen.insert(number, entry) {
                    let is_fence = (batch.base_sequence, batch.count) == (0, 1);
                    ensure!(is_fence || allowed == Duplicates::Counted, "{} repeats record {number}", place());
                    // A broker reports only a producer's latest epoch, so a deleted copy can leave no trace to count.
                    duplicates += u64::from(!earlier.is_deleted || earlier.is_described);
                } else {
                    ensure!(seen.keys().last() == Some(&number), "{} has record {number} out of order", place());
                }
            }
        }
        Ok(duplicates)
    }

    /// What must hold in the end. Only a record that its origin has deleted may be missing.
    fn check_complete(&self, duplicates: u64) -> Result<()> {
        let (from, to) = (SITES[self.from], SITES[self.to]);
        let mut expired = 0;
        for index in self.world.partitions() {
            let (source, target) = (log(self.world, self.from, index), log(self.world, self.to, index));
            let copied: BTreeSet<_> = target.history.iter().filter_map(|entry| number(&entry.record)).collect();
            for Entry { record, is_deleted, .. } in source.history.iter().filter(|entry| entry.batch.producer_id < 0) {
                if let Some(missing) = number(record).filter(|number| !copied.contains(number)) {
                    ensure!(*is_deleted, "record {missing} of {from} {TOPIC}/{index} is missing on {to}");
                    expired += u64::from(record.offset() < source.start);
                }
            }
        }
        let counted = counters::total("twinlog_records_lost_total", &format!("{from}_to_{to}_read"));
        ensure!(expired <= counted, "{expired} records expired on {from} before {to} had them; {counted} were counted");
        let counted = counters::total("twinlog_records_duplicated_total", &format!("{from}_to_{to}_copy"));
        ensure!(duplicates <= counted, "{to} has {duplicates} duplicates from {from}, and {counted} were counted");
        Ok(())
    }
}

fn is_same(a: &Record, b: &Record) -> bool {
    (a.timestamp, &a.key, &a.value, &a.headers) == (b.timestamp, &b.key, &b.value, &b.headers)
}

fn sites(world: &World) -> std::ops::Range<usize> {
    0..world.clusters.len()
}

fn log(world: &World, site: usize, index: i32) -> &Log {
    &world.clusters[site].topics[TOPIC][index as usize]
}
