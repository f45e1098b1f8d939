//! Consumers are left running while their cluster dies and their bootstrap address flips to the other one.

mod outcome;
mod variant;

use std::thread;
use std::time::Duration;

use anyhow::Result;
use twinlog_rig::in_parallel;

use self::outcome::Outcome;
use self::variant::{NEAR, SHIFTS, Settings, Variant, first_offsets, topic};
use crate::Stage;
use crate::address::Address;
use crate::apps::{App, Client, Host, await_marks};
use crate::site::Site;
use crate::traffic::Traffic;
use crate::twinlog::Twinlog;

const INTERVAL: Duration = Duration::from_millis(500);
/// Enough records for a position that is off by [`NEAR`] to lie inside the log.
const BURST: usize = NEAR as usize + 100;
/// Long enough for the consumers to commit, and for twinlog to see it. It also stands in for a name's TTL.
const SETTLING: Duration = Duration::from_secs(2);

struct Flip<'a> {
    stage: &'a Stage,
    from: &'a Site,
    to: &'a Site,
    /// As when a load balancer's health check is quicker than the operator.
    is_before_failover: bool,
    twinlog: Twinlog<'a>,
    traffic: Traffic<'a>,
    address: Address,
    variants: Vec<Variant>,
}

pub fn run(stage: &Stage, round: usize) -> Result<()> {
    let (name, [from, to]) = (&format!("flip{}", round + 1), stage.direction(round));
    let variants = Variant::all();
    let mut apps: Vec<_> = variants.iter().map(|variant| App::new(variant.spec(name))).collect();
    stage.journal.announce(format_args!("Starting {} consumers on {}", apps.len(), from.name));
    in_parallel(SHIFTS, |shift| {
        let [old, new] = first_offsets(shift);
        from.create(&topic(name, shift), 1, old)?;
        to.create(&topic(name, shift), 1, new)
    })?;
    // A consumer with no reset policy cannot start without an offset.
    in_parallel(variants.iter().zip(&apps), |(variant, app)| {
        from.commit(&app.spec.group, &app.spec.topic, first_offsets(variant.shift)[0])
    })?;

    let flip = Flip {
        stage,
        from,
        to,
        is_before_failover: round % 2 == 1,
        twinlog: Twinlog::start(name, stage)?,
        traffic: Traffic::new(&stage.sites, SHIFTS.map(|shift| topic(name, shift)).into(), 1),
        address: Address::leading_to(from)?,
        variants,
    };
    let outcomes = flip.traffic.during(INTERVAL, || {
        let hosts = flip.start(&mut apps)?;
        flip.with_both_sites_up(&apps)?;
        let mut outcomes = flip.with_the_site_lost(&apps)?;
        drop(hosts);
        flip.restart_the_safe_ones(&mut apps, &mut outcomes)?;
        Ok(outcomes)
    })?;

    println!("\nThe address flipped {} `failover`.", if flip.is_before_failover { "before" } else { "after" });
    outcome::print_table(&outcomes);
    for (app, outcome) in apps.iter().zip(&outcomes) {
        if let Err(fault) = outcome.judge(flip.is_before_failover) {
            stage.journal.problem(format!("{}: {fault}: {outcome}", app.spec.group));
        }
    }
    flip.twinlog.worker.stop().map(drop)
}

impl Flip<'_> {
    /// While its own cluster answers, no consumer follows the address.
    fn with_both_sites_up(&self, apps: &[App]) -> Result<()> {
        await_marks(apps, &self.traffic.write(&[self.from], BURST)?)?;
        self.address.flip_to(self.to);
        await_marks(apps, &self.traffic.write(&[self.from, self.to], 1)?)?;
        thread::sleep(SETTLING);
        self.twinlog.await_ready(apps, self.from)?;
        self.address.flip_to(self.from);
        Ok(())
    }

    fn with_the_site_lost(&self, apps: &[App]) -> Result<Vec<Outcome>> {
        self.stage.journal.announce(format_args!("Killing {}", self.from.name));
        self.from.kill()?;
        self.traffic.write(&[self.to], BURST)?;
        if !self.is_before_failover {
            self.twinlog.failover(self.from, self.to, false)?;
            thread::sleep(SETTLING);
        }
        self.address.flip_to(self.to);
        let marks = self.traffic.write(&[self.to], 1)?;
        let all = || self.variants.iter().zip(apps);
        let mut followers = all().filter(|(variant, _)| variant.settings != Settings::Runbook);
        followers.try_for_each(|(_, app)| app.await_marks_or_failure(&marks))?;
        thread::sleep(SETTLING);
        if self.is_before_failover {
            self.twinlog.failover(self.from, self.to, true)?;
        }
        let status = self.twinlog.status()?;
        all().map(|(variant, app)| Outcome::of(*variant, app, &marks, &status)).collect()
    }

    /// Counts their skips again: a member may read ahead until it has rejoined, and stranded records arrive only now.
    fn restart_the_safe_ones(&self, apps: &mut [App], outcomes: &mut [Outcome]) -> Result<()> {
        self.stage.journal.announce(format_args!("Restarting consumers, and {}", self.from.name));
        let mut safe: Vec<_> = apps.iter_mut().zip(outcomes).filter(|(_, outcome)| outcome.variant.is_safe()).collect();
        let _hosts = self.start(safe.iter_mut().map(|(app, _)| &mut **app))?;
        self.from.restart()?;
        self.twinlog.rejoin(self.from)?;
        let marks = self.traffic.write(&[self.from, self.to], 1)?;
        safe.into_iter().try_for_each(|(app, outcome)| {
            await_marks([&*app], &marks)?;
            outcome.skipped = app.tally().skipped();
            Ok(())
        })
    }

    fn start<'a>(&self, apps: impl IntoIterator<Item = &'a mut App>) -> Result<[Host; 2]> {
        let launcher = &self.stage.launcher;
        let (java, librdkafka) = (launcher.launch(Client::Java)?, launcher.launch(Client::Librdkafka)?);
        for app in apps {
            app.start(if app.spec.client == Client::Java { &java } else { &librdkafka }, &self.address)?;
        }
        Ok([java, librdkafka])
    }
}
