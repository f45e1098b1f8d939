//! Lines a source's records up with a stretch of the target. It knows nothing of clusters.
//!
//! A record counts as copied if the target has an equal one after the last record's copy. Between the copies there may
//! be the target's own records, and repeats from MirrorMaker's restarts.

use twinlog_engine::Offset;
use twinlog_engine::operator::Run;

/// After this many records in a row with no copy, the rest of the source is taken to have none either.
pub(super) const MISSES_THAT_END_IT: Offset = 100_000;

pub(super) struct Alignment {
    /// The digest and offset of each of the target's records, sorted.
    target: Vec<(u64, Offset)>,
    last_on_target: Option<Offset>,
    stored: Option<Offset>,
    last_match: Option<Offset>,
    misses: Offset,
    has_passed_stored: bool,
    has_hole: bool,
    pub found: Found,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Found {
    /// Where the copies are, up to the first record beyond the stored offset that has none.
    pub runs: Vec<Run>,
    /// How many of those records lie beyond the stored offset.
    pub beyond_stored: u64,
    /// The records after it that do have a copy, and will get another.
    pub duplicates: u64,
    /// The last place on the target that holds a copy of any kind.
    pub last_copy: Option<Offset>,
    /// Whether the source still has the stored record, while the target has no copy of it or a later one.
    pub lacks_stored: bool,
}

impl Alignment {
    /// `stored` is the offset up to which MirrorMaker says that all is copied.
    pub(super) fn new(mut target: Vec<(u64, Offset)>, stored: Option<Offset>) -> Self {
        let last_on_target = target.last().map(|(_, offset)| *offset);
        target.sort_unstable();
        let (last_match, has_passed_stored, found) = (None, stored.is_none(), Found::default());
        Self { target, last_on_target, stored, last_match, misses: 0, has_passed_stored, has_hole: false, found }
    }

    /// Whether more of the source could change the result.
    pub(super) fn wants_more(&self) -> bool {
        !self.has_passed_stored || self.last_match < self.last_on_target && self.misses < MISSES_THAT_END_IT
    }

    /// Takes the source's next record.
    pub(super) fn add(&mut self, offset: Offset, digest: u64, is_aborted: bool) {
        let rest = &self.target[self.target.partition_point(|(other, _)| *other < digest)..];
        let equals = &rest[..rest.partition_point(|(other, _)| *other == digest)];
        let copy = equals.get(equals.partition_point(|(_, at)| Some(*at) <= self.last_match)).map(|(_, at)| *at);
        let (found, is_beyond_stored) = (&mut self.found, Some(offset) > self.stored);
        found.last_copy = found.last_copy.max(equals.last().map(|(_, at)| *at));
        self.has_passed_stored |= Some(offset) >= self.stored;
        if is_aborted {
            return;
        }
        let Some(copy) = copy else {
            self.has_hole |= is_beyond_stored;
            self.misses += Offset::from(is_beyond_stored);
            found.lacks_stored |= Some(offset) == self.stored;
            // Its copy is out of order, so a group that went by the earlier runs could skip it.
            if !is_beyond_stored && !equals.is_empty() {
                found.runs.clear();
            }
            return;
        };
        (self.last_match, self.misses, found.lacks_stored) = (Some(copy), 0, false);
        if self.has_hole {
            found.duplicates += 1;
            return;
        }
        found.beyond_stored += u64::from(is_beyond_stored);
        let run = Run { source: offset..offset + 1, target: copy..copy + 1, exact: true };
        match found.runs.last_mut().filter(|last| last.leads_into(&run)) {
            Some(last) => (last.source.end, last.target.end) = (run.source.end, run.target.end),
            None => found.runs.push(run),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a record. A capital on the source is an aborted one.
    fn align(source: &str, target: &str, stored: Option<Offset>) -> Found {
        let mut alignment = Alignment::new(target.bytes().map(u64::from).zip(0..).collect(), stored);
        for (letter, offset) in source.bytes().zip(0..) {
            if alignment.wants_more() {
                alignment.add(offset, letter.to_ascii_lowercase().into(), letter.is_ascii_uppercase());
            }
        }
        alignment.found
    }

    fn pairs(found: &Found) -> Vec<(Offset, Offset)> {
        found.runs.iter().flat_map(|run| run.source.clone().zip(run.target.clone())).collect()
    }

    #[test]
    fn copies_are_found_among_repeats_and_the_targets_own_records() {
        let found = align("abcdef", "ab1cbcd2bc3", Some(1));
        assert_eq!(pairs(&found), [(0, 0), (1, 1), (2, 3), (3, 6)]);
        assert_eq!((found.beyond_stored, found.duplicates, found.last_copy), (2, 0, Some(9)));
    }

    #[test]
    fn each_of_several_equal_records_needs_its_own_copy() {
        assert_eq!(pairs(&align("xxxx", "xx1", Some(1))), [(0, 0), (1, 1)]);
        assert_eq!(pairs(&align("xxxx", "xxx", None)), [(0, 0), (1, 1), (2, 2)]);
    }

    #[test]
    fn a_hole_is_passed_below_the_stored_offset_only() {
        let found = align("abcdefg", "acdfg", Some(2));
        assert_eq!((pairs(&found), found.duplicates), (vec![(0, 0), (2, 1), (3, 2)], 2));
    }

    #[test]
    fn aborted_records_need_no_copy_but_may_have_one() {
        assert_eq!(pairs(&align("aBbc", "ab", Some(0))), [(0, 0), (2, 1)]);
        assert_eq!(align("aBc", "ab1", Some(0)).last_copy, Some(1));
    }

    #[test]
    fn nothing_before_a_copy_out_of_order_is_placed() {
        assert_eq!(pairs(&align("abcd", "acbd", Some(3))), [(3, 3)]);
    }

    #[test]
    fn the_stored_record_or_a_later_one_must_be_on_the_target() {
        assert!(align("abc", "a12", Some(1)).lacks_stored);
        assert!(!align("abc", "ac", Some(1)).lacks_stored);
    }
}
