//! `twinlog run`: a pipeline, until a signal stops it.

use std::process;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing::{info, warn};
use twinlog_engine::pipeline::{Pipeline, Shared};

use crate::block_on;
use crate::output::{Verdict, start_logging};

pub fn run(mut pipeline: Pipeline, from: Option<&str>) -> Result<Verdict> {
    if let Some(cluster) = from {
        pipeline.run_only_from(cluster)?;
    }
    start_logging(LevelFilter::INFO);
    block_on(async {
        let stop = stop_on_signal()?;
        info!("starting pipeline {} with config {}", pipeline.name(), pipeline.config_hash());
        Ok(match twinlog_engine::run::run(&pipeline, Shared::default(), stop).await {
            Ok(()) => {
                info!("stopped");
                Verdict::Good
            }
            Err(error) => Verdict::FoundProblem.because(&error),
        })
    })
}

/// The first signal cancels the token, and the second ends the process.
fn stop_on_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stopping.is_cancelled() {
                warn!("exiting at once; the next start goes on from the last checkpoint");
                process::exit(Verdict::FoundProblem as i32);
            }
            info!("draining; a second signal exits at once");
            stopping.cancel();
        }
    });
    Ok(stop)
}
