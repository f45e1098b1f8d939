//! Keeps one lane going for each partition that a source offers and that lies in one of this worker's slots.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::future::join_all;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::budget::Budget;
use super::flow::Flow;
use super::hold::Hold;
use super::lane::Lane;
use super::retry::{catch_panic, keep_running};
use super::share::{Lease, Share};
use crate::Result;
use crate::operator::{Partition, SLOTS, SlotChange, Store, Superseded, slot_of};

/// How long the source and the store each get to say goodbye at shutdown.
const CLOSE_TIME: Duration = Duration::from_secs(3);

/// A source's view of the engine.
pub struct Lanes {
    flow: Arc<Flow>,
    offered: watch::Sender<Option<Offer>>,
    portion: watch::Sender<f64>,
}

struct Offer {
    system: String,
    partitions: Vec<Partition>,
}

impl Lanes {
    /// Names all the partitions that `system` now has for this source. Lanes open and drain to match.
    pub fn offer(&self, system: &str, partitions: Vec<Partition>) {
        self.offered.send_replace(Some(Offer { system: system.to_owned(), partitions }));
    }

    /// Where this source's checkpoints are kept.
    pub fn store(&self) -> &dyn Store {
        &*self.flow.store
    }

    /// The bytes that this source's lanes may hold together.
    pub fn budget(&self) -> &Budget {
        &self.flow.budget
    }

    /// The fraction of the offered partitions that this worker owns.
    pub fn portion(&self) -> watch::Receiver<f64> {
        self.portion.subscribe()
    }
}

/// Dropping it abandons the partition at once.
struct Running {
    stop: CancellationToken,
    /// Yields whether all that was finished is in a checkpoint.
    task: AbortOnDropHandle<bool>,
}

struct Supervisor {
    flow: Arc<Flow>,
    offered: watch::Receiver<Option<Offer>>,
    slots: [bool; SLOTS],
    is_stopping: bool,
    lease: watch::Sender<Instant>,
    owned: watch::Sender<Arc<[Partition]>>,
    portion: watch::Sender<f64>,
    running: BTreeMap<Partition, Running>,
    draining: JoinSet<usize>,
    announcing: Option<AbortOnDropHandle<()>>,
}

pub(super) async fn run(flow: Arc<Flow>, stop: &CancellationToken) -> Result<()> {
    let lanes = Lanes { flow: flow.clone(), offered: watch::Sender::new(None), portion: watch::Sender::new(0.0) };
    let mut supervisor = Supervisor {
        flow: flow.clone(),
        offered: lanes.offered.subscribe(),
        slots: [false; SLOTS],
        is_stopping: false,
        lease: watch::Sender::new(Instant::now()),
        owned: watch::Sender::new([].into()),
        portion: lanes.portion.clone(),
        running: BTreeMap::new(),
        draining: JoinSet::new(),
        announcing: None,
    };

    let mut background = JoinSet::new();
    background.spawn(async move { keep_running(&lanes.flow.name, || lanes.flow.source.discover(&lanes)).await });
    for node in &flow.nodes {
        let (name, operator) = (node.name.clone(), node.operator.clone());
        let share = Share { partitions: supervisor.owned.subscribe(), lease: Lease(supervisor.lease.subscribe()) };
        background.spawn(async move { keep_running(&name, || operator.serve(&share)).await });
    }
    let (sender, mut changes) = mpsc::unbounded_channel();
    let (name, store) = (flow.name.clone(), flow.store.clone());
    let sharing = AbortOnDropHandle::new(tokio::spawn(async move {
        let share = || async {
            let result = if sender.is_closed() { Ok(()) } else { store.share(sender.clone()).await };
            sender.send(SlotChange::Lost).ok();
            result
        };
        keep_running(&name, share).await;
    }));

    let unsaved = supervisor.run(&mut changes, stop).await;
    drop((background, changes));
    let _ = tokio::join!(timeout(CLOSE_TIME, flow.source.close()), timeout(CLOSE_TIME, sharing));
    ensure!(
        unsaved == 0,
        "{}: the last checkpoint of {unsaved} partitions was not saved; the next start goes on from the one before",
        flow.name
    );
    Ok(())
}

impl Supervisor {
    /// Returns how many lanes could not save their last checkpoint after `stop`.
    async fn run(&mut self, changes: &mut mpsc::UnboundedReceiver<SlotChange>, stop: &CancellationToken) -> usize {
        let mut unsaved = 0;
        while !(self.is_stopping && self.draining.is_empty()) {
            tokio::select! {
                biased;
                Some(change) = changes.recv() => self.change_slots(change),
                () = stop.cancelled(), if !self.is_stopping => {
                    self.is_stopping = true;
                    self.slots.fill(false);
                    self.match_lanes(());
                }
                Some(drained) = self.draining.join_next() => unsaved += drained.unwrap_or(0) * usize::from(self.is_stopping),
                Ok(()) = self.offered.changed() => self.match_lanes(()),
            }
        }
        unsaved
    }

    fn change_slots(&mut self, change: SlotChange) {
        match change {
            SlotChange::Renewed(until) => drop(self.lease.send_replace(until)),
            SlotChange::Assigned(slots) => {
                slots.into_iter().for_each(|slot| self.slots[slot] = !self.is_stopping);
                self.match_lanes(());
            }
            SlotChange::Revoked(slots, drained) => {
                slots.into_iter().for_each(|slot| self.slots[slot] = false);
                self.match_lanes(drained);
            }
            SlotChange::Lost => {
                self.lease.send_replace(Instant::now());
                self.slots.fill(false);
                self.running.values().for_each(|lane| lane.task.abort());
                self.draining.abort_all();
                self.match_lanes(());
            }
        }
    }

    /// Opens and drains lanes to match the offer and the slots. Keeps `until_drained` until that is done.
    fn match_lanes(&mut self, until_drained: impl Send + 'static) {
        let offered = self.offered.borrow();
        let Some(offer) = &*offered else { return };
        let is_ours = |partition: &&Partition| self.slots[slot_of(&partition.topic, partition.index)];
        let owned: Arc<[Partition]> = offer.partitions.iter().filter(is_ours).cloned().collect();
        self.portion.send_replace(owned.len() as f64 / offer.partitions.len().max(1) as f64);

        let (opening, mut opened) = mpsc::channel(1);
        let mut leaving = std::mem::take(&mut self.running);
        for partition in owned.iter() {
            let running = leaving.remove(partition).unwrap_or_else(|| {
                let (lease, stop) = (Lease(self.lease.subscribe()), CancellationToken::new());
                let keep = keep_open(self.flow.clone(), partition.clone(), lease, stop.clone(), opening.clone());
                Running { stop, task: AbortOnDropHandle::new(tokio::spawn(keep)) }
            });
            self.running.insert(partition.clone(), running);
        }
        leaving.values().for_each(|lane| lane.stop.cancel());
        let (source, is_stopping) = (self.flow.source.clone(), self.is_stopping);
        self.draining.spawn(async move {
            let drained = join_all(leaving.values_mut().map(|lane| &mut lane.task)).await;
            leaving.keys().filter(|_| !is_stopping).for_each(|partition| source.let_go(partition));
            drop(until_drained);
            drained.iter().filter(|is_saved| !matches!(is_saved, Ok(true))).count()
        });

        let is_first = self.announcing.is_none() && self.slots.contains(&true);
        let has_changed = *self.owned.borrow() != owned;
        if has_changed || is_first {
            self.owned.send_replace(owned.clone());
            let line = format!("{}: reading {} partitions of {}", self.flow.name, owned.len(), offer.system);
            self.announcing = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                opened.recv().await;
                info!("{line}");
            })));
        }
    }
}

/// Opens one lane after another until `stop`. It keeps `opening` until the first has opened or failed.
async fn keep_open(
    flow: Arc<Flow>,
    partition: Partition,
    lease: Lease,
    stop: CancellationToken,
    opening: mpsc::Sender<()>,
) -> bool {
    let (mut hold, mut opening) = (Hold::new(&flow, &partition), Some(opening));
    // Boxed, so that the memory for opening is not kept for as long as the lane.
    while let Some(opened) =
        stop.run_until_cancelled(Box::pin(catch_panic(Lane::open(&flow, &partition, &lease)))).await
    {
        opening.take();
        let ended = match opened {
            Ok((lane, feed)) => lane.run(feed, &stop, &mut hold).await,
            Err(error) => Ok(Err(error)),
        };
        let error = match ended {
            Err(error) if stop.is_cancelled() && !error.is::<Superseded>() => {
                warn!("{}: {partition} closed without its last checkpoint: {error:#}", flow.name);
                return false;
            }
            Ok(Ok(())) => break,
            Ok(Err(error)) | Err(error) => error,
        };
        stop.run_until_cancelled(Box::pin(hold.failed(&error))).await;
    }
    true
}
