//! The producer id that a link writes under. It is derived and not allocated, so any reader can tell a copy, and its
//! origin, from the batch header alone. That is what keeps a copy from being copied back when all state is gone.
//!
//! From the top: a zero, a one, the relay bit, 29 bits of origin, 8 of generation, and a 24-bit checksum that also
//! covers the id of the cluster written to. Brokers allocate ids upwards from 0, and never get this far.

use crc_fast::crc32_iscsi;
use serde::{Deserialize, Serialize};

const MARK: i64 = 1 << 62;
const RELAY: i64 = 1 << 61;
const ORIGIN_MASK: u32 = (1 << 29) - 1;
const CHECKSUM_MASK: i64 = (1 << 24) - 1;

/// What stands for a cluster in a producer id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin(u32);

impl Origin {
    pub fn of(cluster_id: &str) -> Self {
        Self(crc32_iscsi(cluster_id.as_bytes()) & ORIGIN_MASK)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId {
    pub origin: Origin,
    /// Set by a link that also carries other clusters' copies, so that they cannot go round a ring.
    pub is_relay: bool,
    /// Gives the id a successor when its epochs run out.
    pub generation: u8,
}

impl LinkId {
    /// The producer id, for writing to the cluster `target`.
    pub fn on(self, target: &str) -> i64 {
        let relay = if self.is_relay { RELAY } else { 0 };
        let fields = MARK | relay | i64::from(self.origin.0) << 32 | i64::from(self.generation) << 24;
        let checksum = crc32_iscsi(&[&fields.to_be_bytes(), target.as_bytes()].concat());
        fields | i64::from(checksum) & CHECKSUM_MASK
    }

    /// The link that wrote a batch to `cluster`, or `None` if an application did.
    pub fn read(producer_id: i64, cluster: &str) -> Option<Self> {
        let origin = Origin((producer_id >> 32) as u32 & ORIGIN_MASK);
        let link = Self { origin, is_relay: producer_id & RELAY != 0, generation: (producer_id >> 24) as u8 };
        (producer_id >= MARK && link.on(cluster) == producer_id).then_some(link)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_names_its_link_on_its_own_target_only() {
        for (is_relay, generation) in [(false, 0), (true, 255)] {
            let link = LinkId { origin: Origin::of("east"), is_relay, generation };
            assert_eq!(LinkId::read(link.on("west"), "west"), Some(link));
            assert_eq!(LinkId::read(link.on("west"), "north"), None);
        }
    }

    #[test]
    fn ids_that_brokers_allocate_are_no_links() {
        for producer_id in [-1, 0, 1000, MARK - 1] {
            assert_eq!(LinkId::read(producer_id, "west"), None);
        }
    }
}
