//! Work on tokio that belongs to one lane.

use std::sync::Weak;

use futures::channel::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::ledger::Event;
use super::retry::catch_panic;
use crate::Result;

/// Starts tasks that end with their lane.
#[derive(Clone)]
pub struct Tasks {
    pub(super) events: Weak<UnboundedSender<Event>>,
    pub(super) ended: CancellationToken,
}

impl Tasks {
    /// The task's error or panic fails the lane. A drain drops the lane's sinks, and then waits for the task.
    pub fn spawn(&self, task: impl Future<Output = Result<()>> + Send + 'static) {
        let Some(events) = self.events.upgrade() else { return };
        // Boxed, or the block below would have room for it twice.
        let (task, ended) = (Box::pin(task), self.ended.clone());
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = ended.cancelled() => {}
                result = catch_panic(task) => {
                    if let Err(error) = result {
                        events.unbounded_send(Event::Failed(error)).ok();
                    }
                }
            }
        });
    }
}
