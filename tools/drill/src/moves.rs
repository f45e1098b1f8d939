//! Java consumers are stopped on one site and started on the other, again and again, as the runbook has it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use twinlog_rig::{in_parallel, patiently};

use crate::Stage;
use crate::address::Address;
use crate::apps::{App, Client, Host, Mode, SAFE_SETTINGS, Spec, await_marks};
use crate::site::Site;
use crate::traffic::Traffic;
use crate::twinlog::Twinlog;

const NAME: &str = "moves";
const TOPIC: &str = "moves-orders";
const PARTITIONS: i32 = 3;
const INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
enum Writes {
    OneSite,
    BothSites,
    /// The worker is frozen just before the move, so the consumers have read what the other site lacks.
    Uncopied,
}

#[derive(Clone, Copy, Debug)]
enum How {
    Switch,
    Failover,
    /// With no command at all, which `status` must notice.
    Unannounced,
}

/// Their number is odd, so that each is made in both directions.
const CYCLE: [(How, Writes); 5] = [
    (How::Switch, Writes::Uncopied),
    (How::Failover, Writes::Uncopied),
    (How::Switch, Writes::OneSite),
    (How::Switch, Writes::BothSites),
    (How::Failover, Writes::BothSites),
];

struct Moves<'a> {
    stage: &'a Stage,
    twinlog: Twinlog<'a>,
    traffic: &'a Traffic<'a>,
    address: Address,
    host: Host,
    apps: Vec<App>,
}

pub fn run(stage: &Stage, count: usize) -> Result<()> {
    stage.journal.announce(format_args!("Moving Java consumers {count} times, and once more with no command"));
    let [first, second] = &stage.sites;
    first.create(TOPIC, PARTITIONS, 1000)?;
    second.create(TOPIC, PARTITIONS, 0)?;
    let spec = |mode| Spec {
        group: format!("{NAME}-{mode:?}"),
        topic: TOPIC.into(),
        client: Client::Java,
        mode,
        pause: Duration::ZERO,
        settings: SAFE_SETTINGS.into(),
    };
    let traffic = &Traffic::new(&stage.sites, vec![TOPIC.into()], PARTITIONS);
    let mut moves = Moves {
        stage,
        twinlog: Twinlog::start(NAME, stage)?,
        traffic,
        address: Address::leading_to(first)?,
        host: stage.launcher.launch(Client::Java)?,
        apps: Mode::ALL.map(spec).map(App::new).into(),
    };
    traffic.during(INTERVAL, || {
        moves.start_on(first)?;
        moves.catch_up(&[first, second])?;
        println!("\nEach figure is given for three groups: classic, KIP-848 and hand-assigned.\n");
        println!("| Move | To | How | Writes | twinlog reported | Replayed | Skipped so far |");
        println!("|--:|---|---|---|---|---|---|");
        let plan = CYCLE.into_iter().cycle().take(count).chain([(How::Unannounced, Writes::Uncopied)]);
        plan.enumerate().try_for_each(|(round, (how, writes))| {
            moves.make(round, how, writes).with_context(|| format!("move {} failed", round + 1))
        })
    })?;
    println!("\nRecords read: {:?}\n", moves.each(|app| app.tally().read()));
    moves.twinlog.worker.stop().map(drop)
}

impl<'a> Moves<'a> {
    fn make(&mut self, round: usize, how: How, writes: Writes) -> Result<()> {
        let [from, to] = self.stage.direction(round);
        self.twinlog.await_ready(&self.apps, from)?;
        self.prepare(writes, from, to)?;
        let reported = match how {
            How::Switch => self.switch(from, to, writes),
            How::Failover => self.fail_over(from, to),
            How::Unannounced => self.arrive_early(from, to),
        }?;
        let (replayed, skipped) = (self.replayed(), self.each(|app| app.tally().skipped()));
        let writes = match writes {
            Writes::OneSite => "one site",
            Writes::BothSites => "both sites",
            Writes::Uncopied => "both, link stalled",
        };
        println!("| {} | {} | {how:?} | {writes} | {reported} | {replayed:?} | {skipped:?} |", round + 1, to.name);
        ensure!(skipped.iter().all(|&count| count == 0), "records were skipped");
        Ok(())
    }

    fn prepare(&self, writes: Writes, from: &'a Site, to: &'a Site) -> Result<()> {
        let only = [&self.stage.sites[0]];
        match writes {
            Writes::OneSite => {
                self.traffic.set_writers(&only);
                // Past the mixed stretch in this log, and then past its end in the other.
                self.catch_up(&[from, to])?;
                self.catch_up(&only)
            }
            Writes::BothSites => Ok(()),
            Writes::Uncopied => {
                self.twinlog.worker.freeze()?;
                self.catch_up(&[from])?;
                self.catch_up(&[from])
            }
        }
    }

    fn switch(&mut self, from: &'a Site, to: &'a Site, writes: Writes) -> Result<String> {
        in_parallel(&self.apps, App::stop)?;
        self.twinlog.worker.thaw()?;
        let report = self.twinlog.switch(to)?;
        let replay = |app: &App| report.group(&app.spec.group)?["replay"].as_u64().context("no replay is reported");
        let promised = self.apps.iter().map(|app| Ok(replay(app)? as usize)).collect::<Result<Vec<_>>>()?;
        self.start_on(to)?;
        self.traffic.set_writers(&[from, to]);
        self.catch_up(&[from, to])?;

        let replayed = self.replayed();
        ensure!(replayed == promised, "switch reported a replay of {promised:?}, and it was {replayed:?}");
        ensure!(writes != Writes::OneSite || replayed.iter().all(|&count| count == 0), "it replayed {replayed:?}");
        ensure!(writes != Writes::Uncopied || !replayed.contains(&0), "the logs did not interleave differently");
        Ok(format!("replay {promised:?}"))
    }

    /// The consumers are killed with their site, and their successors read while it is still down.
    fn fail_over(&mut self, from: &Site, to: &Site) -> Result<String> {
        from.kill()?;
        self.host = self.stage.launcher.launch(Client::Java)?;
        self.twinlog.worker.thaw()?;
        self.twinlog.failover(from, to, false)?;
        self.start_on(to)?;
        self.catch_up(&[to])?;

        from.restart()?;
        let stranded = self.twinlog.rejoin(from)?;
        self.catch_up(&[from, to])?;
        Ok(format!("{stranded} stranded"))
    }

    fn arrive_early(&mut self, from: &Site, to: &Site) -> Result<String> {
        in_parallel(&self.apps, App::stop)?;
        self.start_on(to)?;
        self.catch_up(&[to])?;
        self.twinlog.worker.thaw()?;
        self.catch_up(&[from, to])?;
        patiently(|| {
            let status = self.twinlog.status()?;
            let finding = |app: &App| {
                let group = status.group(&app.spec.group)?;
                // With no members to go by, a group that has committed on both sides is a conflict.
                let conflict = (app.spec.mode == Mode::Assigned && group["state"] == "conflict").then_some("conflict");
                let early = (group["arrival"] == "early").then_some("early");
                early.or(conflict).with_context(|| format!("status misses an early arrival: {group}"))
            };
            Ok(self.apps.iter().map(finding).collect::<Result<Vec<_>>>()?.join(", "))
        })
    }

    fn start_on(&mut self, site: &Site) -> Result<()> {
        self.address.flip_to(site);
        self.apps.iter_mut().try_for_each(|app| app.start(&self.host, &self.address))
    }

    /// Waits until the consumers have passed all that `sites` have written so far, and so any replay of it.
    fn catch_up(&self, sites: &[&Site]) -> Result<()> {
        await_marks(&self.apps, &self.traffic.write(sites, 1)?)
    }

    fn replayed(&self) -> Vec<usize> {
        self.each(|app| app.tally().replayed)
    }

    fn each(&self, figure: impl Fn(&App) -> usize) -> Vec<usize> {
        self.apps.iter().map(figure).collect()
    }
}
