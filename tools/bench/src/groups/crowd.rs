//! One worker mirrors many topics both ways, and syncs a busy group on each. How fast are the sync and the commands?

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use twinlog_rig::Scratch;

use super::broker::{App, Broker, now_ms};
use super::commits;
use super::history::{A, B, History};
use super::load::Load;
use crate::client::{Client, wait_for};
use crate::clusters::Clusters;
use crate::measure::{cpu_time, peak_kib};
use crate::replicator::twinlog;
use crate::worker::Worker;

/// How many topics, and how many groups.
pub const SIZE: i64 = 1_000;
/// The commits of this long are timed.
pub const WINDOW: Duration = Duration::from_secs(30);
/// From when every group has been placed once until the window opens.
const WARM_UP: Duration = Duration::from_secs(10);

const SITES: [&str; 2] = ["a", "b"];

pub struct Outcome {
    pub size: usize,
    /// For each commit, the milliseconds until its translation was on the standby, from least to most.
    pub delays: Vec<i64>,
    pub statuses: Vec<Duration>,
    pub switches: Vec<Duration>,
    /// The worker's share of one core during the window.
    pub cores: f64,
    pub peak_mib: f64,
}

/// Where the groups were on each site after they had been switched to one of them.
struct Move {
    to: usize,
    offsets: [Vec<i64>; 2],
}

pub fn measure(size: usize, rounds: usize, clusters: &Clusters) -> Result<Outcome> {
    let addresses: [&str; 2] = clusters.addresses().into();
    let apps: Vec<_> = (0..size).map(|n| App { group: format!("app-{n}"), topic: format!("events-{n}") }).collect();
    for address in addresses {
        let client = Client::new(address, 1)?;
        client.reset()?;
        client.create(apps.iter().map(|app| app.topic.as_str()))?;
    }
    let pipeline = pipeline(addresses);
    let mut worker = Worker::start(&pipeline)?;
    let mut brokers = [Broker::open(addresses[A])?, Broker::open(addresses[B])?];
    let links_flow =
        |status: Value| status["links"].as_array().is_some_and(|links| links.iter().all(|it| it["flowing"] == size));
    wait_for("every partition to flow", || {
        worker.ensure_running()?;
        sleep(Duration::from_secs(1));
        Ok(command("status", &[], &pipeline).is_ok_and(|(_, status)| links_flow(status)).then_some(()))
    })?;
    let load = Load::start(addresses, &apps)?;
    wait_for("the groups to be placed", || brokers[B].offsets(&apps))?;
    sleep(WARM_UP);

    let (opened, cpu_before) = (now_ms()?, cpu_time(worker.id())?);
    sleep(WINDOW);
    let (closed, cpu) = (now_ms()?, cpu_time(worker.id())? - cpu_before);
    let statuses = (0..rounds).map(|_| time_status(&pipeline, size)).collect::<Result<_>>()?;

    load.stop_commits();
    let (mut switches, mut moves) = (Vec::new(), Vec::new());
    for to in [B, A].into_iter().cycle().take(rounds) {
        let mut offsets = |site: usize| brokers[site].offsets(&apps)?.context("a group has lost its offset");
        // Once they have moved, the sync back changes what they left.
        let mut both = [offsets(A)?, offsets(B)?];
        switches.push(time_switch(&pipeline, size, to)?);
        both[to] = offsets(to)?;
        moves.push(Move { to, offsets: both });
    }
    let peak_mib = peak_kib(worker.id())? / 1024.0;
    let histories = load.stop()?;
    worker.stop()?;

    moves.iter().try_for_each(|it| it.ensure_nothing_skipped(&histories))?;
    let [made, placed] = [commits::read(addresses[A])?, commits::read(addresses[B])?];
    let mut delays = Vec::new();
    for (App { group, .. }, history) in apps.iter().zip(&histories) {
        let timed = commits::delays(&made[group], &placed[group], opened..closed, |it| history.translate(it, B));
        delays.extend(timed.with_context(|| format!("group {group} was not synced rightly"))?);
    }
    delays.sort_unstable();
    let cores = cpu.as_millis() as f64 / (closed - opened) as f64;
    Ok(Outcome { size, delays, statuses, switches, cores, peak_mib })
}

impl Move {
    fn ensure_nothing_skipped(&self, histories: &[History]) -> Result<()> {
        for (app, history) in histories.iter().enumerate() {
            let (left, placed) = (self.offsets[1 - self.to][app], self.offsets[self.to][app]);
            ensure!(placed <= history.translate(left, self.to), "after `switch`, group {app} would skip records");
        }
        Ok(())
    }
}

fn pipeline([a, b]: [&str; 2]) -> String {
    format!(
        "name: crowd\n\
         clusters: {{ a: {{ bootstrap: '{a}' }}, b: {{ bootstrap: '{b}' }} }}\n\
         replicate: {{ between: [a, b], topics: ['events-.*'], groups: ['app-.*'], start: earliest }}\n"
    )
}

fn time_status(pipeline: &str, size: usize) -> Result<Duration> {
    let (time, status) = command("status", &[], pipeline)?;
    let ready = count_groups(&status, |group| group["state"] == "ready");
    ensure!(ready == size, "`status` shows {ready} groups of {size} as ready");
    Ok(time)
}

fn time_switch(pipeline: &str, size: usize, to: usize) -> Result<Duration> {
    let (time, report) = command("switch", &["--groups", "app-.*", "--to", SITES[to]], pipeline)?;
    let moved = count_groups(&report, |group| group["was_there"] == false);
    ensure!(moved == size, "`switch` moved {moved} groups of {size}");
    Ok(time)
}

fn count_groups(report: &Value, test: impl Fn(&Value) -> bool) -> usize {
    report["groups"].as_array().into_iter().flatten().filter(|group| test(group)).count()
}

/// Runs a command that must succeed. Returns the time from its start to its exit, and its report.
fn command(name: &str, arguments: &[&str], pipeline: &str) -> Result<(Duration, Value)> {
    let dir = Scratch::new_in(env::temp_dir())?;
    let mut command = twinlog(name, pipeline, dir.path())?;
    let start = Instant::now();
    let output = command.args(arguments).arg("--json").output()?;
    let time = start.elapsed();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "`{name}` ended with {}:\n{stdout}{stderr}", output.status);
    Ok((time, serde_json::from_str(&stdout)?))
}
