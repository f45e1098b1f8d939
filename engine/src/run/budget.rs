//! Back-pressure in bytes. Only reading waits: bytes are charged once read, and returned when the last copy is gone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::{Notify, watch};

/// A lane with this many batches under way reads no more, so what piles up meanwhile comes as one batch.
const LANE_BATCHES: usize = 8;
/// One lane may take this fraction of its source's budget, so a stuck one leaves room for the rest.
const LANE_SHARE: usize = 8;
/// A read mostly ends within a batch, which is then read again, so it should have room for several.
const LEAST_READ: usize = 1 << 20;

/// The bytes that one source's lanes may hold together.
#[derive(Clone)]
pub struct Budget(Arc<Account>, Option<watch::Receiver<usize>>);

/// The part of a [`Budget`] that one lane holds.
#[derive(Clone)]
pub(crate) struct Allowance {
    lane: Arc<Account>,
    budget: Budget,
}

/// Counts a batch against its lane until the last clone is dropped.
#[derive(Clone, Default)]
pub struct Charge(Option<Arc<Charged>>);

struct Charged {
    allowance: Allowance,
    bytes: AtomicUsize,
}

struct Account {
    limit: usize,
    bytes: AtomicUsize,
    batches: AtomicUsize,
    returned: Notify,
}

impl Account {
    fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, bytes: 0.into(), batches: 0.into(), returned: Notify::new() })
    }

    fn free(&self) -> usize {
        self.limit.saturating_sub(self.bytes.load(SeqCst))
    }

    async fn wait_for(&self, room: impl Fn() -> Option<usize>) -> usize {
        loop {
            let returned = self.returned.notified();
            match room() {
                Some(bytes) => return bytes,
                None => returned.await,
            }
        }
    }
}

impl Budget {
    /// A budget of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self(Account::new(limit), None)
    }

    /// The same budget, for a reader that may also bring no more than `most` at a time, and waits while that is 0.
    pub fn limited_by(&self, most: watch::Receiver<usize>) -> Self {
        Self(self.0.clone(), Some(most))
    }

    /// Waits until a read is worth making, and returns how many bytes it may bring for all lanes together.
    pub async fn room(&self) -> usize {
        let free = self.0.wait_for(|| Some(self.0.free()).filter(|&free| free >= self.0.limit / 16)).await;
        match self.1.clone() {
            Some(mut most) => most.wait_for(|&most| most > 0).await.map_or(free, |most| free.min(*most)),
            None => free,
        }
    }

    pub(crate) fn allowance(&self) -> Allowance {
        Allowance { lane: Account::new(self.0.limit / LANE_SHARE), budget: self.clone() }
    }
}

impl Allowance {
    pub(crate) async fn room(&self) -> usize {
        let (lane, budget) = (&self.lane, &self.budget.0);
        let least = LEAST_READ.min(lane.limit / 2);
        lane.wait_for(|| {
            let batches = lane.batches.load(SeqCst);
            // The second half of the budget is for lanes that hold nothing, so slow lanes cannot starve the others.
            let spare = budget.free().saturating_sub(budget.limit / 2);
            // No lane holds much more than is spare, so busy lanes share evenly, and their writes share requests.
            let has_room = batches < LANE_BATCHES && lane.free() >= least && lane.bytes.load(SeqCst) < spare;
            let read = (spare / 4).min(lane.free()).max(least);
            (batches == 0 || has_room).then_some(read)
        })
        .await
    }

    pub(crate) fn charge(&self, bytes: usize) -> Charge {
        self.lane.batches.fetch_add(1, SeqCst);
        let charge = Charge(Some(Arc::new(Charged { allowance: self.clone(), bytes: 0.into() })));
        charge.add(bytes);
        charge
    }
}

impl Charge {
    /// Counts more bytes, such as those that decoding took.
    pub fn add(&self, bytes: usize) {
        if let Some(charged) = &self.0 {
            for count in [&charged.bytes, &charged.allowance.lane.bytes, &charged.allowance.budget.0.bytes] {
                count.fetch_add(bytes, SeqCst);
            }
        }
    }
}

impl Drop for Charged {
    fn drop(&mut self) {
        self.allowance.lane.batches.fetch_sub(1, SeqCst);
        for account in [&self.allowance.budget.0, &self.allowance.lane] {
            account.bytes.fetch_sub(*self.bytes.get_mut(), SeqCst);
            account.returned.notify_waiters();
        }
    }
}
