//! Where each group reads, and how ready its standbys are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use twinlog_engine::operator::Partition;
use twinlog_engine::{Offset, Result};

use super::{Down, STALE_AGE, seconds_since};
use crate::clock;
use crate::mesh::Mesh;
use crate::moves::Moved;
use crate::offset_sync::{OffsetSync, Round, SOURCE, Survey, TARGET, Verdict, decide};
use crate::pulse::Pulses;
use crate::route::Route;
use crate::state::{Arrival, GroupKey, Mover, View};

#[derive(Default, Serialize)]
pub struct GroupStatus {
    pub group: Arc<str>,
    pub state: GroupState,
    pub reason: Option<String>,
    /// The clusters that it reads on.
    pub active: BTreeSet<String>,
    pub members: bool,
    pub sync_age_seconds: Option<f64>,
    /// For each standby, how many records it would read again if its consumers started there now.
    pub replay: BTreeMap<String, Offset>,
    /// What was wrong with a move in the last hour, and the evidence.
    pub arrival: Option<Landing>,
    pub arrival_reason: Option<String>,
    pub last_move: Option<LastMove>,
}

/// From best to worst.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupState {
    #[default]
    Ready,
    /// A standby has no offset for it.
    Unplaced,
    /// A standby lacks records that it has not read.
    WouldSkip,
    Unknown,
    Stale,
    Conflict,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    Early,
    Jumped,
}

#[derive(Serialize)]
pub struct LastMove {
    pub how: Mover,
    pub at: String,
    pub to: String,
    pub partitions: Vec<Moved>,
}

#[derive(Default)]
struct Groups(BTreeMap<Arc<str>, GroupStatus>);

pub(super) async fn look(mesh: &Mesh, down: &Down<'_>) -> Vec<GroupStatus> {
    let routes: Vec<_> = mesh.routes.iter().filter_map(|route| Some((route, route.group_sync()?))).collect();
    let routes: Vec<_> = routes.into_iter().filter(|(route, _)| !down.contains_key(route.link.to.name())).collect();
    let is_up = |route: &Route| !down.contains_key(route.link.from.name());
    let partitions =
        join_all(routes.iter().map(async |(route, _)| {
            if is_up(route) { route.partitions().await.unwrap_or_default() } else { Vec::new() }
        }))
        .await;
    let rounds = routes.iter().zip(&partitions).map(|(&(route, sync), partitions)| async move {
        match down.get(route.link.from.name()) {
            Some(error) => Err(anyhow::anyhow!("{}", error.root_cause())),
            None => Round::once(sync, partitions, None).await,
        }
    });
    let mut groups = Groups::default();
    for (round, &(route, sync)) in join_all(rounds).await.into_iter().zip(&routes) {
        // A state that cannot be read is the link's error.
        let pulses = route.pulses().unwrap_or_default();
        match round {
            Ok(round) => groups.add_round(&round, &pulses),
            Err(error) => groups.add_target_alone(route, sync, &pulses, &error.root_cause().to_string()).await,
        }
    }
    groups.add_arrivals(mesh);
    groups.0.into_values().filter(|group| !group.active.is_empty() || group.state != GroupState::Ready).collect()
}

impl Groups {
    fn entry(&mut self, group: &Arc<str>) -> &mut GroupStatus {
        self.0.entry(group.clone()).or_insert_with(|| GroupStatus { group: group.clone(), ..GroupStatus::default() })
    }

    fn add_round(&mut self, round: &Round, pulses: &Pulses) {
        for (key, source) in &round.positions {
            let group = self.entry(&key.group);
            group.members |= round.surveys().any(|survey| survey.has_members(&key.group));
            if let Err(error) = group.add_position(key, source, round, pulses) {
                group.worsen(GroupState::Unknown, || error.root_cause().to_string());
                group.add_sync_age(key, pulses);
            }
        }
        for (group, error) in &round.source.unread_groups {
            self.entry(group).worsen(GroupState::Unknown, || error.root_cause().to_string());
        }
    }

    /// For a link whose source cannot be seen: what was recorded of its groups, and what they have done since.
    async fn add_target_alone(&mut self, route: &Route, sync: &OffsetSync, pulses: &Pulses, cause: &str) {
        let link = &route.link;
        let source_id = link.to.remembered_id(&link.pipeline, link.from.name()).await.ok().flatten();
        let mut records = link.to.state.gather(|view: &View| view.groups.clone().into_iter().collect());
        records.retain(|(key, _)| sync.groups.covers(&key.group) && route.topics.covers(&key.topic));
        let Ok(mut survey) = Survey::list(&link.to).await else { return };
        survey.read_offsets(&records.iter().map(|(key, _)| key.group.clone()).collect()).await;
        for (key, record) in records {
            let (group, has_members) = (self.entry(&key.group), survey.has_members(&key.group));
            group.members |= has_members;
            if record.active == survey.metadata.cluster_id {
                group.active.insert(link.to.name().to_owned());
                group.worsen(GroupState::Unknown, || cause.to_owned());
            } else if Some(&record.active) == source_id.as_ref() {
                group.active.insert(link.from.name().to_owned());
                group.worsen(GroupState::Unknown, || cause.to_owned());
                group.add_sync_age(&key, pulses);
                if has_members || survey.commits.get(&key).map(|commit| commit.offset) > record.ceiling {
                    group.land(Landing::Early, || format!("it reads on {} with no `twinlog failover`", link.to.name()));
                }
            }
        }
    }

    /// Of each position, only the last move counts.
    fn add_arrivals(&mut self, mesh: &Mesh) {
        let mut last = BTreeMap::<GroupKey, (&str, Arrival)>::new();
        for (name, site) in mesh.sites.iter().filter(|(name, _)| !mesh.routes_to(name).is_empty()) {
            for (key, arrival) in site.state.gather(|view: &View| view.arrivals.clone().into_iter().collect()) {
                if last.get(&key).is_none_or(|(_, other)| other.term < arrival.term) {
                    last.insert(key, (name, arrival));
                }
            }
        }
        for (key, (to, arrival)) in last {
            let Some(group) = self.0.get_mut(&key.group) else { continue };
            let (how, at, place) =
                (arrival.how, clock::text(arrival.at), format!("{}/{} on {to}", key.topic, key.index));
            let last_move =
                group.last_move.get_or_insert(LastMove { how, at, to: to.to_owned(), partitions: Vec::new() });
            last_move.partitions.push(Moved::new(&key, &arrival));
            match arrival.explain_jump() {
                _ if !arrival.is_recent() => {}
                Some(jump) => group.land(Landing::Jumped, || format!("in {place} {jump}")),
                None if arrival.is_early => {
                    group.land(Landing::Early, || format!("it began to read {place} before it was ready to move"))
                }
                None => {}
            }
        }
    }
}

impl GroupStatus {
    fn add_position<'a>(
        &mut self,
        key: &GroupKey,
        source: &'a Partition,
        round: &Round<'a>,
        pulses: &Pulses,
    ) -> Result<()> {
        let sides = round.sides(key)?;
        let side = match decide(&sides) {
            Verdict::Active { side, .. } if sides[side].offset.is_some() || sides[side].has_members => side,
            Verdict::Active { .. } | Verdict::Elsewhere => return Ok(()),
            Verdict::Conflict(conflict) => {
                self.active
                    .extend(sides.iter().filter(|side| side.has_members).map(|side| round.name_of(side).to_owned()));
                self.worsen(GroupState::Conflict, || conflict.explain().to_owned());
                return Ok(());
            }
        };
        self.active.insert(round.name_of(&sides[side]).to_owned());
        let (SOURCE, Some(offset), standby) = (side, sides[SOURCE].offset, round.target.site.name()) else {
            return Ok(());
        };
        self.add_sync_age(key, pulses);
        match (round.placing(source)?, sides[TARGET].offset) {
            (None, _) => {}
            (Some(_), None) => {
                self.worsen(GroupState::Unplaced, || format!("it has no offset in {source} on {standby}"))
            }
            (Some(placing), Some(start)) => {
                *self.replay.entry(standby.to_owned()).or_default() += placing.routes.replay(offset, start);
                if let skip @ 1.. = placing.skipped(offset) {
                    self.worsen(GroupState::WouldSkip, || {
                        format!("{standby} lacks {skip} of its unread records in {source}")
                    });
                }
            }
        }
        Ok(())
    }

    fn add_sync_age(&mut self, key: &GroupKey, pulses: &Pulses) {
        let groups = pulses.for_slot(key.slot()).map(|pulse| &pulse.groups);
        let synced = groups.and_then(|groups| groups.of(&key.group));
        if let Some(age) = synced.map(seconds_since) {
            self.sync_age_seconds = Some(self.sync_age_seconds.map_or(age, |other| other.max(age)));
        }
        if synced.is_none_or(|synced| clock::age(synced) >= STALE_AGE) {
            let reason = groups.and_then(|groups| groups.laggard(&key.group)?.reason.clone()).or(self.reason.clone());
            self.worsen(GroupState::Stale, || reason.unwrap_or_else(|| "no worker is syncing it".into()));
        }
    }

    fn worsen(&mut self, state: GroupState, reason: impl FnOnce() -> String) {
        if state > self.state {
            (self.state, self.reason) = (state, Some(reason()));
        }
    }

    fn land(&mut self, landing: Landing, reason: impl FnOnce() -> String) {
        if Some(landing) > self.arrival {
            (self.arrival, self.arrival_reason) = (Some(landing), Some(reason()));
        }
    }
}
