//! `twinlog demo`: the sample pipeline between two embedded clusters, judged by ordinary clients.

mod front;
mod site;
mod tally;

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use twinlog_engine::pipeline::{Pipeline, Registry, Shared};

use self::site::{Site, TOPIC};
use self::tally::Tally;
use crate::output::{Verdict, print, print_error, print_json, start_logging};

const PIPELINE: &str = include_str!("../../../pipelines/active-active.yaml");
const GROUP: &str = "billing";
/// The records that a site writes to each partition in one round.
const ROUND: usize = 250;
const ROUNDS: usize = 10;
/// After this the demo waits no longer, and the counts show what did not arrive.
const PATIENCE: Duration = Duration::from_secs(15);

pub fn demo(registry: &Registry, json: bool) -> Result<Verdict> {
    start_logging(LevelFilter::WARN);
    let deadline = Instant::now() + PATIENCE;
    let runtime = Runtime::new()?;
    let (_cluster1, dc1) = Site::start("dc1", &runtime)?;
    let (_cluster2, dc2) = Site::start("dc2", &runtime)?;
    let sites = [dc1, dc2];
    let address =
        |variable: &str| sites.iter().find(|site| site.name.eq_ignore_ascii_case(variable)).map(Site::address);
    let pipeline = Pipeline::parse("active-active.yaml", PIPELINE, registry, address)?;

    print_error("Running pipelines/active-active.yaml between two embedded clusters, dc1 and dc2.");
    let stop = CancellationToken::new();
    let (applications, stop_afterwards) = (sites.clone(), stop.clone().drop_guard());
    let story = runtime.block_on(async {
        let story = spawn_blocking(move || {
            let _stop = stop_afterwards;
            play(&applications, deadline)
        });
        twinlog_engine::run::run(&pipeline, Shared::default(), stop).await?;
        story.await?
    })?;

    // The pipeline has drained, so any echo or repeat would be in the logs by now.
    let mut tally = Tally::of_group(GROUP, &story.written, &story.read_before, &story.read_after);
    for site in &sites {
        tally.add_site(site.name, &story.written, &site.read_all()?);
    }
    if json { print_json(&tally) } else { print(&tally) }?;
    Ok(if tally.ok { Verdict::Good } else { Verdict::FoundProblem })
}

/// The records that the applications wrote, and that the group read before and after its move.
struct Story {
    written: Vec<String>,
    read_before: Vec<String>,
    read_after: Vec<String>,
}

fn play([dc1, dc2]: &[Site; 2], deadline: Instant) -> Result<Story> {
    // Each direction shows its checkpoints in a consumer group on the cluster that it reads.
    let await_checkpoints = |offset| {
        [(dc1, dc2), (dc2, dc1)].into_iter().try_for_each(|(from, to)| {
            let progress = format!("twinlog.active-active.{}_to_{}_read.progress", from.name, to.name);
            from.await_offsets(&progress, offset, deadline)
        })
    };
    // A topic with records on both sides would be held until `start` is set, so both directions must begin first.
    await_checkpoints(0)?;

    print_error(format_args!("Applications write to `{TOPIC}` on both sides at once."));
    let mut written = Vec::new();
    for round in 0..ROUNDS {
        for site in [dc1, dc2] {
            written.extend(site.write(round * ROUND..(round + 1) * ROUND)?);
        }
        for site in [dc1, dc2] {
            site.await_records(written.len(), deadline)?;
        }
    }
    await_checkpoints(2 * ROUNDS * ROUND)?;

    // It stops within a round, where the two logs can hold the same records in different orders.
    let read_before = dc1.read_part(GROUP, ROUNDS * ROUND + ROUND / 5)?;
    print_error(format_args!("Group `{GROUP}` reads {} records on dc1, commits, and stops.", read_before.len()));
    dc2.await_offsets(GROUP, 1, deadline)?;
    let read_after = dc2.read_on(GROUP)?;
    print_error(format_args!("It moves to dc2, and reads {} records there.", read_after.len()));
    Ok(Story { written, read_before, read_after })
}
