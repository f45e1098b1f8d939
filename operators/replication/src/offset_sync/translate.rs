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
    /// B to A, if there is such a link.
    pub reverse: Option<Arc<Runs>>,
    /// For each other origin, its runs to A and to B.
    pub others: Vec<(Arc<Runs>, Arc<Runs>)>,
}

impl Routes {
    /// The offset on B for a group that has read all below `offset` on A.
    pub fn translate(&self, offset: Offset) -> Offset {
        let into_b = || self.others.iter().map(|(_, to_b)| to_b).chain([&self.forward]);
        let written_on_b = self.reverse.as_ref().map(|reverse| {
            // The reverse link may not have passed the copies on B yet, but they are not B's own records.
            let mut first_unread = reverse.back(offset);
            while let Some(end) = into_b().find_map(|runs| runs.end_of_copies(first_unread)) {
                first_unread = end;
            }
            first_unread
        });
        let written_elsewhere = self.others.iter().map(|(to_a, to_b)| to_b.forward(to_a.back(offset)));
        written_elsewhere.chain(written_on_b).fold(self.forward.forward(offset), Offset::min)
    }

    /// How many of the records that the group read below `offset` on A lie at or above `start` on B.
    /// Where runs are inexact, the count is only close.
    pub fn replay(&self, offset: Offset, start: Offset) -> Offset {
        let others = self.others.iter().map(|(to_a, to_b)| (to_b, to_a.back(offset)));
        let copies =
            others.chain([(&self.forward, offset)]).map(|(runs, read)| runs.copies_in(start..runs.forward(read)));
        copies.chain(self.reverse.iter().map(|reverse| reverse.originals_in(start..reverse.back(offset)))).sum()
    }
}

#[cfg(test)]
mod tests;
