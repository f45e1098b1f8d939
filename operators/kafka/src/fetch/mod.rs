//! Reads record batches. Each broker has one loop, whose requests serve all the reads that wait for it.

mod pace;
mod reads;
mod rounds;
mod session;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use reads::{Position, Waiter};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use twinlog_engine::run::Budget;

use crate::cluster::Cluster;
use crate::view::View;
use crate::wire::{Address, Link};
use crate::{Error, Fetched, Isolation, Read, Reader, Result};

pub struct Fetcher {
    cluster: Arc<Cluster>,
    terms: Terms,
    loops: Mutex<HashMap<Address, mpsc::UnboundedSender<Waiter>>>,
}

/// What all of a reader's loops have in common.
#[derive(Clone)]
struct Terms {
    isolation: Isolation,
    budget: Option<Budget>,
    closed: CancellationToken,
}

impl Fetcher {
    pub fn new(cluster: Arc<Cluster>, isolation: Isolation, budget: Option<Budget>) -> Self {
        Self { cluster, terms: Terms { isolation, budget, closed: CancellationToken::new() }, loops: Mutex::default() }
    }

    /// Yields `None` if the read was interrupted after it had been going well.
    async fn attempt(&self, view: Arc<View>, read: &Read) -> Result<Option<Fetched>> {
        let leader = view.leader(&read.partition)?;
        let (offset, last_epoch, max_bytes) = (read.offset, read.last_epoch, read.max_bytes.max(1));
        let position = Position { offset, last_epoch, max_bytes, leader_epoch: leader.epoch };
        let (reply, answer) = oneshot::channel();
        self.hand_over(&leader.broker.address, Waiter::new(read.partition.clone(), position, read.wait, reply));
        // A read may wait for days, and must not keep the metadata of its time alive.
        drop(view);
        answer.await.map_err(|_| self.cluster.name().closed())?.map_err(Error::doubting_unknown_topic)
    }

    fn hand_over(&self, broker: &Address, waiter: Waiter) {
        let mut loops = self.loops.lock();
        let waiters = loops.entry(broker.clone()).or_insert_with(|| {
            let (waiters, arrivals) = mpsc::unbounded_channel();
            tokio::spawn(rounds::serve(Link::new(&self.cluster.dialer, broker), self.terms.clone(), arrivals));
            waiters
        });
        // If the loop has ended, the dropped reply says so.
        let _ = waiters.send(waiter);
    }
}

#[async_trait]
impl Reader for Fetcher {
    async fn fetch(&self, read: Read) -> Result<Fetched> {
        // Each interruption gets patience of its own, however long the read has waited.
        loop {
            if let Some(fetched) = self.cluster.retrying(None, |view| self.attempt(view, &read)).await? {
                return Ok(fetched);
            }
        }
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        self.terms.closed.cancel();
    }
}
