//! A producer that writes a batch every millisecond, to each partition in turn, and a consumer that times each record.

use std::time::{Duration, Instant};
use std::{fmt, slice, thread};

use anyhow::{Context, Result, ensure};

use crate::apps::{App, Broker, percentile};
use crate::client::TIMEOUT;

const TICK: Duration = Duration::from_millis(1);

/// In microseconds.
#[derive(Clone, Copy)]
pub struct Delay {
    pub p50: f64,
    pub p99: f64,
}

/// Each app has one partition. Returns once the consumer has every record.
pub fn measure([producer, consumer]: [&str; 2], apps: &[App], rate: i64, window: Duration) -> Result<Delay> {
    let (mut producer, mut consumer) = (Broker::open(producer)?, Broker::open(consumer)?);
    let (ticks, batch) = (window.div_duration_f64(TICK) as usize, (rate as f64 * TICK.as_secs_f64()) as usize);
    let firsts = consumer.ends(apps)?.context("a partition has no leader")?;
    // A record counts from when it was due, so a producer that falls behind hides nothing.
    let start = Instant::now();
    let due = |tick: usize| start + TICK * (tick as u32 + 1);

    let mut delays = thread::scope(|scope| {
        let writing = scope.spawn(|| {
            (0..ticks).zip(apps.iter().cycle()).try_for_each(|(tick, app)| {
                thread::sleep(due(tick).saturating_duration_since(Instant::now()));
                producer.write(slice::from_ref(app), batch as i64).map(drop)
            })
        });
        let (mut positions, mut delays) = (firsts.clone(), Vec::with_capacity(ticks * batch));
        while delays.len() < ticks * batch && start.elapsed() < window + TIMEOUT {
            let (logs, now) = (consumer.read(apps, &mut positions, Duration::from_millis(500))?, Instant::now());
            for (partition, (records, first)) in logs.iter().zip(&firsts).enumerate() {
                let tick = |offset: i64| (offset - first) as usize / batch * apps.len() + partition;
                delays.extend(records.iter().map(|record| now - due(tick(record.offset()))));
            }
        }
        writing.join().expect("the producer does not panic").map(|()| delays)
    })?;
    ensure!(delays.len() == ticks * batch, "{} records came instead of {}", delays.len(), ticks * batch);
    delays.sort_unstable();
    let at = |percent| percentile(&delays, percent).map(|delay| delay.as_secs_f64() * 1e6);
    Ok(Delay { p50: at(50)?, p99: at(99)? })
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "p50 {:.0} µs, p99 {:.0} µs", self.p50, self.p99)
    }
}
