//! The limit: how fast the target broker takes a backlog's batches from a producer that does nothing else.
//!
//! Its requests are encoded beforehand and sent again and again. So they bear no producer id, which also spares the
//! broker its check of sequence numbers.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use twinlog_engine::batch::stamp;
use twinlog_rig::in_parallel;

use super::backlog::Backlog;
use super::copy::Destination;
use super::meter::{Meter, Run};
use crate::clusters::Clusters;
use crate::wire::{Connection, Prepared};
use crate::workload::TOPIC;

/// Two for each of a broker's network threads.
const CONNECTIONS: usize = 6;
/// A broker's collector handles buffers of 512 KiB and more slowly.
const REQUEST_BYTES: usize = 400 << 10;
const BATCHES_PER_PARTITION: usize = 8;
const LONGEST: Duration = Duration::from_secs(3);

/// Writes to the target's empty topic, which is at `address` for the producer.
pub fn measure(backlog: &Backlog, clusters: &Clusters, address: &str, ca: Option<&Path>) -> Result<Run> {
    let requests = prepare(backlog)?;
    let is_over = AtomicBool::new(false);
    let produce = |first| {
        let mut connection = Connection::open_trusting(address, ca)?;
        let mut endless = requests.iter().cycle().skip(first).take_while(|_| !is_over.load(Ordering::Relaxed));
        endless.try_for_each(|request| connection.send(request))?;
        connection.finish()
    };
    let mut destination = Destination::new(backlog, clusters.addresses().1, TOPIC)?;
    let mut meter = Meter::new(Vec::new(), clusters.pids);
    thread::scope(|scope| {
        let producers = scope.spawn(|| in_parallel(0..CONNECTIONS, produce));
        let written = meter.watch(backlog.records(), LONGEST, || destination.count());
        is_over.store(true, Ordering::Relaxed);
        producers.join().expect("a producer panicked")?;
        meter.run(written?)
    })
}

/// A request can have only one batch for each partition.
fn prepare(backlog: &Backlog) -> Result<Vec<Prepared>> {
    let partitions: Vec<_> = (0..backlog.data.partitions).collect();
    let shares = partitions.chunks((REQUEST_BYTES / backlog.mean_batch_bytes()).max(1));
    let request = |share: &[i32], index| {
        let anonymous = |&partition| {
            let mut batch = backlog.stamped(partition, index).to_vec();
            stamp(&mut batch, -1, -1, -1);
            (partition, batch.into())
        };
        Prepared::new(share.iter().map(anonymous).collect())
    };
    (0..BATCHES_PER_PARTITION).flat_map(|index| shares.clone().map(move |share| request(share, index))).collect()
}
