//! Records at a steady pace: how much later does a consumer get them through a replicator than within one cluster?

mod delay;
mod report;

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use twinlog_rig::{Process, Scratch};

use self::delay::Delay;
use crate::Args;
use crate::apps::{self, App, logs};
use crate::clusters::Clusters;
use crate::measure::peak_kib;
use crate::replicator::{Job, Replicator, twinlog};

pub const NAME: &str = "steady";

/// Records a second. The first is also that of the warm-up, which it makes the most of.
const RATES: [i64; 2] = [50_000, 1_000];
const PARTITIONS: usize = 12;
const WINDOW: Duration = Duration::from_secs(5);
/// Long enough for the JVM to have compiled its path.
const WARM_UP: Duration = Duration::from_secs(30);
/// The brokers are warm by then, and twinlog needs only to have started.
const SHORT_WARM_UP: Duration = Duration::from_secs(3);

/// A way from a producer to a consumer. Each has topics of its own, so the replicators stay running, and warm.
struct Route {
    /// None within one cluster.
    replicator: Option<(Replicator, Process)>,
    apps: Vec<App>,
    _dir: Scratch,
}

/// One replicator's figures.
struct Outcome {
    replicator: Replicator,
    delays: Delays,
    peak_mib: f64,
}

/// For each rate and each round.
type Delays = [Vec<Delay>; RATES.len()];

/// Prints the results as Markdown.
pub fn run(args: &Args) -> Result<()> {
    let clusters = Clusters::start(&args.data_dir)?;
    let addresses = clusters.addresses().into();
    let replicators = args.replicators().iter().rev().copied().map(Some).chain([None]);
    let mut routes = replicators.map(|it| Route::open(it, addresses)).collect::<Result<Vec<_>>>()?;
    eprintln!("{NAME}: warming up");
    for (place, route) in routes.iter_mut().enumerate() {
        route.time(addresses, RATES[0], if place == 0 { WARM_UP.mul_f64(args.scale) } else { SHORT_WARM_UP })?;
    }

    let mut delays = vec![Delays::default(); routes.len()];
    for round in 1..=args.rounds.get() {
        for (column, rate) in RATES.into_iter().enumerate() {
            for (route, delays) in routes.iter_mut().zip(&mut delays) {
                let delay = route.time(addresses, rate, WINDOW)?;
                eprintln!("  round {round}, {rate} a second, {}: {delay}", route.name());
                delays[column].push(delay);
            }
        }
    }

    let direct = delays.pop().expect("the last route has no replicator");
    let mut outcomes = Vec::new();
    for (route, delays) in routes.into_iter().zip(delays).rev() {
        let (replicator, process) = route.replicator.expect("the other routes have one");
        outcomes.push(Outcome { replicator, delays, peak_mib: peak_kib(process.id())? / 1024.0 });
        logs::ensure_equal(addresses, &route.apps).with_context(|| format!("{replicator} made a wrong copy"))?;
    }
    print!("\n{}", report::markdown(&direct, &outcomes)?);
    Ok(())
}

impl Route {
    fn open(replicator: Option<Replicator>, addresses @ [source, target]: [&str; 2]) -> Result<Self> {
        let dir = Scratch::new_in(env::temp_dir())?;
        let (prefix, command) = match replicator {
            None => ("direct", None),
            Some(Replicator::Twinlog) => {
                ("events", Some(twinlog("run", &apps::pipeline(addresses, apps::ONE_WAY), dir.path())?))
            }
            Some(peer) => {
                let tuning = "B.producer.linger.ms = 0\nA->B.topics = peer-.*\n";
                let job = Job { name: NAME, source, target, codec: "none", ca: None, tuning };
                ("peer", Some(peer.command(&job, dir.path())?))
            }
        };
        let app = |n| App { group: String::new(), topic: format!("{prefix}-{n}"), partitions: 1 };
        let apps: Vec<_> = (0..PARTITIONS).map(app).collect();
        apps::create(addresses, &apps)?;
        let process = command.map(|command| Process::spawn(&command, &dir.path().join("output"))).transpose()?;
        Ok(Self { replicator: replicator.zip(process), apps, _dir: dir })
    }

    fn time(&mut self, [source, target]: [&str; 2], rate: i64, window: Duration) -> Result<Delay> {
        let end = if self.replicator.is_some() { target } else { source };
        let delay = delay::measure([source, end], &self.apps, rate, window);
        self.replicator.iter_mut().try_for_each(|(_, process)| process.ensure_running())?;
        delay.with_context(|| format!("cannot time {}", self.name()))
    }

    fn name(&self) -> String {
        self.replicator.as_ref().map_or("within one cluster".into(), |(replicator, _)| replicator.to_string())
    }
}
