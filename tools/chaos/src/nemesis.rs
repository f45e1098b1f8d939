//! Decides which fault comes when. Faults overlap, but each victim suffers one at a time.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;
use std::{iter, thread};

use anyhow::Result;
use fastrand::Rng;
use parking_lot::Mutex;
use twinlog_rig::{Fate, Journal, Link};

use crate::faults::{self, Fault, millis};
use crate::site::Site;
use crate::worker::Worker;

/// Faults are dealt from a shuffled deck, so that even a short run has every kind. Broker kills are few, because
/// a JVM takes seconds of processor time to start.
const DECK: [(Fault, usize); 11] = [
    (Fault::Kill, 4),
    (Fault::KillMidWrite, 3),
    (Fault::Terminate, 2),
    (Fault::Freeze, 2),
    (Fault::KillBroker, 1),
    (Fault::ResetLink, 2),
    (Fault::SilenceLink, 2),
    (Fault::DropWrites, 3),
    (Fault::DelayWrites, 4),
    (Fault::DropAcks, 4),
    (Fault::DelayAcks, 3),
];

/// Faults come in bursts, with a lull after each in which the copy gets going again.
const BURST: u32 = 8;
const GAP: Duration = Duration::from_millis(300);
const LULL: Duration = Duration::from_secs(3);
pub const MEAN_GAP: Duration = GAP.saturating_add(LULL.checked_div(BURST).unwrap());

pub type Tally = BTreeMap<Fault, u32>;

pub struct Nemesis<'a> {
    workers: Pool<Worker<'a>>,
    clusters: Pool<&'a Site>,
    links: Pool<&'a Site>,
    hooks: Pool<&'a Site>,
    tally: Mutex<Tally>,
    journal: &'a Journal,
}

/// The victims that no fault is using.
struct Pool<T>(Mutex<Vec<T>>);

/// Does a fault to the victims that it has taken, and returns whether it hit anything.
type Strike<'a> = Box<dyn FnOnce(&mut Rng) -> Result<bool> + Send + 'a>;

impl<'a> Nemesis<'a> {
    pub fn new(sites: &'a [Site], workers: Vec<Worker<'a>>, journal: &'a Journal) -> Self {
        let [clusters, links, hooks] = [(); 3].map(|()| Pool(Mutex::new(sites.iter().collect())));
        Self { workers: Pool(workers.into()), clusters, links, hooks, tally: Mutex::default(), journal }
    }

    /// Deals faults until `is_over`, and returns once all are healed.
    pub fn run(&self, rng: &mut Rng, is_over: impl Fn() -> bool) {
        let mut deck = Vec::new();
        thread::scope(|scope| {
            for turn in (1..).take_while(|_| !is_over()) {
                if deck.is_empty() {
                    deck.extend(DECK.iter().flat_map(|&(fault, count)| iter::repeat_n(fault, count)));
                    rng.shuffle(&mut deck);
                }
                let mut own_rng = rng.fork();
                let playable = (0..deck.len()).find_map(|at| Some((at, self.aim(deck[at], &mut own_rng)?)));
                if let Some((at, strike)) = playable {
                    let fault = deck.remove(at);
                    scope.spawn(move || self.record(fault, strike(&mut own_rng)));
                }
                thread::sleep(GAP.mul_f64(2.0 * rng.f64()) + if turn % BURST == 0 { LULL } else { Duration::ZERO });
            }
        });
    }

    /// How many faults have hit and been healed.
    pub fn count(&self) -> u32 {
        self.tally.lock().values().sum()
    }

    pub fn finish(self) -> (Tally, Vec<Worker<'a>>) {
        (self.tally.into_inner(), self.workers.0.into_inner())
    }

    /// `None` if no victim is free.
    fn aim(&self, fault: Fault, rng: &mut Rng) -> Option<Strike<'_>> {
        let meddle = |fate, rng| self.on(fault, &self.hooks, rng, |site, rng| Ok(faults::meddle(site, fate, rng)));
        let cut = |link, rng| {
            self.on(fault, &self.links, rng, move |site, rng| {
                faults::cut(site, link, rng);
                Ok(true)
            })
        };
        let hit = |()| true;
        match fault {
            Fault::Kill => self.on(fault, &self.workers, rng, move |it, rng| faults::kill(it, rng).map(hit)),
            Fault::Terminate => self.on(fault, &self.workers, rng, move |it, _| faults::terminate(it).map(hit)),
            Fault::Freeze => self.on(fault, &self.workers, rng, move |it, rng| faults::freeze(it, rng).map(hit)),
            Fault::KillBroker => {
                self.on(fault, &self.clusters, rng, move |it, rng| faults::kill_broker(it, rng).map(hit))
            }
            Fault::KillMidWrite if self.hooks.0.lock().is_empty() => None,
            Fault::KillMidWrite => {
                let mut worker = self.workers.take(rng)?;
                let site = self.hooks.take(rng).expect("only this thread takes victims");
                self.journal.note(format_args!("{fault}: {worker} and {site}"));
                Some(Box::new(move |rng| {
                    let outcome = faults::kill_mid_write(&mut worker, site, rng);
                    self.workers.0.lock().push(worker);
                    self.hooks.0.lock().push(site);
                    outcome
                }))
            }
            Fault::ResetLink => cut(Link::Reset, rng),
            Fault::SilenceLink => cut(Link::Silent, rng),
            Fault::DropWrites => meddle(Fate::Drop, rng),
            Fault::DelayWrites => meddle(Fate::Delay(millis(rng, 100..2000)), rng),
            Fault::DropAcks => meddle(Fate::DropAnswer, rng),
            Fault::DelayAcks => meddle(Fate::DelayAnswer(millis(rng, 100..2000)), rng),
        }
    }

    fn on<'s, T: Display + Send>(
        &'s self,
        fault: Fault,
        pool: &'s Pool<T>,
        rng: &mut Rng,
        strike: impl FnOnce(&mut T, &mut Rng) -> Result<bool> + Send + 's,
    ) -> Option<Strike<'s>> {
        let mut victim = pool.take(rng)?;
        self.journal.note(format_args!("{fault}: {victim}"));
        Some(Box::new(move |rng| {
            let outcome = strike(&mut victim, rng);
            self.journal.note(format_args!("end of {fault}: {victim}"));
            pool.0.lock().push(victim);
            outcome
        }))
    }

    fn record(&self, fault: Fault, outcome: Result<bool>) {
        match outcome {
            Ok(true) => *self.tally.lock().entry(fault).or_default() += 1,
            Ok(false) => self.journal.note(format_args!("{fault} met no write, and is not counted")),
            Err(error) => self.journal.problem(format!("{fault} was not healed: {error:#}")),
        }
    }
}

impl<T> Pool<T> {
    fn take(&self, rng: &mut Rng) -> Option<T> {
        let mut free = self.0.lock();
        rng.choice(0..free.len()).map(|at| free.swap_remove(at))
    }
}
