//! Writes numbered records to every partition, at a steady pace.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use twinlog_engine::batch::{Codec, Record, encode};

use super::PARTITIONS;
use crate::wire::Connection;

/// The time between a partition's records, and so the shortest pause that can be seen.
pub const INTERVAL: Duration = Duration::from_millis(20);

/// It stops when it is dropped.
pub struct Traffic {
    written: Arc<AtomicUsize>,
    running: mpsc::Sender<()>,
    writer: JoinHandle<Result<()>>,
}

/// The value of a partition's record, counted from 0.
pub fn value(partition: i32, number: usize) -> String {
    format!("{partition} {number}")
}

impl Traffic {
    pub fn start(bootstrap: &str) -> Result<Self> {
        let mut connection = Connection::open(bootstrap)?;
        let (running, stopped) = mpsc::channel();
        let written = Arc::new(AtomicUsize::new(0));
        let counter = written.clone();
        let writer = thread::spawn(move || {
            let mut due = Instant::now();
            while stopped.recv_timeout(due.saturating_duration_since(Instant::now())) == Err(RecvTimeoutError::Timeout)
            {
                due = Instant::now() + INTERVAL;
                let number = counter.fetch_add(1, Relaxed);
                let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
                let batches = (0..PARTITIONS).map(|partition| {
                    let record = Record::new(0, now, None, Some(value(partition, number).into()));
                    Ok((partition, encode(&[record], Codec::None)?))
                });
                connection.produce(batches.collect::<Result<_>>()?)?;
            }
            connection.finish()
        });
        Ok(Self { written, running, writer })
    }

    /// How many records each partition has been sent.
    pub fn written(&self) -> usize {
        self.written.load(Relaxed)
    }

    /// Returns how many records each partition holds.
    pub fn stop(self) -> Result<usize> {
        drop(self.running);
        self.writer.join().expect("the writer does not panic")?;
        Ok(self.written.load(Relaxed))
    }
}
