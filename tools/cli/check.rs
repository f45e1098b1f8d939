//! `twinlog check`: its options, and its report as text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use indicatif::HumanCount;
use twinlog_engine::pipeline::Pipeline;
use twinlog_replication::check::{self, Cluster, Finding, Level, Report};

use crate::block_on;
use crate::output::{Verdict, count, first_few, print_report};

/// How many subjects a line of the text names.
const NAMED: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// Say why each topic that is not copied is left out
    #[arg(long)]
    why: bool,
    /// Print the report as JSON, with every name
    #[arg(long)]
    json: bool,
}

pub fn check(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let Some(report) = block_on(check::check(pipeline))? else {
        return Ok(Verdict::BadInput.because(&anyhow!("nothing to check: the pipeline has no `mirror`")));
    };
    print_report(args.json, &report, |report| describe(report, args.why).iter().map(|line| printable(line)).collect())?;
    Ok(match report.findings.first().map(|worst| worst.level) {
        Some(Level::Fail) => Verdict::FoundProblem,
        Some(Level::Skip) => Verdict::CouldNotTell,
        Some(Level::Warn) | None => Verdict::Good,
    })
}

fn describe(report: &Report, why: bool) -> Vec<String> {
    let mut lines: Vec<_> = report.clusters.iter().filter_map(describe_cluster).collect();
    if !lines.is_empty() {
        lines.push(describe_selection(report, why));
    }
    if !report.internal.is_empty() {
        lines.push(format!("ok    left out as internal, unless named literally: {}", some_of(&report.internal)));
    }
    for alike in report.findings.chunk_by(|a, b| (a.level, a.kind) == (b.level, b.kind)) {
        let shown = first_few(alike.iter().map(describe_finding).collect(), "--json");
        lines.extend(shown.iter().map(|line| format!("{}  {line}", label(alike[0].level))));
    }
    for (cluster, commands) in &report.acls {
        lines.extend([String::new(), format!("# To grant what is missing on {cluster}:")]);
        lines.extend(commands.iter().cloned());
    }
    let mut reasons = BTreeMap::<_, BTreeSet<_>>::new();
    for excluded in report.excluded.iter().filter(|_| why) {
        reasons.entry(&excluded.reason).or_default().insert(&excluded.topic);
    }
    for (reason, topics) in reasons {
        lines.extend([String::new(), format!("Excluded because {reason}:")]);
        lines.extend(topics.iter().map(|topic| format!("  {topic}")));
    }
    lines
}

/// `None` for a cluster that did not answer.
fn describe_cluster(cluster: &Cluster) -> Option<String> {
    let (brokers, round_trip) = (count(cluster.brokers?, "broker"), cluster.round_trip_ms?);
    let mut line = format!("ok    {}: {brokers}, round trip {round_trip:.1} ms", cluster.name);
    line.extend(cluster.principal.as_ref().map(|principal| format!(", as {principal}")));
    line.extend(cluster.certificate_days.map(|days| format!(", certificates {}", count(days, "day"))));
    Some(line)
}

fn describe_selection(report: &Report, why: bool) -> String {
    let (topics, groups) = (count(report.topics, "topic"), count(report.groups, "group"));
    let (excluded, hint) = (HumanCount(report.excluded.len() as u64), if why { "" } else { " (--why)" });
    let backfill = report.backfill.map_or("unknown".into(), |records| format!("up to {}", count(records, "record")));
    format!("ok    {topics} selected, {excluded} excluded{hint}, {groups}; backfill {backfill}")
}

fn describe_finding(finding: &Finding) -> String {
    let Finding { subjects, problem, fix, .. } = finding;
    format!("{}: {problem}; {fix}", some_of(subjects))
}

fn label(level: Level) -> &'static str {
    match level {
        Level::Fail => "FAIL",
        Level::Skip => "SKIP",
        Level::Warn => "WARN",
    }
}

fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    match names.split_at(NAMED.min(names.len())) {
        (named, []) => named.join(", "),
        (named, rest) => format!("{} and {} more", named.join(", "), HumanCount(rest.len() as u64)),
    }
}

/// A group's name may hold anything, and must not pass for a line of its own or steer the terminal.
fn printable(line: &str) -> String {
    line.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
