//! Runs a pipeline: a lane for each partition that this worker owns.
//!
//! A lane's batches pass through its transforms and sinks on one worker thread, which computes and never waits.
//! Whatever waits (reading, writing, committing) runs on tokio.

mod budget;
mod done;
mod feed;
mod flow;
mod hold;
mod lane;
mod lanes;
mod ledger;
mod retry;
mod share;
mod stages;
mod tasks;
mod trouble;
mod workers;

use std::sync::Arc;

use futures::future::join_all;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::budget::{Budget, Charge};
pub use self::done::{Delivery, Done};
pub use self::feed::Feed;
use self::flow::Flow;
pub use self::lanes::Lanes;
use self::retry::keep_running;
pub use self::share::{Lease, Share};
pub use self::tasks::Tasks;
pub use self::trouble::Trouble;
use self::workers::Workers;
use crate::Result;
use crate::pipeline::built::Built;
use crate::pipeline::{Pipeline, Shared};

/// Runs until `stop` is cancelled, then drains and checkpoints every lane.
///
/// # Errors
/// If a node cannot be built, or if some lane's last checkpoint could not be saved.
pub async fn run(pipeline: &Pipeline, shared: Shared, stop: CancellationToken) -> Result<()> {
    let workers = Arc::new(Workers::start(pipeline.workers().threads)?);
    let flows = pipeline.flows();
    // Each source has its own share, so that a target which is down cannot take the memory of the other links.
    let memory = pipeline.workers().memory / flows.len().max(1);
    let flows: Vec<_> = flows
        .iter()
        .map(|nodes| Flow::build(pipeline, nodes, &shared, Budget::new(memory), workers.clone()))
        .collect::<Result<_>>()?;

    let mut services = JoinSet::new();
    for node in pipeline.services() {
        let Built::Service(service) = pipeline.build(node, None, &shared)? else {
            unreachable!("the planner lists only services here")
        };
        let name = pipeline.graph()[node].name.clone();
        services.spawn(async move { keep_running(&name, || service.serve()).await });
    }

    join_all(flows.into_iter().map(|flow| lanes::run(Arc::new(flow), &stop))).await.into_iter().collect()
}
