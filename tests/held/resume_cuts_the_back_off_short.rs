//! The pauses between tries double up to ten seconds. Whoever has cured the fault need not wait one out.

use std::time::{Duration, Instant};

use super::oversized::Oversized;
use crate::support::*;

#[test]
fn in_a_running_worker() {
    let (Oversized { pipeline, source, target, records, .. }, worker) = Oversized::hold();
    let held = Instant::now();
    // Left alone, it tries again within 13 seconds of the hold, and then not for another 10.
    throughout(Duration::from_secs(14), || assert_eq!(target.size(), 10));
    target.reconfigure(&[]);

    pipeline.resume(&source, &[]);

    target.await_at_least(records.len());
    assert!(held.elapsed() < Duration::from_secs(20), "it flowed only {:?} after the hold", held.elapsed());
    target.await_records(&records);
    worker.await_resumed(&source, 0);
}
