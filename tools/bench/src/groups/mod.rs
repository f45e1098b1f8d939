//! Group sync: how many records a moved group reads again, beside MirrorMaker 2; and twinlog's speed with many groups.

mod commits;
mod crowd;
mod replay;
mod report;

use anyhow::{Context, Result};

use crate::Args;
use crate::clusters::Clusters;
use crate::replicator::Replicator;

pub const NAME: &str = "groups";

/// Prints each table as Markdown once it is whole.
pub fn run(args: &Args) -> Result<()> {
    let clusters = Clusters::start(&args.data_dir)?;
    let scaled = |count: i64| (count as f64 * args.scale).ceil() as i64;

    let (records, lags) = (scaled(replay::RECORDS), replay::LAGS.map(scaled));
    let contenders = replay::CONTENDERS.into_iter().filter(|(replicator, _)| args.replicators().contains(replicator));
    let columns = contenders.map(|(replicator, spacing)| {
        let label = if spacing.is_empty() { replicator.to_string() } else { format!("{replicator}, `{spacing}`") };
        eprintln!("{NAME}: replay under {label}");
        let replays = replay::measure(replicator, spacing, records, &lags, &clusters);
        replays.with_context(|| format!("cannot measure the replay under {label}")).map(|replays| (label, replays))
    });
    print!("\n{}", report::replays(records, &lags, &columns.collect::<Result<Vec<_>>>()?)?);

    if args.replicators().contains(&Replicator::Twinlog) {
        let size = scaled(crowd::SIZE) as usize;
        eprintln!("{NAME}: {size} topics and groups");
        let outcome = crowd::measure(size, args.rounds.get(), &clusters).context("cannot time the sync of groups")?;
        print!("\n{}", report::crowd(&outcome)?);
    }
    Ok(())
}
