//! Waits for the copy, by the progress that twinlog commits on each source. That only says when to look: the judge
//! does not rely on it.

use anyhow::{Result, ensure};
use rdkafka::consumer::BaseConsumer;
use twinlog_rig::patiently;

use crate::site::{Offsets, Site, committed};
use crate::worker::{PIPELINE, Worker};

struct Progress<'a>([(&'a Site, BaseConsumer); 2]);

/// Waits until every partition is being copied, so that the first faults have something to hit.
pub fn wait_for_start(sites: &[Site; 2]) -> Result<()> {
    let progress = Progress::of(sites)?;
    patiently(|| progress.ensure_drained())
}

/// Waits until each direction has dealt with all of its source, copies included, for as long as it keeps moving.
pub fn wait_for_end(sites: &[Site; 2], workers: &mut [Worker]) -> Result<()> {
    let progress = Progress::of(sites)?;
    loop {
        let before = patiently(|| progress.offsets())?;
        let outcome = patiently(|| {
            workers.iter_mut().try_for_each(|worker| worker.running().map(drop))?;
            progress.ensure_drained()
        });
        if outcome.is_ok() || patiently(|| progress.offsets())? == before {
            return outcome;
        }
    }
}

impl<'a> Progress<'a> {
    fn of([a, b]: &'a [Site; 2]) -> Result<Self> {
        let observe =
            |from: &Site, to| from.consumer(&format!("twinlog.{PIPELINE}.{from}_to_{to}_read.progress")).create();
        Ok(Self([(a, observe(a, b)?), (b, observe(b, a)?)]))
    }

    fn offsets(&self) -> Result<Vec<Offsets>> {
        self.0.iter().map(|(_, observer)| committed(observer)).collect()
    }

    /// The ends are read last, so that they include whatever the progress has written.
    fn ensure_drained(&self) -> Result<()> {
        for (offsets, (site, _)) in self.offsets()?.into_iter().zip(&self.0) {
            for (partition, end) in site.ends()? {
                let at = offsets.get(&partition);
                ensure!(at == Some(&end), "the copy of {partition} from {site} stands at {at:?} of {end}");
            }
        }
        Ok(())
    }
}
