//! Checks the clusters themselves: that they answer, are new enough, and are the ones that they were.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use twinlog_engine::operator::{Passing, SLOTS};
use twinlog_engine::pipeline::Assignor;
use twinlog_kafka::{BrokerFacts, Certificate, ClusterConfig, Metadata, Probe, inspect};

use super::Direction;
use super::report::{Cluster, Findings, Kind};
use super::settings::cleans_by;
use super::survey::Survey;
use crate::clock;
use crate::link_id::Origin;
use crate::sites::Site;
use crate::state::{STATE_TOPIC, is_denied};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Time enough to renew a certificate.
const NOTICE_DAYS: u64 = 14;

/// How a cluster was reached.
pub(super) struct Reached {
    pub probe: Probe,
    pub bootstrap: String,
    /// Whether Kafka's tools need a file of settings to reach it.
    pub is_secured: bool,
    /// Who we are to its authorizer, or a blank to fill in.
    pub principal: String,
    brokers: Vec<BrokerFacts>,
}

/// Calls on every broker, and fills in `summary`. Gives `None` if nothing more can be asked of the cluster.
pub(super) async fn reach(
    site: &Site,
    config: &ClusterConfig,
    summary: &mut Cluster,
    findings: &Findings,
) -> Option<(Reached, Arc<Metadata>)> {
    let (name, probe) = (site.name(), Probe::new(site.name(), config));
    let fix = "check its `bootstrap`, its security settings and the network";
    let answer = tokio::try_join!(site.client.metadata(), probe.brokers(), inspect(name, config));
    let (metadata, answers, identity) =
        answer.inspect_err(|error| findings.fail(Kind::Unreachable, name, error, fix)).ok()?;

    let fix = "start that broker, or correct its advertised.listeners";
    let report = |error: &_| findings.fail(Kind::Unreachable, name, error, fix);
    let brokers: Vec<_> = answers.into_iter().filter_map(|answer| answer.inspect_err(report).ok()).collect();
    let slowest = brokers.iter().map(|broker| broker.round_trip).max();
    summary.id = Some(metadata.cluster_id.to_string());
    summary.brokers = Some(metadata.brokers);
    summary.round_trip_ms = slowest.map(|time| time.as_micros() as f64 / 1000.0);
    summary.principal = identity.principal.clone();
    summary.certificate_days = identity.certificates.iter().map(|it| check_certificate(name, it, findings)).min();

    let old: Vec<_> = brokers.iter().filter(|broker| !broker.describes_producers).collect();
    for broker in &old {
        let problem = format!("{name} has brokers that are too old, or are not Apache Kafka");
        findings.fail(Kind::Version, &broker.address, problem, "upgrade them to Apache Kafka 3.6 or later");
    }
    let is_usable = old.is_empty() && !brokers.is_empty();
    let reached = Reached {
        probe,
        bootstrap: config.bootstrap.addresses().join(","),
        is_secured: identity.protocol != "PLAINTEXT",
        principal: identity.principal.unwrap_or_else(|| "User:NAME".into()),
        brokers,
    };
    is_usable.then_some((reached, metadata))
}

/// Returns the whole days that it has left.
fn check_certificate(cluster: &str, certificate: &Certificate, findings: &Findings) -> u64 {
    let Certificate { role, subject, expires } = certificate;
    let days = expires.duration_since(SystemTime::now()).unwrap_or_default().as_secs() / DAY.as_secs();
    if days < NOTICE_DAYS {
        let problem = format!("the {role} certificate {subject} is valid until {}", clock::text(*expires));
        findings.warn(Kind::Certificate, cluster, problem, "renew it");
    }
    days
}

/// Keeps one survey of each cluster, since comparing a cluster with itself would only mislead.
pub(super) fn tell_apart(surveys: Vec<Survey>, findings: &Findings) -> Vec<Survey> {
    let mut kept = Vec::<Survey>::new();
    for survey in surveys {
        let id = &survey.metadata.cluster_id;
        match kept.iter().find(|other| Origin::of(&other.metadata.cluster_id) == Origin::of(id)) {
            Some(twin) => {
                let problem = format!("it leads to the same cluster as {} (cluster id {id})", twin.name());
                let fix = "give each name an address that leads to its own cluster from everywhere";
                findings.fail(Kind::Identity, survey.name(), problem, fix);
            }
            None => kept.push(survey),
        }
    }
    kept
}

/// Checks a cluster's state topic, and the ids that it remembers of all the clusters.
pub(super) async fn check_state(holder: &Survey, pipeline: &str, all: &[Survey], findings: &Findings) {
    let (name, site) = (holder.name(), &holder.site);
    if !holder.has_topic(STATE_TOPIC) {
        return;
    }
    let settings = findings.known(STATE_TOPIC, "settings", site.client.topic_settings(STATE_TOPIC).await);
    if holder.metadata.partitions(STATE_TOPIC).count() != SLOTS || settings.is_some_and(|it| cleans_by(&it, "delete")) {
        let problem = format!("{STATE_TOPIC} must have {SLOTS} partitions and cleanup.policy=compact");
        findings.fail(Kind::State, name, problem, "correct it, or delete it so that twinlog creates it");
    }
    match &holder.state {
        Err(error) if error.is::<Passing>() || is_denied(error) => findings.unanswered(name, "saved state", error),
        Err(error) => {
            let fix = "use the newest twinlog, or delete the topic, and the progress groups stand in";
            findings.fail(Kind::State, name, format_args!("{error:#}"), fix);
        }
        Ok(()) => {
            for other in all {
                let was = findings.known(name, "cluster ids", site.remembered_id(pipeline, other.name()).await);
                if let Some(was) = was.flatten() {
                    check_id(other, &was, findings);
                }
            }
        }
    }
}

/// Whether a cluster has the id that it had before.
pub(super) fn check_id(cluster: &Survey, was: &str, findings: &Findings) -> bool {
    let (name, is) = (cluster.name(), &*cluster.metadata.cluster_id);
    if was != is {
        let fix = "check its address, or run `twinlog rebuild` if it was replaced";
        findings.fail(Kind::Identity, name, format!("it had cluster id {was} and now has {is}"), fix);
    }
    was == is
}

/// Checks what would keep a whole direction from starting.
pub(super) fn check_link(direction: &Direction, assignor: Assignor, findings: &Findings) {
    let (Some(target), link) = (direction.target, &direction.route.link) else { return };
    // Workers form their group on the target.
    if assignor == Assignor::Uniform && target.reached.brokers.iter().any(|broker| !broker.assigns_partitions) {
        let problem = "`assignor: uniform` needs Kafka 4 or later";
        findings.fail(Kind::Version, target.name(), problem, "use `cooperative-sticky`");
    }
    if let Ok(Some(_)) = link.lost_at() {
        let problem = "a failover declared it lost, so nothing is copied from there";
        findings.fail(Kind::Lost, link.from.name(), problem, "run `twinlog rejoin` once it is back, or `rebuild`");
    }
}
