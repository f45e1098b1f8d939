//! `twinlog check`: holds a pipeline against its clusters, and writes nothing.
//!
//! Each cluster is surveyed first, and every check then goes as far as the surveys allow. So no problem hides another.

mod clusters;
mod grants;
mod needs;
mod patterns;
mod positions;
mod report;
mod rights;
mod scope;
mod settings;
mod survey;
mod writers;

use std::collections::BTreeSet;

use futures::future::join_all;
use twinlog_engine::Result;
use twinlog_engine::pipeline::Pipeline;
use twinlog_kafka::Clusters;

use self::report::Findings;
pub use self::report::{Cluster, Excluded, Finding, Kind, Level, Report};
use self::rights::Rights;
use self::scope::Class;
use self::survey::Survey;
use crate::mesh::Mesh;
use crate::mirror::MirrorConfig;
use crate::route::Route;
use crate::topic_sync::{self, TopicSync};

/// A route, with the surveys of those of its two clusters that can be used.
struct Direction<'a> {
    route: &'a Route,
    sync: Option<&'a TopicSync>,
    source: Option<&'a Survey>,
    target: Option<&'a Survey>,
}

/// `None` if the pipeline mirrors nothing.
pub async fn check(pipeline: &Pipeline) -> Result<Option<Report>> {
    let (Mesh { shared, routes, sites }, findings) = (Mesh::of(pipeline)?, &Findings::default());
    let configs = pipeline.places::<MirrorConfig>(&shared).find_map(|(_, place)| place.section::<Clusters>());
    let Some(configs) = configs else { return Ok(None) };
    let syncs = TopicSync::all(pipeline, &shared)?;

    let visits = sites.iter().map(|(name, site)| Survey::take(site, &configs.0[name], &routes, findings));
    let (clusters, surveys): (Vec<_>, Vec<_>) = join_all(visits).await.into_iter().unzip();
    let surveys = clusters::tell_apart(surveys.into_iter().flatten().collect(), findings);
    let directions: Vec<_> = routes.iter().map(|route| Direction::new(route, &syncs, &surveys)).collect();

    let rights = Rights::new(findings);
    let (backfills, drift, ..) = tokio::join!(
        join_all(directions.iter().map(|direction| positions::check(direction, findings))),
        join_all(directions.iter().map(|direction| direction.drift(findings))),
        join_all(directions.iter().map(|direction| rights.check(direction))),
        join_all(directions.iter().map(|direction| settings::check(direction, findings))),
        join_all(surveys.iter().map(|survey| clusters::check_state(survey, pipeline.name(), &surveys, findings))),
    );
    report_drift(drift.into_iter().flatten().flatten(), findings);
    directions.iter().for_each(|direction| clusters::check_link(direction, pipeline.workers().assignor, findings));
    Class::ALL.into_iter().for_each(|class| patterns::check(class, &directions, findings));

    let selected = |class| directions.iter().flat_map(|it| it.selected(class, it.source)).collect::<BTreeSet<_>>();
    let topics = selected(Class::Topic);
    Ok(Some(Report {
        clusters,
        topics: topics.len(),
        groups: selected(Class::Group).len(),
        backfill: backfills.into_iter().sum(),
        excluded: patterns::excluded(&directions, &topics),
        internal: patterns::internal(&directions),
        acls: rights.report(&surveys),
        findings: findings.take(),
    }))
}

impl<'a> Direction<'a> {
    fn new(route: &'a Route, syncs: &'a [TopicSync], surveys: &'a [Survey]) -> Self {
        let ends = [route.link.from.name(), route.link.to.name()];
        let sync = syncs.iter().find(|sync| [sync.link.from.name(), sync.link.to.name()] == ends);
        let [source, target] = ends.map(|name| surveys.iter().find(|survey| survey.name() == name));
        Self { route, sync, source, target }
    }

    /// The topics or groups that the route covers, among those that one of its sides shows.
    fn selected(&self, class: Class, side: Option<&'a Survey>) -> impl Iterator<Item = &'a str> + use<'a> {
        let selection = class.selection(self.route);
        side.and_then(|side| side.names(class)).into_iter().flatten().filter(|name| selection.covers(name))
    }

    async fn drift(&self, findings: &Findings) -> Option<Vec<topic_sync::Finding>> {
        let (sync, target) = (self.sync?, self.source.and(self.target)?);
        findings.known(target.name(), "drift", sync.findings().await)
    }
}

/// Leaves out the partition counts that have failed already.
fn report_drift(all: impl Iterator<Item = topic_sync::Finding>, findings: &Findings) {
    let failed = findings.subjects(Kind::Partitions);
    for drift in all.filter(|drift| !drift.subject.strip_prefix("topic ").is_some_and(|topic| failed.contains(topic))) {
        findings.warn(Kind::Drift, drift.subject, drift.message, drift.fix);
    }
}
