//! The latest record of each key on both sides, for as large a share of the keys as fits.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use twinlog_engine::Offset;
use twinlog_engine::batch::Record;

use crate::audit::compare::{Cuts, digest};
use crate::audit::report::{KeyDifference, Kind, Span, Tally, Version};

pub(super) const SOURCE: usize = 0;
pub(super) const TARGET: usize = 1;

pub(super) struct Table {
    /// The digests of the keys that it covers.
    share: RangeInclusive<u64>,
    capacity: usize,
    keys: HashMap<u64, [Option<Latest>; 2]>,
    /// On each side, the offsets from the first to the last record that is known to have crossed the link.
    crossed: [Option<RangeInclusive<Offset>>; 2],
    equal: u64,
}

#[derive(Clone, Copy)]
struct Latest {
    offset: Offset,
    value: u64,
    /// Whether the link carries it, or wrote it.
    is_links: bool,
}

impl Table {
    pub(super) fn new(capacity: usize) -> Self {
        Self { share: 0..=u64::MAX, capacity, keys: HashMap::new(), crossed: [None, None], equal: 0 }
    }

    /// An empty table for the next share of the keys, if there is one.
    pub(super) fn next(&self) -> Option<Self> {
        let first = self.share.end().checked_add(1)?;
        let last = first.saturating_add(self.share.end() - self.share.start());
        Some(Self { share: first..=last, ..Self::new(self.capacity) })
    }

    /// The fraction of all keys that comes before its share.
    pub(super) fn covered_before(&self) -> f64 {
        *self.share.start() as f64 / u64::MAX as f64
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn add(&mut self, side: usize, record: &Record, is_links: bool) {
        let Some(key) = record.key.as_ref().map(digest).filter(|key| self.share.contains(key)) else { return };
        let latest = Latest { offset: record.offset(), value: digest(&record.value), is_links };
        self.keys.entry(key).or_default()[side] = Some(latest);
        while self.keys.len() > self.capacity {
            self.share = *self.share.start()..=self.share.start().midpoint(*self.share.end());
            self.keys.retain(|key, _| self.share.contains(key));
        }
    }

    /// Keeps only the keys that differ, and whose latest record on either side is the link's.
    pub(super) fn drop_equal(&mut self) {
        let deleted = digest(None::<&[u8]>);
        self.keys.retain(|_, sides| {
            let links = sides.map(|latest| latest.filter(|latest| latest.is_links));
            let [on_source, on_target] = sides.map(|latest| latest.map_or(deleted, |latest| latest.value));
            let (is_links, is_equal) = (links.iter().any(Option::is_some), on_source == on_target);
            self.equal += u64::from(is_links && is_equal);
            if let (true, [Some(record), Some(copy)]) = (is_equal, links) {
                for (crossed, at) in self.crossed.iter_mut().zip([record.offset, copy.offset]) {
                    let (first, last) = crossed.take().map_or((at, at), RangeInclusive::into_inner);
                    *crossed = Some(first.min(at)..=last.max(at));
                }
            }
            is_links && !is_equal
        });
    }

    /// Leaves out a key that is still changing.
    pub(super) fn forget(&mut self, record: &Record) {
        if let Some(key) = &record.key {
            self.keys.remove(&digest(key));
        }
    }

    /// Reports the keys that are left after [`Self::drop_equal`].
    pub(super) fn report(&self, cuts: Cuts, tally: &mut Tally) {
        tally.keys_compared += self.equal;
        let mut keys: Vec<_> = self.keys.values().collect();
        keys.sort_unstable_by_key(|sides| sides.map(|latest| latest.map(|latest| latest.offset)));
        let is_late = |offset| self.crossed[SOURCE].as_ref().is_none_or(|crossed| offset > *crossed.end());
        let is_early =
            |side: usize, offset| self.crossed[side].as_ref().is_none_or(|crossed| offset < *crossed.start());
        for sides in keys {
            match sides.map(|latest| latest.filter(|latest| latest.is_links).map(|latest| latest.offset)) {
                [Some(at), _] if is_late(at) => tally.add(Kind::NotYetCopied, Span::at(at)),
                [Some(at), None] if cuts.copies && is_early(SOURCE, at) => tally.add(Kind::OlderOnSource, Span::at(at)),
                [_, Some(at)] if cuts.source && sides[SOURCE].is_none() && is_early(TARGET, at) => {
                    tally.add(Kind::OlderOnTarget, Span::at(at));
                }
                _ => {
                    let version = |latest: Latest| Version { offset: latest.offset, data: None };
                    let [source, target] = sides.map(|latest| latest.map(version));
                    tally.keys_compared += 1;
                    tally.add_key(KeyDifference { source, target });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_over_a_small_table_count_every_key_once() {
        let record = |offset, key: i64, value: Option<&'static str>| {
            Record::new(offset, 0, Some(key.to_string().into()), value.map(Into::into))
        };
        let (mut tally, mut next, mut passes) = (Tally::default(), Some(Table::new(300)), 0);
        while let Some(mut table) = next {
            for key in 0..1000 {
                // The source has deleted one key in ten, and the target has forgotten those altogether.
                table.add(SOURCE, &record(key, key, Some("right").filter(|_| key % 10 != 0)), true);
                assert!(table.len() <= 300);
            }
            for key in (0..1000).filter(|key| key % 10 != 0) {
                table.add(
                    TARGET,
                    &record(key, key, Some(if key < 500 && key % 10 == 5 { "wrong" } else { "right" })),
                    true,
                );
            }
            table.drop_equal();
            table.report(Cuts::default(), &mut tally);
            (next, passes) = (table.next(), passes + 1);
        }
        assert_eq!((passes, tally.keys_compared, tally.count(Kind::DifferentKeys)), (4, 1000, 50));
        assert_eq!(tally.findings.len(), 1);
    }
}
