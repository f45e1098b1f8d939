//! Shares slots by heartbeats. A slot moves only when its owner has given it up, or has been silent for a session.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::time::{Instant, timeout};
use twinlog_engine::operator::{SLOTS, SlotChange};

use super::Connection;

pub const SESSION: Duration = Duration::from_millis(1500);
const HEARTBEAT: Duration = Duration::from_millis(400);

/// One bit for each slot.
type Slots = u64;

#[derive(Default)]
pub(super) struct Coordinator {
    /// When each worker was last heard, and the slots that it may be using.
    members: BTreeMap<usize, (Duration, Slots)>,
}

impl Coordinator {
    /// The slots that the worker should have now, or `None` if it has lost those that it holds.
    fn heartbeat(&mut self, worker: usize, held: Slots, now: Duration) -> Option<Slots> {
        self.members.retain(|_, (heard, _)| now < *heard + SESSION);
        if self.members.insert(worker, (now, 0)).is_none() && held != 0 {
            self.members.remove(&worker);
            return None;
        }
        let taken = self.members.values().fold(0, |taken, (_, slots)| taken | slots);
        // Each slot goes to the member that ranks highest for it, so a rebalance moves only some.
        let rank = |member: usize, slot| fastrand::Rng::with_seed((member * SLOTS + slot) as u64).u64(..);
        let is_due = |&slot: &usize| self.members.keys().all(|&other| rank(other, slot) <= rank(worker, slot));
        let granted = (0..SLOTS).filter(is_due).fold(0, |slots: Slots, slot| slots | 1 << slot) & !taken;
        self.members.insert(worker, (now, held | granted));
        Some(granted)
    }
}

impl Connection {
    pub(super) async fn stay_in(&self, group: &str, changes: UnboundedSender<SlotChange>) {
        let send = |change| drop(changes.send(change));
        let (mut owned, mut draining) = (0, Vec::<(Slots, oneshot::Receiver<()>)>::new());
        let mut lease = Instant::now();
        loop {
            draining.retain_mut(|(_, drained)| drained.try_recv() == Err(TryRecvError::Empty));
            let (leaving, sent) = (draining.iter().fold(0, |all, (slots, _)| all | slots), Instant::now());
            let beat =
                move |coordinator: &mut Coordinator, worker, now| coordinator.heartbeat(worker, owned | leaving, now);
            match self.coordinate(group, beat).await {
                Ok(Some(granted)) => {
                    let (lost, gained) = (owned & !granted, granted & !owned & !leaving);
                    if lost != 0 {
                        let (done, drained) = oneshot::channel();
                        draining.push((lost, drained));
                        send(SlotChange::Revoked(listed(lost), done));
                    }
                    if gained != 0 {
                        send(SlotChange::Assigned(listed(gained)));
                    }
                    (owned, lease) = (owned & !lost | gained, sent + SESSION);
                    send(SlotChange::Renewed(lease));
                }
                Err(_) if Instant::now() < lease => {}
                Ok(None) | Err(_) => {
                    (owned, draining) = (0, Vec::new());
                    send(SlotChange::Lost);
                }
            }
            if timeout(HEARTBEAT, changes.closed()).await.is_ok() {
                self.coordinate(group, |coordinator, worker, _| coordinator.members.remove(&worker)).await.ok();
                return;
            }
        }
    }

    async fn coordinate<T: Send + 'static>(
        &self,
        group: &str,
        serve: impl FnOnce(&mut Coordinator, usize, Duration) -> T + Send + 'static,
    ) -> twinlog_kafka::Result<T> {
        let (label, group, worker) = (format!("heartbeat {group}"), group.to_owned(), self.worker);
        self.ask(label, move |cluster, now| Ok(serve(cluster.coordinators.entry(group).or_default(), worker, now)))
            .await
    }
}

fn listed(slots: Slots) -> Vec<usize> {
    (0..SLOTS).filter(|slot| slots >> slot & 1 == 1).collect()
}
