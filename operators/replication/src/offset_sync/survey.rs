//! What one cluster shows of the groups at one moment.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use twinlog_engine::Result;
use twinlog_kafka::{Commit, Metadata};

use super::sides::Side;
use crate::sites::Site;
use crate::state::{GroupKey, passing};

pub(super) struct Survey<'a> {
    pub site: &'a Site,
    pub metadata: Arc<Metadata>,
    /// Every group, and whether it has members.
    pub groups: HashMap<String, bool>,
    pub commits: HashMap<GroupKey, Commit>,
    /// The groups whose offsets could not be read, and why.
    pub failures: HashMap<Arc<str>, twinlog_kafka::Error>,
}

impl<'a> Survey<'a> {
    pub(super) async fn list(site: &'a Site) -> Result<Self> {
        let (metadata, groups) = tokio::try_join!(site.client.metadata(), site.client.groups()).map_err(passing)?;
        Ok(Self { site, metadata, groups, commits: HashMap::new(), failures: HashMap::new() })
    }

    /// Asks even for groups that are not listed, since a list leaves out those whose coordinator is moving.
    pub(super) async fn read_offsets(&mut self, groups: &BTreeSet<Arc<str>>) {
        let answers = join_all(groups.iter().map(|group| self.site.client.committed(group))).await;
        for (group, answer) in groups.iter().zip(answers) {
            let key =
                |commit: &Commit| GroupKey { group: group.clone(), topic: commit.topic.clone(), index: commit.index };
            match answer {
                Ok(commits) => self.commits.extend(commits.into_iter().map(|commit| (key(&commit), commit))),
                Err(error) => drop(self.failures.insert(group.clone(), error)),
            }
        }
    }

    /// A commit of twinlog's is recorded before it is made, so the state must be read after the offsets.
    pub(super) async fn read_state(&self, slots: &BTreeSet<usize>) -> Result<()> {
        try_join_all(slots.iter().map(|&slot| self.site.state.catch_up(slot))).await.map(drop)
    }

    pub(super) fn side(&self, key: &GroupKey) -> Result<Side> {
        let topic = self.metadata.topics.get(&key.topic).map(|topic| topic.id);
        let record = self.site.state.read(key.slot(), |view| view.groups.get(key).cloned())?;
        Ok(Side {
            cluster: self.metadata.cluster_id.clone(),
            has_members: self.groups.get(&*key.group) == Some(&true),
            offset: self.commits.get(key).map(|commit| commit.offset),
            record: record.filter(|record| Some(record.topic) == topic),
        })
    }
}
