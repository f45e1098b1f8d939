//! The threads that run transforms and sinks. A lane stays on one of them, which keeps its batches in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use super::stages::Stages;
use crate::Result;
use crate::batch::Batch;

type Job = (Arc<Mutex<Stages>>, Batch);

/// The threads end when this is dropped and their lanes are gone.
pub(super) struct Workers {
    inboxes: Vec<Sender<Job>>,
    placed: AtomicUsize,
}

/// One lane's stages, and the thread that runs them. They are dropped after the last batch that was sent.
pub(super) struct Seat {
    stages: Arc<Mutex<Stages>>,
    inbox: Option<Sender<Job>>,
}

impl Workers {
    /// With no threads, stages run on the caller's, which lets a simulation decide the order of everything.
    pub(super) fn start(threads: usize) -> Result<Self> {
        let start = |number| {
            // The byte budget bounds this queue.
            let (inbox, jobs) = crossbeam_channel::unbounded::<Job>();
            let runtime = tokio::runtime::Handle::current();
            thread::Builder::new().name(format!("worker-{number}")).spawn(move || {
                let _sinks_may_spawn = runtime.enter();
                jobs.iter().for_each(|(stages, batch)| stages.lock().run(batch));
            })?;
            Ok(inbox)
        };
        Ok(Self { inboxes: (0..threads).map(start).collect::<Result<_>>()?, placed: 0.into() })
    }

    pub(super) fn seat(&self, stages: Stages) -> Seat {
        let turn = self.placed.fetch_add(1, Relaxed).checked_rem(self.inboxes.len());
        Seat { stages: Arc::new(Mutex::new(stages)), inbox: turn.map(|turn| self.inboxes[turn].clone()) }
    }
}

impl Seat {
    pub(super) fn send(&self, batch: Batch) {
        match &self.inbox {
            Some(inbox) => inbox.send((self.stages.clone(), batch)).expect("a worker outlives its lanes"),
            None => self.stages.lock().run(batch),
        }
    }
}
