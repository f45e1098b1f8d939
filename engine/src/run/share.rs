//! What this worker owns, as operators see it.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::operator::Partition;

/// The time until which no other worker can be given this one's partitions.
#[derive(Clone)]
pub struct Lease(pub(super) watch::Receiver<Instant>);

impl Lease {
    /// Whether this worker may act now. A worker that was frozen finds that it may not.
    pub fn is_held(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    /// Waits until it may. If the partitions have gone to another worker, the caller is dropped instead.
    pub async fn held(&self) {
        if self.0.clone().wait_for(|until| Instant::now() < *until).await.is_err() {
            std::future::pending().await
        }
    }
}

/// The partitions of one source that this worker owns, whether they flow or are held.
pub struct Share {
    pub(super) partitions: watch::Receiver<Arc<[Partition]>>,
    pub(super) lease: Lease,
}

impl Share {
    /// The partitions, as of now.
    pub fn partitions(&self) -> Arc<[Partition]> {
        self.partitions.borrow().clone()
    }

    /// The lease on them.
    pub fn lease(&self) -> &Lease {
        &self.lease
    }
}
