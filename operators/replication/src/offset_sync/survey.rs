//! What one cluster shows of the groups at one moment.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::timeout;
use twinlog_engine::operator::Passing;
use twinlog_engine::{Error, Result};
use twinlog_kafka::{Commit, Metadata};

use super::sides::Side;
use crate::sites::Site;
use crate::state::{GroupKey, passing};

/// Once some answers are in, this long without another ends the wait for the rest.
const STRAGGLER_TIME: Duration = Duration::from_secs(1);

pub struct Survey<'a> {
    pub site: &'a Site,
    pub metadata: Arc<Metadata>,
    pub is_lost: bool,
    /// Every group, and whether it has members.
    pub groups: HashMap<String, bool>,
    /// The pipelines whose workers have a group here. Kafka drops one a week after its last member has left.
    pub pipelines: HashSet<String>,
    pub commits: HashMap<GroupKey, Commit>,
    pub unread_groups: HashMap<Arc<str>, Error>,
    pub unread_slots: HashMap<usize, Error>,
}

impl<'a> Survey<'a> {
    pub async fn list(site: &'a Site) -> Result<Self> {
        let (metadata, groups) = tokio::try_join!(site.client.metadata(), site.client.groups()).map_err(passing)?;
        let workers = groups.keys().filter(|group| !group.ends_with(".progress"));
        let pipelines =
            workers.filter_map(|group| Some(group.strip_prefix("twinlog.")?.rsplit_once('.')?.0.to_owned()));
        let (commits, unread_groups, unread_slots) = Default::default();
        Ok(Self {
            site,
            metadata,
            is_lost: false,
            pipelines: pipelines.collect(),
            groups,
            commits,
            unread_groups,
            unread_slots,
        })
    }

    /// Asks even for groups that are not listed, since a list leaves out those whose coordinator is moving.
    pub async fn read_offsets(&mut self, groups: &BTreeSet<Arc<str>>) {
        let client = &self.site.client;
        for (group, answer) in
            ask_all(groups, |group| async move { client.committed(group).await.map_err(passing) }).await
        {
            let key =
                |commit: &Commit| GroupKey { group: group.clone(), topic: commit.topic.clone(), index: commit.index };
            match answer {
                Ok(commits) => self.commits.extend(commits.into_iter().map(|commit| (key(&commit), commit))),
                Err(error) => drop(self.unread_groups.insert(group.clone(), error)),
            }
        }
    }

    /// A commit of twinlog's is recorded before it is made, so the state must be read after the offsets.
    pub async fn read_state(&mut self, slots: &BTreeSet<usize>) {
        let answers = ask_all(slots, |&slot| self.site.state.catch_up(slot)).await;
        self.unread_slots = answers.into_iter().filter_map(|(&slot, answer)| Some((slot, answer.err()?))).collect();
    }

    pub fn has_members(&self, group: &str) -> bool {
        self.groups.get(group) == Some(&true)
    }

    pub fn side(&self, key: &GroupKey) -> Result<Side> {
        if let Some(error) = self.unread_groups.get(&key.group).or(self.unread_slots.get(&key.slot())) {
            return Err(retell(error));
        }
        let topic = self.metadata.topics.get(&key.topic).map(|topic| topic.id);
        let record = self.site.state.read(key.slot(), |view| view.groups.get(key).cloned())?;
        Ok(Side {
            cluster: self.metadata.cluster_id.clone(),
            is_lost: self.is_lost,
            has_members: self.has_members(&key.group),
            offset: self.commits.get(key).map(|commit| commit.offset),
            record: record.filter(|record| Some(record.topic) == topic),
        })
    }
}

/// Asks about many things at once. One whose broker is missing must not hold up the rest.
pub async fn ask_all<'q, Q: Ord, A, F: Future<Output = Result<A>>>(
    questions: &'q BTreeSet<Q>,
    ask: impl Fn(&'q Q) -> F,
) -> Vec<(&'q Q, Result<A>)> {
    let ask = |(index, question)| ask(question).map(move |answer| (index, answer));
    let mut asked: FuturesUnordered<_> = questions.iter().enumerate().map(ask).collect();
    let mut answers: Vec<_> = questions.iter().map(|_| None).collect();
    let mut next = asked.next().await;
    while let Some((index, answer)) = next {
        answers[index] = Some(answer);
        next = timeout(STRAGGLER_TIME, asked.next()).await.ok().flatten();
    }
    let late = || Err(anyhow!("its broker does not answer").context(Passing));
    questions.iter().zip(answers).map(|(question, answer)| (question, answer.unwrap_or_else(late))).collect()
}

/// A copy of an error that several groups suffer from.
pub(super) fn retell(error: &Error) -> Error {
    if error.is::<Passing>() { anyhow!("{}", error.root_cause()).context(Passing) } else { anyhow!("{error:#}") }
}
