//! Keeps private clusters from crowding a small machine.

use parking_lot::{Condvar, Mutex, MutexGuard};

/// How many tests may have clusters of their own at once.
static PLACES: Mutex<usize> = Mutex::new(3);
static PLACE_FREED: Condvar = Condvar::new();
/// A broker takes a whole core for the seconds it needs to start.
static STARTING: Mutex<()> = Mutex::new(());

/// The right to run private clusters, given back on drop.
pub struct Place(());

impl Place {
    pub fn take() -> Self {
        let mut free = PLACES.lock();
        PLACE_FREED.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        Self(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        *PLACES.lock() += 1;
        PLACE_FREED.notify_one();
    }
}

/// While the result lives, no other test starts a cluster.
pub fn hold_off_new_clusters() -> MutexGuard<'static, ()> {
    STARTING.lock()
}
