//! Decides which side a group reads a partition on, and so what a link may do to its target.
//!
//! Kafka keeps no commit time and offers no compare-and-swap, so twinlog tells its own commits from a consumer's by
//! what it recorded beforehand: see [`Ownership`].

use std::sync::Arc;

use twinlog_engine::Offset;
use twinlog_engine::operator::Partition;

use crate::state::Ownership;

/// What one cluster shows of one group and partition.
#[derive(Clone, Debug)]
pub struct Side {
    pub cluster: Arc<str>,
    /// Whether a failover has declared it lost. Nothing that it shows can then make it the active side.
    pub is_lost: bool,
    pub has_members: bool,
    pub offset: Option<Offset>,
    pub record: Option<Ownership>,
}

impl Side {
    /// What to record on this side, whose partition is `here`, to say that the group is on `active`.
    pub fn next_record(&self, term: u64, active: &Side, here: &Partition) -> Ownership {
        let last = self.record.clone().unwrap_or_default();
        let left = if last.term == term { last.left } else { self.offset };
        Ownership {
            term,
            active: active.cluster.clone(),
            active_offset: active.offset,
            left,
            topic: here.topic_id,
            ..last
        }
    }
}

impl Ownership {
    /// Notes that twinlog is about to commit `offset` in the place of `replaced`.
    pub fn place(&mut self, offset: Offset, replaced: Option<Offset>) {
        (self.ceiling, self.placed) = (self.ceiling.max(replaced).max(Some(offset)), Some(offset));
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The index of the active side, and the term under which it is.
    Active { side: usize, term: u64 },
    /// The group has no offset, or is active on a cluster that cannot be seen.
    Elsewhere,
    /// Nothing may be touched.
    Conflict(Conflict),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conflict {
    MembersOnBoth,
    BothMoved,
    NeverPlaced,
    MembersOnLost,
}

impl Conflict {
    pub fn explain(self) -> &'static str {
        match self {
            Self::MembersOnBoth => "it is active on both sides; stop its consumers on one",
            Self::BothMoved => "it has moved on both sides and has no members; choose one with `twinlog switch`",
            Self::NeverPlaced => {
                "it has an offset on a standby that twinlog never placed; choose a side with `twinlog switch`"
            }
            Self::MembersOnLost => "it has members on a cluster that was declared lost; stop them",
        }
    }
}

/// The highest term that is recorded, and its active cluster if the records agree on one.
pub fn ruling(sides: &[Side]) -> (u64, Option<&Arc<str>>) {
    let records = || sides.iter().filter_map(|side| side.record.as_ref());
    let term = records().map(|record| record.term).max().unwrap_or(0);
    let mut rulings = records().filter(|record| record.term == term).map(|record| &record.active);
    (term, rulings.next().filter(|first| rulings.all(|other| other == *first)))
}

pub fn decide(sides: &[Side]) -> Verdict {
    let those = |test: &dyn Fn(&Side) -> bool| {
        (0..sides.len()).filter(|&side| !sides[side].is_lost && test(&sides[side])).collect::<Vec<_>>()
    };
    let (term, ruling) = ruling(sides);
    let is_ruled = |side: &Side| Some(&side.cluster) == ruling;
    let active = |side: usize| Verdict::Active { side, term: term + u64::from(!is_ruled(&sides[side])) };
    // A record of an earlier term was made before this side's own time as the active one.
    let standby_record = |side: &Side| side.record.clone().filter(|record| record.term == term && !is_ruled(side));

    if sides.iter().any(|side| side.is_lost && side.has_members) {
        return Verdict::Conflict(Conflict::MembersOnLost);
    }
    let with_members = those(&|side| side.has_members);
    if with_members.len() > 1 {
        return Verdict::Conflict(Conflict::MembersOnBoth);
    }
    if !those(&|side| side.offset.is_some() && standby_record(side).is_some_and(|it| it.ceiling.is_none())).is_empty() {
        return Verdict::Conflict(Conflict::NeverPlaced);
    }
    if let [side] = with_members[..] {
        return active(side);
    }
    if ruling.is_none() {
        return match those(&|side| side.offset.is_some())[..] {
            [] => Verdict::Elsewhere,
            [side] => active(side),
            _ => Verdict::Conflict(Conflict::BothMoved),
        };
    }
    let ruled = those(&is_ruled).pop();
    let active_offset = ruled.and_then(|side| sides[side].offset);
    let is_as_recorded = |record: Ownership| active_offset.is_none() || active_offset == record.active_offset;
    match those(&|side| standby_record(side).is_some_and(|record| side.offset > record.ceiling))[..] {
        [] => ruled.map_or(Verdict::Elsewhere, active),
        [side] if standby_record(&sides[side]).is_some_and(is_as_recorded) => active(side),
        _ => Verdict::Conflict(Conflict::BothMoved),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn side(cluster: &str, offset: Option<Offset>) -> Side {
        Side { cluster: cluster.into(), is_lost: false, has_members: false, offset, record: None }
    }

    fn with_members(side: Side) -> Side {
        Side { has_members: true, ..side }
    }

    /// A standby of `active`, which stood at 100.
    fn standby(side: Side, term: u64, active: &str, ceiling: Option<Offset>) -> Side {
        let record =
            Ownership { term, active: active.into(), active_offset: Some(100), ceiling, ..Ownership::default() };
        Side { record: Some(record), ..side }
    }

    fn active(side: usize, term: u64) -> Verdict {
        Verdict::Active { side, term }
    }

    #[test]
    fn members_decide_and_a_change_of_side_raises_the_term() {
        let (a, b) = (side("a", Some(100)), standby(side("b", Some(90)), 4, "a", Some(90)));
        assert_eq!(decide(&[with_members(a.clone()), b.clone()]), active(0, 4));
        assert_eq!(decide(&[a.clone(), with_members(b.clone())]), active(1, 5));
        assert_eq!(decide(&[with_members(a), with_members(b)]), Verdict::Conflict(Conflict::MembersOnBoth));
    }

    #[test]
    fn with_nothing_recorded_the_only_offset_decides_and_two_yield_to_members() {
        assert_eq!(decide(&[side("a", None), side("b", Some(5))]), active(1, 1));
        assert_eq!(decide(&[side("a", Some(5)), side("b", Some(7))]), Verdict::Conflict(Conflict::BothMoved));
        assert_eq!(decide(&[with_members(side("a", Some(5))), side("b", Some(7))]), active(0, 1));
    }

    #[test]
    fn a_standby_becomes_active_only_above_its_ceiling_and_while_the_active_side_stands_still() {
        let b = |offset| standby(side("b", offset), 4, "a", Some(90));
        for offset in [None, Some(10), Some(90)] {
            assert_eq!(decide(&[side("a", Some(100)), b(offset)]), active(0, 4));
        }
        assert_eq!(decide(&[side("a", Some(100)), b(Some(91))]), active(1, 5));
        assert_eq!(decide(&[side("a", Some(101)), b(Some(91))]), Verdict::Conflict(Conflict::BothMoved));
    }

    #[test]
    fn the_highest_term_rules_and_an_old_ceiling_says_nothing() {
        let a = standby(side("a", Some(500)), 3, "b", Some(50));
        let b = standby(side("b", Some(100)), 5, "b", Some(90));
        assert_eq!(decide(&[a, b]), active(1, 5));
    }

    #[test]
    fn an_offset_that_was_never_placed_yields_to_nobody() {
        let sides = |offset| [with_members(side("a", Some(100))), standby(side("b", offset), 1, "a", None)];
        assert_eq!(decide(&sides(Some(7))), Verdict::Conflict(Conflict::NeverPlaced));
        assert_eq!(decide(&sides(None)), active(0, 1));
    }

    #[test]
    fn a_group_that_is_deleted_on_its_active_side_is_not_brought_back() {
        assert_eq!(decide(&[side("a", None), standby(side("b", Some(90)), 4, "a", Some(90))]), active(0, 4));
    }

    #[test]
    fn nothing_on_a_lost_cluster_makes_it_the_active_side() {
        let lost = |offset| Side { is_lost: true, ..standby(side("a", Some(offset)), 4, "b", Some(90)) };
        let survivor = side("b", Some(100));
        assert_eq!(decide(&[lost(500), survivor.clone()]), active(1, 4));
        assert_eq!(decide(&[with_members(lost(90)), survivor]), Verdict::Conflict(Conflict::MembersOnLost));
    }

    #[test]
    fn a_group_that_is_active_on_an_unseen_cluster_is_left_alone() {
        let sides = [side("a", Some(100)), standby(side("b", Some(90)), 4, "c", Some(90))];
        assert_eq!(decide(&sides), Verdict::Elsewhere);
    }
}
