//! The pulses of all workers of one link, put together.

use std::cmp::Reverse;
use std::sync::Arc;

use twinlog_engine::Result;
use twinlog_engine::operator::{Partition, slot_of};

use crate::link::Link;
use crate::state::{PIPELINE_SLOT, Pulse, PulseKey, View};

/// Newest first.
#[derive(Default)]
pub struct Pulses(Vec<(PulseKey, Arc<Pulse>)>);

impl Pulses {
    /// As far as the target's state has been read.
    pub fn read(link: &Link, worker_group: &str) -> Result<Self> {
        let of_link = |view: &View| {
            let pulses = view.pulses.iter().filter(|(key, _)| key.link == worker_group);
            pulses.map(|(key, pulse)| (key.clone(), pulse.clone())).collect::<Vec<_>>()
        };
        let mut pulses = link.to.state.read(PIPELINE_SLOT, of_link)?;
        pulses.sort_by_key(|(_, pulse)| Reverse(pulse.at));
        Ok(Self(pulses))
    }

    pub fn all(&self) -> impl Iterator<Item = (&PulseKey, &Pulse)> {
        self.0.iter().map(|(key, pulse)| (key, &**pulse))
    }

    /// Those that have the last word on some slot.
    pub fn current(&self) -> impl Iterator<Item = &Pulse> {
        let mut covered = 0;
        self.all().map(|(_, pulse)| pulse).filter(move |pulse| {
            let before = covered;
            covered |= pulse.slots;
            covered != before
        })
    }

    pub fn for_slot(&self, slot: usize) -> Option<&Pulse> {
        self.current().find(|pulse| pulse.slots & 1 << slot != 0)
    }

    pub fn for_partition(&self, partition: &Partition) -> Option<&Pulse> {
        self.for_slot(slot_of(&partition.topic, partition.index))
    }
}
