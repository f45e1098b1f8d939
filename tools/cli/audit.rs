//! `twinlog audit`: its options, its progress bar and its report as text.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use twinlog_engine::pipeline::{Patterns, Pipeline};
use twinlog_replication::audit::{
    self, Data, Finding, Kind, LinkReport, Options, Outcome, PartitionReport, Span, Tally, Version,
};

use crate::block_on;
use crate::output::{Verdict, first_few, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The pipeline file
    pub file: PathBuf,
    /// Compare only records this recent, such as 24h. Compacted topics are always compared whole
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Compare only those of the pipeline's topics that this regular expression matches
    #[arg(long, value_name = "PATTERN")]
    topics: Option<Patterns>,
    /// The most to read in a second, from all clusters together
    #[arg(long, value_name = "BYTES", default_value = "20MiB", value_parser = rate)]
    max_rate: NonZeroU64,
    /// Show the keys that differ in compacted topics, and their values
    #[arg(long)]
    show_data: bool,
    /// Print the report as JSON, with every partition
    #[arg(long)]
    json: bool,
}

fn rate(text: &str) -> Result<NonZeroU64> {
    let bytes = text.parse::<ByteSize>().ok().and_then(|size| NonZeroU64::new(size.as_u64()));
    bytes.context("write a size above 0, such as `500KB` or `100MiB`")
}

pub fn audit(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let Args { since, max_rate, show_data, .. } = *args;
    let options = Options { since, topics: args.topics.clone(), max_rate, show_data };
    // It draws on stderr, and only if that is a terminal.
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{wide_bar} {percent}%  {eta} left")?);
    let report = block_on(audit::audit(pipeline, &options, |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    }))?;
    bar.finish_and_clear();

    if report.links.iter().all(|link| link.partitions.is_empty() && link.error.is_none()) {
        let which = if args.topics.is_some() { "that --topics matches" } else { "that exists" };
        return Ok(Verdict::BadInput.because(&anyhow!("nothing to compare: the pipeline mirrors no topic {which}")));
    }
    let (verdict, last_line) = match report.outcome {
        Outcome::Clean => (Verdict::Good, "Clean."),
        Outcome::Damaged => (Verdict::FoundProblem, "Damage found."),
        Outcome::CouldNotTell => (Verdict::CouldNotTell, "Could not tell: some records were not compared."),
    };
    if args.json {
        print_json(&report)?;
    } else {
        report.links.iter().flat_map(describe_link).try_for_each(print)?;
        print(last_line)?;
    }
    Ok(verdict)
}

fn describe_link(link: &LinkReport) -> Vec<String> {
    let name = format!("{} > {}", link.from, link.to);
    let mut lines = Vec::from_iter(link.error.iter().map(|error| format!("{name}: {error}")));
    if link.error.is_some() && link.partitions.is_empty() {
        return lines;
    }
    let always = [Kind::Missing, Kind::Duplicated, Kind::Altered, Kind::Reordered];
    let is_shown = |kind: Kind, count| always.contains(&kind) || count > 0 && kind.outcome() != Outcome::Clean;
    let totals = link.totals.iter().filter(|(kind, count)| is_shown(**kind, **count));
    let totals: String = totals.map(|(kind, count)| format!(", {} {}", label(*kind), HumanCount(*count))).collect();
    let keys = if link.keys_compared > 0 { format!(" and {} keys", HumanCount(link.keys_compared)) } else { "".into() };
    lines.push(format!("{name}: {} records{keys} compared{totals}", HumanCount(link.compared)));

    let mut troubled: Vec<_> =
        link.partitions.iter().filter(|it| it.tally.outcome() != Outcome::Clean || it.tally.note.is_some()).collect();
    troubled.sort_by_key(|partition| std::cmp::Reverse(partition.tally.outcome()));
    let describe = |partition: &PartitionReport| {
        let details = describe_partition(link, &partition.tally).into_iter();
        Vec::from_iter(details.map(|line| format!("{}/{}: {line}", partition.topic, partition.partition))).join("\n  ")
    };
    lines.extend(first_few(troubled.into_iter().map(describe).collect(), "--json").iter().map(|it| format!("  {it}")));
    lines.extend(describe_older(link));
    lines
}

fn describe_partition(link: &LinkReport, tally: &Tally) -> Vec<String> {
    let mut lines = Vec::from_iter(tally.error.iter().chain(&tally.note).cloned());
    for (&kind, Finding { count, offsets, more }) in &tally.findings {
        let mut line = format!("{} {}", label(kind), HumanCount(*count));
        if !offsets.is_empty() {
            let offsets: Vec<_> = offsets.iter().map(describe_span).collect();
            line += &format!(", on {} at {}", side(link, kind), offsets.join(", "));
            line.extend((*more > 0).then(|| format!(" and {} more", HumanCount(*more))));
        }
        lines.push(line);
    }
    let key = |on_source, on_target| {
        format!("{}; {}", describe_version(&link.from, on_source), describe_version(&link.to, on_target))
    };
    lines.extend(tally.keys.iter().map(|difference| key(&difference.source, &difference.target)));
    lines
}

/// What only one side holds is normal, so it takes one line a side.
fn describe_older(link: &LinkReport) -> impl Iterator<Item = String> {
    let mut topics = BTreeMap::<Kind, BTreeSet<&str>>::new();
    for partition in &link.partitions {
        for kind in partition.tally.findings.keys().filter(|kind| kind.outcome() == Outcome::Clean) {
            topics.entry(*kind).or_default().insert(&partition.topic);
        }
    }
    topics.into_iter().map(move |(kind, topics)| {
        let names = first_few(topics.into_iter().map(String::from).collect(), "--json").join(", ");
        let count = HumanCount(link.totals[&kind]);
        format!("  not comparable: {count} older records that only {} has, in {names}", side(link, kind))
    })
}

fn describe_span(&Span { first, last, .. }: &Span) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

fn describe_version(cluster: &str, version: &Option<Version>) -> String {
    match version {
        None => format!("absent on {cluster}"),
        Some(Version { offset, data: None }) => format!("on {cluster} at {offset}"),
        Some(Version { offset, data: Some(Data { key, value }) }) => {
            let value = value.as_ref().map_or("deleted".into(), |value| format!("{value:?}"));
            format!("on {cluster} at {offset} {key:?} is {value}")
        }
    }
}

fn side(link: &LinkReport, kind: Kind) -> &str {
    if kind.is_on_source() { &link.from } else { &link.to }
}

fn label(kind: Kind) -> &'static str {
    match kind {
        Kind::Missing => "missing",
        Kind::Duplicated => "duplicated",
        Kind::Altered => "altered",
        Kind::Reordered => "out of order",
        Kind::Extra => "without an original",
        Kind::DifferentKeys => "compacted keys that differ",
        Kind::NotYetCopied => "not yet copied",
        Kind::OlderOnSource | Kind::OlderOnTarget => "not comparable",
    }
}
