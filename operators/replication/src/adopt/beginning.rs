//! One link's first checkpoint in one partition, and the runs that go with it.

use twinlog_engine::operator::{Partition, Placement};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Isolation, Place};

use super::Adopted;
use super::log::Log;
use crate::route::Route;
use crate::runs::Runs;
use crate::source::Cursor;
use crate::state::{AllRuns, Entry, LaneKey, TopicIds};

pub(super) struct Beginning<'a> {
    pub route: &'a Route,
    source: Partition,
    runs: Option<AllRuns>,
    pub report: Adopted,
}

impl<'a> Beginning<'a> {
    pub(super) fn at(route: &'a Route, source: &Log, start: Offset) -> Self {
        let (from, to) = (route.link.from.name().to_owned(), route.link.to.name().to_owned());
        let (topic, partition) = (source.partition.topic.clone(), source.partition.index);
        let report = Adopted { from, to, topic, partition, start, ..Adopted::default() };
        Self { route, source: source.partition.clone(), runs: None, report }
    }

    /// For a link that reads the copies. Its runs say that it has copied nothing below `start`.
    pub(super) async fn past_copies(
        route: &'a Route,
        source: &Log<'_>,
        start: Offset,
        doubt: Option<String>,
    ) -> Result<Self> {
        let (mut beginning, client) = (Self::at(route, source, start), &route.link.to.client);
        (beginning.report.reads_copies, beginning.report.doubt) = (true, doubt);
        if let Some(partition) = client.metadata().await?.partition(&source.partition.topic, source.partition.index) {
            let (mut runs, end) =
                (Runs::default(), client.offset(&partition, Place::End(Isolation::Uncommitted)).await?);
            runs.add(&Placement { partition: partition.clone(), source: 0..start, target: 0..end, runs: Vec::new() });
            beginning.set_runs(&runs, &partition);
        }
        Ok(beginning)
    }

    pub(super) fn set_runs(&mut self, runs: &Runs, target: &Partition) {
        let topics = TopicIds { source: self.source.topic_id, target: target.topic_id };
        self.runs = Some(AllRuns { topics, runs: runs.pack(0) });
    }

    /// The runs go first, so that no checkpoint is without them, and under term 0, which any lane's supersede.
    pub(super) async fn save(&self) -> Result<()> {
        let key = LaneKey::mirrored(&self.source);
        if let Some(runs) = &self.runs {
            self.route.link.to.state.write(key.slot(), vec![Entry::Runs(key, 0, runs.clone())]).await?;
        }
        let first = Cursor::take_over_at(&self.source, self.report.start);
        self.route.change_checkpoint(&self.source, |saved| Ok(saved.is_none().then(|| first.clone()))).await
    }
}
