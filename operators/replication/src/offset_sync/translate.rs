//! Turns a position on one cluster into the position on another from which nothing unread is skipped.
//!
//! Two logs interleave their origins differently: A holds `a1 a2 b1`, and B holds `b1 a1 a2`. So a position is one
//! frontier per origin, and the result is the lowest place that any of them has on the other side.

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

impl Routes {
    /// The offset on B for a group that has read all below `offset` on A.
    pub fn translate(&self, offset: Offset) -> Offset {
        let into_b = || self.others.iter().map(|(_, to_b)| to_b).chain([&self.forward]);
        let written_on_b = self.reverse.first_unread(offset).map(|mut first_unread| {
            // The reverse link may not have passed the copies on B yet, but they are not B's own records.
            while let Some(end) = into_b().find_map(|runs| runs.end_of_copies(first_unread)) {
                first_unread = end;
            }
            first_unread
        });
        let written_elsewhere =
            self.others.iter().filter_map(|(to_a, to_b)| Some(to_b.forward(to_a.first_unread(offset)?)));
        written_elsewhere.chain(written_on_b).fold(self.forward.forward(offset), Offset::min)
    }

    /// How many of the records that the group read below `offset` on A lie at or above `start` on B.
    /// Where runs are inexact, the count is only close.
    pub fn replay(&self, offset: Offset, start: Offset) -> Offset {
        let others = self.others.iter().map(|(to_a, to_b)| (to_b, to_a.runs.back(offset)));
        let copies =
            others.chain([(&self.forward, offset)]).map(|(runs, read)| runs.copies_in(start..runs.forward(read)));
        copies.sum::<Offset>() + self.reverse.runs.originals_in(start..self.reverse.runs.back(offset))
    }
}

#[cfg(test)]
mod tests;
