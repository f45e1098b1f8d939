//! Notes each group's first commit after a move, and whether it went on from where it was placed.
//! This needs the link's target only, since after a failover the source is gone.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::sleep;
use tracing::{debug, warn};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use super::OffsetSync;
use super::survey::{Survey, ask_all};
use crate::clock::age;
use crate::state::{Arrival, Entry, FirstCommit, GroupKey, Jump, View};

const EVERY: Duration = Duration::from_millis(500);
/// Until then, a lower offset may be a late commit of twinlog's own, which `switch` is about to mend.
const SETTLING_TIME: Duration = Duration::from_secs(2);

impl Arrival {
    /// Whether it is still watched and reported.
    pub fn is_recent(&self) -> bool {
        age(self.at) < Duration::from_secs(3600)
    }

    /// What was wrong with the first commit, if anything.
    pub fn explain_jump(&self) -> Option<String> {
        let (FirstCommit { offset, jump }, placed) = (self.first?, self.placed);
        let sign = match jump? {
            Jump::Back => format!("so it reads {} records again", placed - offset),
            Jump::PastTheEnd => "beyond the log's end, so it will skip records".into(),
            Jump::CarriedOver => format!("close to its offset on {}, so it may have skipped records", self.from),
        };
        Some(format!("it was placed at {placed} and then committed {offset}, {sign}"))
    }

    /// Members fetch the committed offset when they join, so only other consumers can carry one over.
    fn judge(&self, offset: Offset, end: Offset, has_members: bool) -> Option<Jump> {
        let is_near = |left: Offset| (left..left + (left - self.placed)).contains(&offset);
        match () {
            () if offset > end => Some(Jump::PastTheEnd),
            () if offset < self.placed => Some(Jump::Back),
            () => (!has_members && self.left.is_some_and(is_near)).then_some(Jump::CarriedOver),
        }
    }
}

impl OffsetSync {
    pub(super) async fn keep_watching_arrivals<T>(&self) -> T {
        loop {
            sleep(EVERY).await;
            if let Err(error) = self.note_first_commits().await {
                debug!("{}: {error:#}", self.name);
            }
        }
    }

    async fn note_first_commits(&self) -> Result<()> {
        let (site, awaited) = (&self.link.to, self.awaited());
        if awaited.is_empty() {
            return Ok(());
        }
        let mut survey = Survey::list(site).await?;
        survey.read_offsets(&awaited.iter().map(|(key, _)| key.group.clone()).collect()).await;
        let has_committed = |(key, arrival): &(GroupKey, Arrival)| {
            let is_new = |offset| offset > arrival.placed || offset < arrival.placed && age(arrival.at) > SETTLING_TIME;
            survey.commits.get(key).is_some_and(|commit| is_new(commit.offset))
        };
        let slots: BTreeSet<_> = awaited.iter().filter(|it| has_committed(it)).map(|(key, _)| key.slot()).collect();
        if slots.is_empty() {
            return Ok(());
        }
        // The commit is twinlog's own if the group has moved away again, and a member's if one has joined meanwhile.
        ask_all(&slots, |&slot| site.state.catch_up(slot)).await.into_iter().try_for_each(|(_, outcome)| outcome)?;
        let members = site.client.groups().await?;
        let note = async |(key, mut arrival): (GroupKey, Arrival)| {
            let (offset, partition) = (survey.commits[&key].offset, survey.metadata.partition(&key.topic, key.index)?);
            let end = site.client.offset(&partition, Place::End(Isolation::Uncommitted)).await.ok()?;
            let has_members = [&survey.groups, &members].iter().any(|all| all.get(&*key.group) == Some(&true));
            arrival.first = Some(FirstCommit { offset, jump: arrival.judge(offset, end, has_members) });
            if let Some(jump) = arrival.explain_jump() {
                warn!("{}: group {} jumped in {partition} on {}: {jump}", self.name, key.group, site.name());
            }
            Some((key.slot(), Entry::Arrival(key, arrival)))
        };
        let committed = self
            .awaited()
            .into_iter()
            .filter(|it| awaited.binary_search_by_key(&&it.0, |it| &it.0).is_ok() && has_committed(it));
        let notes = futures::future::join_all(committed.map(note)).await;
        site.state.write_all(notes.into_iter().flatten().collect::<Vec<_>>()).await
    }

    /// The groups that have come from the link's source, are still here, and have not committed since. By key.
    fn awaited(&self) -> Vec<(GroupKey, Arrival)> {
        let mut awaited = self.link.to.state.gather(|view: &View| {
            let arrivals = view.arrivals.iter().filter(|(key, arrival)| {
                let is_here = || view.groups.get(key).is_some_and(|record| record.term == arrival.term);
                arrival.first.is_none() && arrival.from == self.link.from.name() && arrival.is_recent() && is_here()
            });
            arrivals.map(|(key, arrival)| (key.clone(), arrival.clone())).collect()
        });
        awaited.retain(|(key, _)| self.groups.covers(&key.group));
        awaited.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        awaited
    }
}
