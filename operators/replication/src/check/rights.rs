//! Asks each cluster what we may do, and notes what is missing.
//!
//! Kafka lists nothing that we may not describe. So we also ask about the names that the file or the other side shows,
//! and about each pattern's prefix.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use parking_lot::Mutex;
use twinlog_kafka::Operation;

use super::Direction;
use super::grants;
use super::needs::Need;
use super::report::{Findings, Kind, Level};
use super::scope::{Class, Scope};
use super::survey::Survey;

/// What one cluster withholds, with the strongest reason to want it.
type Missing = BTreeMap<(Scope, Operation), (Level, &'static str)>;

pub(super) struct Rights<'a> {
    findings: &'a Findings,
    /// By the cluster's name.
    missing: Mutex<BTreeMap<String, Missing>>,
}

impl<'a> Rights<'a> {
    pub fn new(findings: &'a Findings) -> Self {
        Self { findings, missing: Mutex::default() }
    }

    pub async fn check(&self, direction: &Direction<'_>) {
        let sides = [direction.source, direction.target].into_iter().zip(direction.own_needs());
        let own = sides.flat_map(|(side, all)| all.into_iter().map(move |(scope, needs)| (side, scope, needs)));
        tokio::join!(
            join_all(own.map(async |(side, scope, needs)| self.require(side, &scope, needs, Level::Fail).await)),
            join_all(Class::ALL.map(|class| self.check_selected(direction, class))),
        );
    }

    async fn check_selected(&self, direction: &Direction<'_>, class: Class) {
        let on_source: BTreeSet<_> = direction.selected(class, direction.source).collect();
        let shown: BTreeSet<_> = direction.selected(class, direction.target).chain(on_source.clone()).collect();
        let written = class.scopes_of(class.selection(direction.route));
        let scopes: BTreeSet<_> = shown.iter().map(|name| class.named(name)).chain(written).collect();

        let check = async |scope: &Scope| {
            // Rights that were granted name by name serve for today.
            let has_names = shown.range(scope.text()..).next().is_some_and(|name| name.starts_with(scope.text()));
            let worst = if scope.is_prefix && has_names { Level::Warn } else { Level::Fail };
            let [source, target] = direction.needs(class, scope);
            let is_seen = self.require(direction.source, scope, source, worst).await;
            let is_absent = is_seen && !scope.is_prefix && !on_source.contains(scope.text());
            if !is_absent {
                self.require(direction.target, scope, target, worst).await;
            }
        };
        join_all(scopes.iter().map(check)).await;
    }

    /// Notes the needs that are not met, as no worse than `worst`. Returns whether we would see what is in the scope.
    async fn require(&self, side: Option<&Survey>, scope: &Scope, needs: Vec<Need>, worst: Level) -> bool {
        let Some(side) = side else { return false };
        let (real, what) = (scope.real_on(&side.site), format!("rights on {}", side.name()));
        let Some(mut rights) = self.findings.known(&real, &what, side.site.client.rights(&scope.example()).await)
        else {
            return false;
        };
        if needs.iter().any(|need| need.operation == Operation::Create) && !rights.contains(&Operation::Create) {
            let may_create =
                self.findings.known(&real, &what, side.reached.probe.may_create(real.example().name()).await);
            rights.extend((may_create != Some(false)).then_some(Operation::Create));
        }
        let mut missing = self.missing.lock();
        for need in needs.iter().filter(|need| !rights.contains(&need.operation)) {
            let reason = (need.level.max(worst), need.purpose);
            let noted = missing.entry(side.name().into()).or_default().entry((real.clone(), need.operation));
            noted.and_modify(|noted| *noted = reason.min(*noted)).or_insert(reason);
        }
        rights.contains(&Operation::Describe)
    }

    /// Adds the findings, and returns each cluster's commands that would grant what is missing.
    pub fn report(self, surveys: &[Survey]) -> BTreeMap<String, Vec<String>> {
        let (mut all, mut commands) = (self.missing.into_inner(), BTreeMap::new());
        for survey in surveys {
            let (cluster, principal) = (survey.name(), &survey.reached.principal);
            let Some(mut missing) = all.remove(cluster) else { continue };
            drop_implied(&mut missing);
            let mut lacks = BTreeMap::<_, Vec<_>>::new();
            for ((scope, operation), reason) in &missing {
                lacks.entry((scope, reason)).or_default().push(operation.to_string());
            }
            for ((scope, (level, purpose)), operations) in lacks {
                let problem = format!("{principal} lacks {} on {cluster}, needed {purpose}", operations.join(", "));
                self.findings.add(*level, Kind::Rights, scope, problem, format!("run the commands for {cluster}"));
            }
            commands.insert(cluster.to_owned(), grants::commands(&survey.reached, missing.into_keys().collect()));
        }
        commands
    }
}

/// Describe need not be asked for beside an operation that brings it.
fn drop_implied(missing: &mut Missing) {
    let brings_describe =
        |operation| operation != Operation::Describe && grants::implies(operation, Operation::Describe);
    let implying = missing.keys().filter(|(_, operation)| brings_describe(*operation));
    for implied in Vec::from_iter(implying.map(|(scope, _)| (scope.clone(), Operation::Describe))) {
        missing.remove(&implied);
    }
}
