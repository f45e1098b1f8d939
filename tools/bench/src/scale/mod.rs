//! Thousands of topics and groups, of which few are busy: what does a replicator cost, and how soon is it back?

mod report;
mod scene;

use std::time::Duration;

use anyhow::{Context, Result};

use self::scene::Scene;
use crate::Args;
use crate::apps::{self, App};
use crate::clusters::Clusters;
use crate::replicator::Replicator;

pub const NAME: &str = "scale";

/// How many topics, and how many groups.
const SIZE: f64 = 2_000.0;
const PARTITIONS_PER_TOPIC: i32 = 5;
/// From when every group has been placed until the first window opens.
const WARM_UP: Duration = Duration::from_secs(10);
const WINDOW: Duration = Duration::from_secs(10);

struct Outcome {
    replicator: Replicator,
    /// For each restart, the time until every partition's new record was copied.
    restarts: Vec<Duration>,
    windows: Vec<Usage>,
    peak_mib: f64,
}

/// Shares of one core.
struct Usage {
    replicator: f64,
    brokers: f64,
}

/// Prints the results as Markdown.
pub fn run(args: &Args) -> Result<()> {
    let apps = apps::numbered((SIZE * args.scale).ceil() as usize, PARTITIONS_PER_TOPIC);
    let measure = |&replicator| measure(replicator, &apps, args).with_context(|| format!("cannot time {replicator}"));
    let outcomes = args.replicators().iter().map(measure).collect::<Result<Vec<_>>>()?;
    print!("\n{}", report::markdown(apps.len(), &outcomes)?);
    Ok(())
}

/// Each replicator has new clusters, which is quicker than deleting so many topics.
fn measure(replicator: Replicator, apps: &[App], args: &Args) -> Result<Outcome> {
    eprintln!("{NAME}: {} topics and groups under {replicator}", apps.len());
    let clusters = Clusters::start(&args.data_dir)?;
    let mut scene = Scene::prepare(replicator, apps, &clusters)?;
    let mut process = scene.start_first()?;
    eprintln!("  steady in {WARM_UP:?}, as process {}", process.id());
    scene.keep_busy(&mut process, WARM_UP)?;

    let mut outcome = Outcome { replicator, restarts: Vec::new(), windows: Vec::new(), peak_mib: 0.0 };
    for _ in 0..args.rounds.get() {
        let usage = scene.keep_busy(&mut process, WINDOW)?;
        eprintln!("  {:.1}% of a core; the brokers {:.1}%", usage.replicator * 100.0, usage.brokers * 100.0);
        outcome.windows.push(usage);
    }
    scene.ensure_synced()?;
    for _ in 0..args.rounds.get() {
        outcome.peak_mib = outcome.peak_mib.max(scene.end(process)?);
        let restart;
        (process, restart) = scene.restart()?;
        eprintln!("  restart: {restart:.1?}; peak before it: {:.0} MiB", outcome.peak_mib);
        outcome.restarts.push(restart);
    }
    outcome.peak_mib = outcome.peak_mib.max(scene.end(process)?);
    apps::logs::ensure_equal(clusters.addresses().into(), apps)?;
    Ok(outcome)
}
