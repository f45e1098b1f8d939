//! `twinlog status`: its options, and its report as text.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indicatif::HumanCount;
use twinlog_engine::pipeline::Pipeline;
use twinlog_replication::status::{GroupState, GroupStatus, Landing, LinkStatus, Monitor, Status};

use crate::block_on;
use crate::output::{Verdict, count, first_few, print_if_read};

const REFRESH: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// List every topic and group, and not only the first few
    #[arg(long)]
    all: bool,
    /// Look again every two seconds, until interrupted
    #[arg(long)]
    watch: bool,
    /// Print the result as JSON; with --watch, one line for each look
    #[arg(long)]
    json: bool,
}

pub fn status(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    block_on(async {
        let mut monitor = Monitor::new(pipeline)?;
        loop {
            let status = monitor.look().await;
            let text = match (args.json, args.watch) {
                (true, true) => serde_json::to_string(&status)?,
                (true, false) => serde_json::to_string_pretty(&status)?,
                (false, true) if io::stdout().is_terminal() => CLEAR_SCREEN.to_owned() + &describe(&status, args.all),
                (false, true) => describe(&status, args.all) + "\n",
                (false, false) => describe(&status, args.all),
            };
            if !print_if_read(text)? || !args.watch {
                return Ok(match () {
                    () if !status.is_complete() => Verdict::CouldNotTell,
                    () if status.has_problem() => Verdict::FoundProblem,
                    () => Verdict::Good,
                });
            }
            tokio::time::sleep(REFRESH).await;
        }
    })
}

fn describe(status: &Status, all: bool) -> String {
    let few = |lines: Vec<String>| if all { lines } else { first_few(lines, "--all") };
    let indent = |lines| few(lines).into_iter().map(|line| format!("  {line}"));
    let mut lines = Vec::new();
    for cluster in &status.clusters {
        lines.extend(cluster.lost_at.iter().map(|at| format!("{} was declared lost at {at}", cluster.name)));
    }
    for link in &status.links {
        lines.push(describe_link(link));
        let held = link.held.iter().map(|held| {
            let at = held.offset.map(|offset| format!(" at {offset}")).unwrap_or_default();
            format!("held {}/{}{at}: {}", held.topic, held.partition, held.reason)
        });
        lines.extend(indent(held.collect()));
        let mut topics: Vec<_> = link.topics.iter().filter(|topic| all || topic.lag_records != Some(0)).collect();
        topics.sort_by_key(|topic| std::cmp::Reverse(topic.lag_records.unwrap_or(u64::MAX)));
        lines.extend(indent(
            topics.iter().map(|it| format!("{}   {}", it.topic, lag(it.lag_records, it.lag_seconds))).collect(),
        ));
        lines.extend(indent(describe_workers(link, &status.config)));
    }
    if !status.groups.is_empty() {
        let mut states = BTreeMap::<_, u64>::new();
        status.groups.iter().for_each(|group| *states.entry((group.state as u8, label(group.state))).or_default() += 1);
        let states: Vec<_> =
            states.iter().map(|((_, label), count)| format!("{} {label}", HumanCount(*count))).collect();
        lines.push(format!("groups      {}", states.join(", ")));
        let mut groups: Vec<_> = status.groups.iter().collect();
        groups.sort_by_key(|it| {
            std::cmp::Reverse((it.state as u8, it.arrival.is_some(), it.replay.values().max().copied()))
        });
        lines.extend(indent(groups.into_iter().map(describe_group).collect()));
    }
    if !status.drift.is_empty() {
        lines.push(format!("drift       {} left alone", count(status.drift.len(), "difference")));
        lines.extend(indent(
            status.drift.iter().map(|it| format!("{}: {}; {}", it.subject, it.message, it.fix)).collect(),
        ));
    }
    lines.join("\n")
}

fn describe_link(link: &LinkStatus) -> String {
    let (name, lag) = (format!("{} > {}", link.from, link.to), lag(link.lag_records, link.lag_seconds));
    match &link.error {
        Some(error) => {
            let contact = link.last_contact.as_ref().map(|time| format!("   last contact {time}")).unwrap_or_default();
            format!("{name}   stopped   {lag}{contact}\n  {error}")
        }
        None => format!(
            "{name}   {} of {} flowing   {lag}",
            HumanCount(link.flowing as u64),
            count(link.partitions, "partition")
        ),
    }
}

fn lag(records: Option<u64>, seconds: Option<f64>) -> String {
    match (records, seconds) {
        (Some(0), _) => "no lag".into(),
        (None, _) => "lag unknown".into(),
        (Some(records), _) => format!("lag {}   oldest uncopied {}", count(records, "record"), age(seconds)),
    }
}

fn age(seconds: Option<f64>) -> String {
    match seconds {
        None => "unknown".into(),
        Some(seconds @ ..10.0) => format!("{seconds:.1} s"),
        Some(seconds @ ..120.0) => format!("{seconds:.0} s"),
        Some(seconds @ ..7200.0) => format!("{:.0} min", seconds / 60.0),
        Some(seconds) => format!("{:.1} h", seconds / 3600.0),
    }
}

fn describe_workers(link: &LinkStatus, config: &str) -> Vec<String> {
    if link.workers.is_empty() && link.error.is_none() {
        return vec!["no worker is running".into()];
    }
    let note = |other: &str| if other == config { "" } else { ", which is not this file's" };
    link.workers.iter().map(|it| format!("worker {}   config {}{}", it.name, it.config, note(&it.config))).collect()
}

fn describe_group(group: &GroupStatus) -> String {
    let mut parts = vec![group.group.to_string()];
    parts.extend(
        (!group.active.is_empty())
            .then(|| format!("on {}", Vec::from_iter(group.active.iter().cloned()).join(" and "))),
    );
    parts.extend(group.sync_age_seconds.map(|seconds| format!("synced {} ago", age(Some(seconds)))));
    parts.extend(
        group.replay.iter().map(|(to, records)| format!("would replay {} on {to}", HumanCount(records.unsigned_abs()))),
    );
    parts.extend(group.reason.as_ref().map(|reason| format!("{}: {reason}", label(group.state))));
    let landing = |landing| if landing == Landing::Early { "arrived early" } else { "jumped" };
    parts.extend(
        group.arrival.zip(group.arrival_reason.as_ref()).map(|(it, reason)| format!("{}: {reason}", landing(it))),
    );
    parts.join("   ")
}

fn label(state: GroupState) -> &'static str {
    match state {
        GroupState::Ready => "ready",
        GroupState::Unplaced => "not placed",
        GroupState::WouldSkip => "would skip",
        GroupState::Unknown => "unknown",
        GroupState::Stale => "stale",
        GroupState::Conflict => "in conflict",
    }
}
