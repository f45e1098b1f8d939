//! What a `switch` would do, going by one look at the clusters. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{anyhow, bail};
use futures::future::try_join_all;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Error, Offset, Result};
use twinlog_kafka::Commit;

use super::switch::Request;
use crate::offset_sync::{Round, SOURCE, Side, TARGET, Verdict, decide, ruling};
use crate::route::Route;
use crate::state::{Arrival, GroupKey, Mover, Ownership};

#[derive(Default)]
pub(super) struct Itinerary {
    /// The cluster whose position counts in a conflict.
    from: Option<String>,
    /// Every group that the pipeline syncs, and those among them that are to move.
    pub known: BTreeSet<String>,
    pub wanted: BTreeSet<Arc<str>>,
    /// Those of the wanted that have members elsewhere.
    pub running: BTreeSet<Arc<str>>,
    pub legs: BTreeMap<GroupKey, Leg>,
    /// Where a group is on the new side already.
    pub stays: BTreeMap<GroupKey, Stay>,
    pub obstacles: BTreeMap<Arc<str>, Error>,
}

/// One group's move in one partition.
pub(super) struct Leg {
    /// What is recorded before the commit, while the new side is still a standby, and what after it.
    pub before: Ownership,
    pub after: Ownership,
    pub commit: Commit,
    pub arrival: Arrival,
    pub skip: Offset,
    pub has_copied: bool,
    pub is_final: bool,
}

pub(super) struct Stay {
    /// What to record, if it takes that to end a conflict.
    pub ruling: Option<Ownership>,
    /// The move that brought it, while it has not read on.
    pub arrival: Option<Arrival>,
}

impl Itinerary {
    /// `routes` all lead to the new side. With `earlier`, the groups are taken to stand where they did then.
    pub(super) async fn look(routes: &[&Route], request: &Request<'_>, earlier: Option<&Self>) -> Result<Self> {
        let wanted = request.groups;
        let partitions = try_join_all(routes.iter().map(|route| route.partitions())).await?;
        let syncs: Vec<_> =
            routes.iter().map(|route| route.group_sync().expect("only these routes move groups")).collect();
        let rounds =
            syncs.iter().zip(&partitions).map(|(sync, partitions)| Round::once(sync, partitions, Some(wanted)));
        let mut itinerary = Self { from: request.from.map(Into::into), ..Self::default() };
        for ((round, sync), route) in try_join_all(rounds).await?.iter().zip(syncs).zip(routes) {
            for survey in round.surveys() {
                for group in survey.groups.keys().filter(|group| sync.groups.covers(group)) {
                    itinerary.known.insert(group.clone());
                    let is_running = survey.has_members(group) && !std::ptr::eq(survey, &round.target);
                    itinerary.running.extend((is_running && wanted.matches(group)).then(|| group.as_str().into()));
                }
            }
            for (group, error) in [&round.source, &round.target].into_iter().flat_map(|survey| &survey.unread_groups) {
                itinerary.obstacles.insert(group.clone(), anyhow!("{}", error.root_cause()));
            }
            for (key, source) in &round.positions {
                itinerary.known.insert(key.group.to_string());
                let left = earlier.and_then(|earlier| earlier.legs.get(key)?.arrival.left);
                if let Err(error) = itinerary.add(key, source, round, route, left) {
                    itinerary.obstacles.insert(key.group.clone(), error);
                }
            }
        }
        itinerary.wanted =
            itinerary.known.iter().filter(|group| wanted.matches(group)).map(|it| it.as_str().into()).collect();
        Ok(itinerary)
    }

    fn add<'a>(
        &mut self,
        key: &GroupKey,
        source: &'a Partition,
        round: &Round<'a>,
        route: &Route,
        left: Option<Offset>,
    ) -> Result<()> {
        let sides = round.sides(key)?;
        let Some(placing) = round.placing(source)? else { return Ok(()) };
        let named = sides.iter().position(|side| Some(round.name_of(side)) == self.from.as_deref());
        let Some((side, term)) = starting_side(&sides, named)? else { return Ok(()) };
        let (active, standby) = (&sides[side], &sides[TARGET]);
        match (side, round.source.commits.get(key)) {
            (SOURCE, Some(commit)) => {
                let left = left.unwrap_or(commit.offset);
                let (placed, has_copied) = (placing.translate(left), placing.routes.has_copied(left));
                if let Some(held) = route.store.held(source)?.filter(|_| !has_copied) {
                    bail!("it has read past the copy of {source}, which is held: {}", held.reason);
                }
                let mut before = standby.next_record(term, active, &placing.target);
                before.place(placed, standby.offset);
                let after = Ownership {
                    term: term + 1,
                    active: standby.cluster.clone(),
                    active_offset: Some(placed),
                    ..before.clone()
                };
                let arrival = Arrival {
                    term: after.term,
                    how: Mover::Switch,
                    at: SystemTime::now(),
                    from: round.name_of(active).to_owned(),
                    left: Some(left),
                    replaced: standby.offset,
                    placed,
                    replay: Some(placing.routes.replay(left, placed)),
                    is_early: false,
                    first: None,
                };
                let (commit, is_final) =
                    (Commit { offset: placed, ..commit.clone() }, placing.routes.is_final(left, placed));
                self.legs.insert(
                    key.clone(),
                    Leg { before, after, commit, arrival, skip: placing.skipped(left), has_copied, is_final },
                );
            }
            (TARGET, _) => {
                let is_conflict = matches!(decide(&sides), Verdict::Conflict(_));
                let arrival = route.link.to.state.read(key.slot(), |view| view.arrivals.get(key).cloned())?;
                let stay = Stay {
                    ruling: is_conflict.then(|| standby.next_record(term, standby, &placing.target)),
                    arrival: arrival.filter(|it| it.term == term && Some(it.placed) == standby.offset),
                };
                self.stays.insert(key.clone(), stay);
            }
            _ => {}
        }
        Ok(())
    }

    /// Where each leg starts.
    pub(super) fn commits(&self) -> impl Iterator<Item = (&GroupKey, Option<Offset>)> {
        self.legs.iter().map(|(key, leg)| (key, leg.arrival.left))
    }

    pub(super) fn groups_where(&self, test: impl Fn(&Leg) -> bool) -> impl Iterator<Item = &str> {
        self.legs.iter().filter(move |(_, leg)| test(leg)).map(|(key, _)| &*key.group)
    }
}

/// The side whose position counts, and a term under which that is beyond dispute. `None` if there is no position.
fn starting_side(sides: &[Side], named: Option<usize>) -> Result<Option<(usize, u64)>> {
    let find = |test: &dyn Fn(usize, &Side) -> bool| {
        Vec::from_iter((0..sides.len()).filter(|&side| !sides[side].is_lost && test(side, &sides[side])))
    };
    let (term, ruled) = ruling(sides);
    let candidates = match decide(sides) {
        Verdict::Active { side, term } => return Ok(Some((side, term))),
        Verdict::Elsewhere if find(&|_, side| side.offset.is_some()).is_empty() => return Ok(None),
        Verdict::Elsewhere => bail!("it is active on a cluster that is down or lost; use `twinlog failover`"),
        Verdict::Conflict(_) => [
            find(&|_, side| side.has_members),
            find(&|place, side| Some(place) == named && side.offset.is_some()),
            find(&|_, side| Some(&side.cluster) == ruled && side.offset.is_some()),
            find(&|_, side| side.offset.is_some()),
        ],
    };
    match candidates.iter().find(|found| found.len() == 1) {
        Some(found) => Ok(Some((found[0], term + 1))),
        None => bail!("it has offsets on several clusters; name the one whose position counts with --from"),
    }
}
