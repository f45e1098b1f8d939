//! Checks translation against an oracle that knows every record, on seeded random histories.

use std::collections::HashSet;

use fastrand::Rng;
use twinlog_engine::operator::{Partition, Placement, Run};

use super::*;
use crate::runs::Readers;

/// Its origin, and its offset there.
type Id = (usize, Offset);

#[derive(Clone, Copy)]
struct Faults {
    thinning: bool,
    /// Filtered records, resent records, and lanes that start again from an earlier checkpoint.
    rough_links: bool,
}

#[derive(Clone, Default)]
struct Link {
    /// Every view that a reader could have, oldest first.
    published: Vec<Arc<Runs>>,
    /// The receipts since a checkpoint that a new lane might start from.
    receipts: Vec<Placement>,
}

struct Mesh {
    logs: Vec<Vec<Id>>,
    links: Vec<Vec<Link>>,
    filtered: HashSet<Id>,
    faults: Faults,
    rng: Rng,
}

impl Mesh {
    fn after_random_history(seed: u64, sites: usize, faults: Faults) -> Self {
        let link = Link { published: vec![Arc::default()], receipts: Vec::new() };
        let (logs, links) = (vec![Vec::new(); sites], vec![vec![link; sites]; sites]);
        let mut mesh = Self { logs, links, filtered: HashSet::new(), faults, rng: Rng::with_seed(seed) };
        let writers = mesh.rng.usize(1..=sites);
        for _ in 0..mesh.rng.usize(1..80) {
            let (from, to) = (mesh.rng.usize(..sites), mesh.rng.usize(..sites));
            if from != to {
                let most = mesh.rng.i64(0..6);
                mesh.copy(from, to, most);
            } else if from < writers {
                (0..mesh.rng.usize(1..4)).for_each(|_| mesh.write(from));
            }
        }
        mesh
    }

    fn write(&mut self, site: usize) {
        let id = (site, self.logs[site].len() as Offset);
        self.logs[site].push(id);
        if self.faults.rough_links && self.rng.u8(..10) == 0 {
            self.filtered.insert(id);
        }
    }

    /// Moves a link over up to `most` source offsets, and publishes the result.
    fn copy(&mut self, from: usize, to: usize, most: Offset) {
        let link = &mut self.links[from][to];
        let mut runs = Runs::clone(link.published.last().unwrap());
        let marks = runs.marks();
        let source = marks.source..(marks.source + most).min(self.logs[from].len() as Offset);
        let partition = Partition { cluster: "".into(), topic: "".into(), topic_id: Default::default(), index: 0 };
        let mut receipt = Placement { partition, source: source.clone(), target: marks.target..0, runs: Vec::new() };

        let resent = if self.faults.rough_links && self.rng.u8(..6) == 0 { self.rng.i64(0..=source.start) } else { -1 };
        let resent = (resent..resent + self.rng.i64(1..4)).filter(|offset| resent >= 0 && *offset < source.start);
        for offset in resent.chain(source.clone()) {
            let id = self.logs[from][offset as usize];
            if id.0 == from && !self.filtered.contains(&id) {
                let target = self.logs[to].len() as Offset;
                self.logs[to].push(id);
                receipt.push(Run { source: offset..offset + 1, target: target..target + 1, exact: true });
            }
        }
        receipt.target.end = self.logs[to].len() as Offset;
        link.receipts.push(receipt);

        let repeated = if self.faults.rough_links { self.rng.usize(1..=link.receipts.len().min(3)) } else { 1 };
        for receipt in &link.receipts[link.receipts.len() - repeated..] {
            let mut stored = runs.clone();
            let kept = runs.add(receipt);
            stored.unpack(kept, &runs.pack(kept)).unwrap();
            assert_eq!(stored, runs, "what is published gives the same runs");
            link.published.push(Arc::new(stored));
        }
        if self.faults.thinning {
            let most = self.rng.usize(1..6);
            runs.thin(most, &Readers { source: vec![self.rng.i64(0..40)], target: vec![self.rng.i64(0..40)] });
            assert!(runs.len() <= most);
            link.published.push(Arc::new(runs));
        }
    }

    fn drain(&mut self) {
        let sites = self.logs.len();
        for _ in 0..2 {
            for (from, to) in (0..sites).flat_map(|from| (0..sites).map(move |to| (from, to))) {
                if from != to {
                    self.copy(from, to, 1 << 20);
                }
            }
        }
    }

    /// From site 0 to site 1.
    fn routes(&mut self, is_stale: bool) -> Routes {
        let sites = self.logs.len();
        let mut view = |from: usize, to: usize| {
            let published = &self.links[from][to].published;
            published[if is_stale { self.rng.usize(..published.len()) } else { published.len() - 1 }].clone()
        };
        let live = |runs| Inbound { runs, is_live: true };
        let (forward, reverse) = (view(0, 1), live(view(1, 0)));
        Routes {
            forward,
            reverse,
            untraced_below: 0,
            others: (2..sites).map(|other| (live(view(other, 0)), view(other, 1))).collect(),
        }
    }

    /// The highest offset on site 1 from which a group that has read `read` records on site 0 skips nothing.
    fn latest_safe(&self, read: usize) -> Offset {
        let passed: HashSet<_> = self.logs[0][..read].iter().chain(&self.filtered).collect();
        let log = &self.logs[1];
        let is_last_chance =
            |&offset: &usize| !passed.contains(&log[offset]) && !log[offset + 1..].contains(&log[offset]);
        (0..log.len()).find(is_last_chance).unwrap_or(log.len()) as Offset
    }
}

#[test]
fn a_moved_group_never_skips_a_record() {
    for seed in 0..3000 {
        let faults = Faults { thinning: seed & 2 != 0, rough_links: seed & 4 != 0 };
        let mut mesh = Mesh::after_random_history(seed, 2 + seed as usize % 2, faults);
        let views = [mesh.routes(false), mesh.routes(true), mesh.routes(true)];
        let readable = mesh.logs[0].len();
        let end = mesh.logs[1].len() as Offset;
        // Records that arrive later must not land below the answer either.
        mesh.drain();
        for read in 0..=readable {
            let safe = mesh.latest_safe(read).min(end);
            for routes in &views {
                let offset = routes.translate(read as Offset);
                assert!(offset <= safe, "seed {seed}: {read} went to {offset}, past {safe}");
            }
        }
    }
}

#[test]
fn with_the_links_drained_no_later_offset_would_be_safe() {
    for seed in 0..2000 {
        let mut mesh =
            Mesh::after_random_history(seed, 2 + seed as usize % 2, Faults { thinning: false, rough_links: false });
        mesh.drain();
        let routes = mesh.routes(false);
        for read in 0..=mesh.logs[0].len() {
            let start = routes.translate(read as Offset);
            assert_eq!(start, mesh.latest_safe(read), "seed {seed}, {read} read");
            let again = mesh.logs[1][start as usize..].iter().filter(|id| mesh.logs[0][..read].contains(id)).count();
            assert_eq!(routes.replay(read as Offset, start), again as Offset, "seed {seed}, {read} read");
        }
    }
}

#[test]
fn links_that_were_removed_protect_what_they_carried_and_pin_nobody() {
    for seed in 0..2000 {
        let mut mesh =
            Mesh::after_random_history(seed, 3, Faults { thinning: seed & 1 != 0, rough_links: seed & 2 != 0 });
        mesh.copy(0, 1, 1 << 20);
        let mut routes = mesh.routes(false);
        (routes.reverse.is_live, routes.others[0].0.is_live) = (false, false);
        let never_carried: Vec<_> = mesh.logs[1].iter().filter(|id| !mesh.logs[0].contains(id)).copied().collect();
        mesh.filtered.extend(never_carried);
        for read in 0..=mesh.logs[0].len() {
            assert!(routes.translate(read as Offset) <= mesh.latest_safe(read), "seed {seed}, {read} read");
        }
        let end = mesh.logs[0].len() as Offset;
        assert_eq!(routes.translate(end), mesh.logs[1].len() as Offset, "seed {seed}");
    }
}

#[test]
fn thinning_keeps_a_parked_group_exact_and_a_lagging_one_close() {
    let mut mesh = Mesh::after_random_history(0, 2, Faults { thinning: false, rough_links: false });
    let (mut runs, parked) = (Runs::default(), 1001);
    let readers = Readers { source: vec![parked], target: Vec::new() };
    mesh.copy(0, 1, 0);
    let mut receipt = mesh.links[0][1].receipts.pop().unwrap();
    for run in 0..50_000 {
        (receipt.source, receipt.target) = (run * 2..run * 2 + 2, run * 3..run * 3 + 3);
        receipt.runs = vec![Run { source: receipt.source.clone(), target: run * 3..run * 3 + 2, exact: true }];
        runs.add(&receipt);
        if runs.len() > 1024 {
            runs.thin(768, &readers);
        }
    }
    let exact = |source: Offset| source / 2 * 3 + source % 2;
    assert_eq!(runs.forward(parked), exact(parked));
    for lag in [100, 1000, 10_000, 90_000] {
        let replay = exact(100_000 - lag) - runs.forward(100_000 - lag);
        assert!((0..=lag / 20).contains(&replay), "a lag of {lag} replays {replay}");
    }
}
