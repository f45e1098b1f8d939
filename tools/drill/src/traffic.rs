//! Writes numbered records on both sites. A value is `ORIGIN/PARTITION NUMBER`, counted from 0.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use crate::site::Site;

/// A record that lies behind all earlier ones of its origin and partition, on whichever cluster.
pub struct Mark {
    pub stream: String,
    pub number: usize,
}

/// All topics get the same records.
pub struct Traffic<'a> {
    topics: Vec<String>,
    partitions: i32,
    writers: Mutex<Vec<&'a Site>>,
    /// How many records each site has written to each partition.
    counts: Mutex<HashMap<&'static str, usize>>,
}

impl<'a> Traffic<'a> {
    pub fn new(sites: &'a [Site; 2], topics: Vec<String>, partitions: i32) -> Self {
        Self { topics, partitions, writers: Mutex::new(sites.iter().collect()), counts: Mutex::default() }
    }

    /// Writes at every `interval` for as long as `work` takes.
    pub fn during<T>(&self, interval: Duration, work: impl FnOnce() -> Result<T>) -> Result<T> {
        thread::scope(|scope| {
            let (running, stopped) = mpsc::channel::<()>();
            let writer = scope.spawn(move || -> Result<()> {
                while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                    self.write(&self.writers.lock(), 1)?;
                }
                Ok(())
            });
            let outcome = work();
            drop(running);
            writer.join().expect("the writer does not panic").and(outcome)
        })
    }

    /// Chooses the sites that write at every interval.
    pub fn set_writers(&self, sites: &[&'a Site]) {
        *self.writers.lock() = sites.into();
    }

    /// Writes `count` records to every partition on each of `sites`, and returns the last ones.
    pub fn write(&self, sites: &[&Site], count: usize) -> Result<Vec<Mark>> {
        let (mut counts, mut marks) = (self.counts.lock(), Vec::new());
        for site in sites {
            let written = counts.entry(site.name).or_default();
            for partition in 0..self.partitions {
                let stream = format!("{}/{partition}", site.name);
                for value in (*written..*written + count).map(|number| format!("{stream} {number}")) {
                    self.topics.iter().try_for_each(|topic| site.write(topic, partition, &value))?;
                }
                marks.push(Mark { stream, number: *written + count - 1 });
            }
            *written += count;
        }
        Ok(marks)
    }
}
