//! Applications that write to every topic on both sites, and groups on site A that keep up with them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::RwLock;

use super::{A, App, B, Broker, History};

/// A connection carries one commit at a time, and the broker lingers some milliseconds over each.
const APPS_PER_THREAD: usize = 50;

pub struct Load {
    controls: Arc<Controls>,
    threads: Vec<JoinHandle<Result<Vec<History>>>>,
}

#[derive(Default)]
struct Controls {
    /// A thread holds this while it commits.
    commits_ended: RwLock<bool>,
    writes_ended: AtomicBool,
}

impl Load {
    /// Once in each `interval`, each site writes a record to each topic, and each group commits.
    pub fn start(addresses: [&str; 2], apps: &[App], interval: Duration) -> Result<Self> {
        let (controls, shares) = (Arc::new(Controls::default()), apps.chunks(APPS_PER_THREAD));
        let (start, stagger) = (Instant::now(), interval / shares.len() as u32);
        let threads = (0..).zip(shares).map(|(turn, apps)| {
            let mut brokers = [Broker::open(addresses[A])?, Broker::open(addresses[B])?];
            let (apps, controls, mut due) = (apps.to_vec(), controls.clone(), start + stagger * turn);
            Ok(thread::spawn(move || {
                let mut histories = vec![History::default(); apps.len()];
                while !controls.writes_ended.load(Relaxed) {
                    sleep(due.saturating_duration_since(Instant::now()));
                    due += interval;
                    step(&mut brokers, &apps, &mut histories, !*controls.commits_ended.read())?;
                }
                Ok(histories)
            }))
        });
        Ok(Self { threads: threads.collect::<Result<_>>()?, controls })
    }

    /// Returns once the last commit is acknowledged. The writing goes on.
    pub fn stop_commits(&self) {
        *self.controls.commits_ended.write() = true;
    }

    /// Returns the history of each app's topic.
    pub fn stop(self) -> Result<Vec<History>> {
        self.controls.writes_ended.store(true, Relaxed);
        let shares = self.threads.into_iter().map(|thread| thread.join().expect("a writer does not panic"));
        Ok(shares.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// A group commits just past the newest record of its site, so its translation has to wait for that record's copy.
fn step(brokers: &mut [Broker; 2], apps: &[App], histories: &mut [History], commits: bool) -> Result<()> {
    let written = [brokers[A].write(apps, 1)?, brokers[B].write(apps, 1)?];
    for (index, (app, history)) in apps.iter().zip(histories).enumerate() {
        history.add([written[A][index], written[B][index]]);
        if commits {
            brokers[A].commit(app, written[A][index] + 1)?;
        }
    }
    Ok(())
}
