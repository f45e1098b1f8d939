//! A broker forgets a producer whose last record is a day old, and then accepts any sequence number from it.
//! It would no longer notice a repeat, or a batch that overtakes a refused one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use twinlog_rig::{Fate, Options};

use crate::support::*;

const SWEEP: Duration = Duration::from_millis(50);
const TWO_DAYS_MS: i64 = 48 * 3_600_000;

#[test]
fn when_acks_are_dropped_and_batches_refused() {
    let [dc1] = Site::shared();
    let dc2 =
        Site::proxied("dc2", Options::default().set("producer.id.expiration.check.interval.ms", SWEEP.as_millis()));
    let source = dc1.topic("orders").create(1, &[]);
    // The limit keeps batches from being merged, so that many are waiting at any time.
    let target = dc2.topic("orders").create(1, &[("max.message.bytes", "2000")]);
    let age = |record: Record| Record { timestamp: record.timestamp - TWO_DAYS_MS, ..record };
    let records: Vec<_> = numbered("long ago", 0..1000, 1).into_iter().map(age).collect();
    source.write_with(&[("batch.size", "1500")], &records);

    let writes = Arc::new(AtomicUsize::new(0));
    let counter = writes.clone();
    dc2.proxy().intercept(move |request| {
        match carries(request, "long ago").then(|| counter.fetch_add(1, SeqCst) % 9) {
            None => Fate::Pass,
            Some(3) => refuse(request),
            Some(7) => Fate::DropAnswer,
            Some(_) => Fate::Delay(3 * SWEEP),
        }
    });
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let _worker = pipeline.run();

    pipeline.await_drained(&[&source]);
    target.await_records(&records);
    assert!(writes.load(SeqCst) >= 27, "each fault should have struck three times, but there were {writes:?} writes");
    await_eq("the broker to forget the link", || target.known_producers(), 0);
}
