//! Turns a position on one cluster into the position on another from which nothing unread is skipped.
//!
//! Two logs interleave their origins differently: A holds `a1 a2 b1`, and B holds `b1 a1 a2`. So a position is one
//! frontier per origin, and the result is the lowest place that any of them has on the other side.

use std::ops::Range;
use std::sync::Arc;

use twinlog_engine::Offset;

use crate::runs::Runs;

/// The runs that bear on moving a group from A to B, for one partition.
pub struct Routes {
    /// A to B.
    pub forward: Arc<Runs>,
    /// B to A.
    pub reverse: Inbound,
    /// For each other origin, its runs to A and to B.
    pub others: Vec<(Inbound, Arc<Runs>)>,
    /// Below this offset, A may have records that B has too, but that no runs cover.
    pub untraced_below: Offset,
}

/// A link into A.
#[derive(Default)]
pub struct Inbound {
    pub runs: Arc<Runs>,
    /// Whether more may come. A link that has been removed matters only until a group has read what it brought.
    pub is_live: bool,
}

impl Inbound {
    /// The first offset on the link's origin that a group at `offset` on A may have yet to read.
    fn first_unread(&self, offset: Offset) -> Option<Offset> {
        (self.is_live || self.runs.reaches(offset)).then(|| self.runs.back(offset))
    }
}

/// A place on B that no unread record of one origin lies below.
struct Frontier {
    offset: Offset,
    /// Whether it is that of such a record. Otherwise it is a mark, which will rise.
    is_record: bool,
}

impl Routes {
    /// The offset on B for a group that has read all below `offset` on A.
    pub fn translate(&self, offset: Offset) -> Offset {
        self.frontiers(offset).map(|frontier| frontier.offset).min().expect("A is always an origin")
    }

    fn frontiers(&self, offset: Offset) -> impl Iterator<Item = Frontier> {
        let copied = |runs: &Runs, first_unread| {
            let offset = runs.forward(first_unread);
            Frontier { offset, is_record: runs.reaches(offset) }
        };
        let into_b = || self.others.iter().map(|(_, to_b)| to_b).chain([&self.forward]);
        let written_on_b = self.reverse.first_unread(offset).map(|mut first_unread| {
            // The reverse link may not have passed the copies on B yet, but they are not B's own records.
            while let Some(end) = into_b().find_map(|runs| runs.end_of_copies(first_unread)) {
                first_unread = end;
            }
            Frontier { offset: first_unread, is_record: self.reverse.runs.reaches(offset) }
        });
        let written_elsewhere =
            self.others.iter().filter_map(move |(to_a, to_b)| Some(copied(to_b, to_a.first_unread(offset)?)));
        let untraced = (offset < self.untraced_below).then_some(Frontier { offset: 0, is_record: true });
        written_elsewhere.chain(written_on_b).chain(untraced).chain([copied(&self.forward, offset)])
    }

    /// Whether the link from A to B has passed `offset`.
    pub fn has_copied(&self, offset: Offset) -> bool {
        self.forward.marks().source >= offset
    }

    /// Whether waiting could change neither the count nor the size of the replay from `offset` on A to `start` on B.
    pub fn is_final(&self, offset: Offset, start: Offset) -> bool {
        let is_traced = |to_a: &Inbound| !to_a.is_live || to_a.runs.marks().target >= offset;
        let has_arrived =
            |(to_a, to_b): &(Inbound, Arc<Runs>)| is_traced(to_a) && to_b.marks().source >= to_a.runs.back(offset);
        let is_pinned = || self.frontiers(offset).any(|frontier| frontier.is_record && frontier.offset <= start);
        self.has_copied(offset)
            && is_traced(&self.reverse)
            && self.others.iter().all(has_arrived)
            && (self.replay(offset, start) == 0 || is_pinned())
    }

    /// How many of the records that the group read below `offset` on A lie at or above `start` on B, or will.
    /// Where runs are inexact, the count is only close.
    pub fn replay(&self, offset: Offset, start: Offset) -> Offset {
        let others = self.others.iter().map(|(to_a, to_b)| (to_b, to_a.runs.back(offset)));
        let copies =
            others.chain([(&self.forward, offset)]).map(|(runs, read)| runs.copies_in(start..runs.forward(read)));
        copies.sum::<Offset>()
            + self.reverse.runs.originals_in(start..self.reverse.runs.back(offset))
            + self.read_but_uncopied(offset)
    }

    fn read_but_uncopied(&self, offset: Offset) -> Offset {
        let written_elsewhere =
            self.others.iter().map(|(to_a, to_b)| to_a.runs.originals_in(to_b.marks().source..to_a.runs.back(offset)));
        self.written_on_a(self.forward.marks().source..offset) + written_elsewhere.sum::<Offset>()
    }

    /// How many of A's records from `offset` on are known to be missing on B: those below `log_start` there, and
    /// A's own from before `started_at`, where the link began.
    pub fn missing(&self, offset: Offset, log_start: Offset, started_at: Offset) -> Offset {
        let never_copied = self.written_on_a(offset..started_at) - self.forward.originals_in(offset..started_at);
        // The stretch on A may also hold records that reached B by another link, as after a refill.
        let from_elsewhere = self.others.iter().map(|(to_a, to_b)| {
            to_a.runs.copies_in(offset..to_a.runs.forward(to_b.back(log_start))).min(to_b.copies_in(0..log_start))
        });
        never_copied.max(0)
            + self.forward.originals_in(offset..self.forward.back(log_start))
            + self.reverse.runs.copies_in(offset..self.reverse.runs.forward(log_start))
            + from_elsewhere.sum::<Offset>()
    }

    /// How many of these offsets on A hold no known copy.
    fn written_on_a(&self, offsets: Range<Offset>) -> Offset {
        let into_a = self.others.iter().map(|(to_a, _)| to_a).chain([&self.reverse]);
        let copies: Offset = into_a.map(|to_a| to_a.runs.copies_in(offsets.clone())).sum();
        (offsets.end - offsets.start - copies).max(0)
    }
}

#[cfg(test)]
mod tests;
