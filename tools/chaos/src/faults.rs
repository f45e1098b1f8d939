//! The kinds of fault. Each is done to one victim, and healed before its function returns.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use twinlog_rig::{Fate, Link};

use crate::site::{BROKERS, Site};
use crate::worker::{SESSION_TIMEOUT, Worker};

/// A fault that meets no write in this time has not happened.
const WAIT_FOR_WRITE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillMidWrite,
    Terminate,
    Freeze,
    KillBroker,
    ResetLink,
    SilenceLink,
    DropWrites,
    DelayWrites,
    DropAcks,
    DelayAcks,
}

pub fn kill(worker: &mut Worker, rng: &mut Rng) -> Result<()> {
    worker.kill()?;
    sleep(millis(rng, 0..500));
    worker.running().map(drop)
}

/// Kills a worker while some writes are held up, so that they land during the takeover or after it.
/// Returns whether there was a write to hold up.
pub fn kill_mid_write(worker: &mut Worker, site: &Site, rng: &mut Rng) -> Result<bool> {
    let is_hit = meddle(site, Fate::Delay(millis(rng, 300..3000)), rng);
    if is_hit {
        worker.kill()?;
        worker.running()?;
    }
    Ok(is_hit)
}

pub fn terminate(worker: &mut Worker) -> Result<()> {
    worker.terminate(true)?;
    worker.running().map(drop)
}

pub fn freeze(worker: &mut Worker, rng: &mut Rng) -> Result<()> {
    let process = worker.running()?;
    process.freeze()?;
    sleep(SESSION_TIMEOUT + millis(rng, 200..2000));
    process.thaw()
}

pub fn kill_broker(site: &Site, rng: &mut Rng) -> Result<()> {
    let (mut cluster, broker) = (site.cluster.lock(), rng.i32(1..=BROKERS as i32));
    cluster.kill(broker)?;
    sleep(millis(rng, 0..1000));
    cluster.restart(broker)?;
    site.wait_for_replicas()
}

/// Most cuts are brief, and some outlast the workers' sessions.
pub fn cut(site: &Site, link: Link, rng: &mut Rng) {
    site.proxy.set_link(link);
    sleep(millis(rng, 50..600) + if rng.u8(..5) == 0 { SESSION_TIMEOUT } else { Duration::ZERO });
    site.proxy.set_link(Link::Up);
}

/// Gives a fate to the next few Produce requests. Returns whether there was any.
pub fn meddle(site: &Site, fate: Fate, rng: &mut Rng) -> bool {
    let (wanted, seen) = (rng.u32(1..=4), AtomicU32::new(0));
    let (hit, hits) = mpsc::channel();
    site.proxy.intercept(move |request| {
        let is_hit = request.is_produce() && seen.fetch_add(1, Relaxed) < wanted && hit.send(()).is_ok();
        if is_hit { fate.clone() } else { Fate::Pass }
    });
    let is_hit = hits.recv_timeout(WAIT_FOR_WRITE).is_ok();
    sleep(millis(rng, 0..100));
    site.proxy.stop_intercepting();
    is_hit
}

pub fn millis(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Kill => "kill -9 of a worker",
            Self::KillMidWrite => "kill -9 with writes held up",
            Self::Terminate => "SIGTERM",
            Self::Freeze => "SIGSTOP past the lease",
            Self::KillBroker => "kill -9 of a broker",
            Self::ResetLink => "link reset",
            Self::SilenceLink => "link silent",
            Self::DropWrites => "writes dropped",
            Self::DelayWrites => "writes delayed",
            Self::DropAcks => "acks dropped",
            Self::DelayAcks => "acks delayed",
        })
    }
}
