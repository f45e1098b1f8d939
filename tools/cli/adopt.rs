//! `twinlog adopt`: where each link goes on from another mirror, and what could not be confirmed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use twinlog_engine::pipeline::Pipeline;
use twinlog_replication::adopt::{self, Adopted, ConnectTopics, Report, Request};

use crate::block_on;
use crate::output::{Verdict, count, first_few, print_report};

#[derive(clap::Args)]
pub struct Args {
    /// The mirror to take over from
    mirror: Mirror,
    /// The pipeline file, whose clusters must have MirrorMaker's aliases as their names
    pub file: PathBuf,
    /// Kafka Connect's offset.storage.topic, if MirrorMaker ran there
    #[arg(long, value_name = "TOPIC", requires = "status_topic")]
    offsets_topic: Option<String>,
    /// Kafka Connect's status.storage.topic
    #[arg(long, value_name = "TOPIC", requires = "offsets_topic")]
    status_topic: Option<String>,
    /// The group.id of MirrorMaker's or Connect's workers, if you have set one
    #[arg(long)]
    group: Option<String>,
    /// Only what it copied from this cluster
    #[arg(long, value_name = "CLUSTER")]
    from: Option<String>,
    /// Where the logs cannot confirm its offsets, go by those alone
    #[arg(long)]
    trust_offsets: bool,
    /// Show where copying would go on, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, clap::ValueEnum)]
enum Mirror {
    /// MirrorMaker 2
    Mm2,
}

pub fn adopt(pipeline: &Pipeline, args: &Args) -> Result<Verdict> {
    let Args { mirror: Mirror::Mm2, trust_offsets, dry_run, .. } = *args;
    let topics = args.offsets_topic.clone().zip(args.status_topic.clone());
    let connect = topics.map(|(offsets, status)| ConnectTopics { offsets, status });
    let request = Request { connect, group: args.group.clone(), from: args.from.clone(), trust_offsets, dry_run };
    let report = block_on(adopt::adopt(pipeline, &request))?;
    print_report(args.json, &report, describe)?;
    Ok(if report.refused { Verdict::CouldNotTell } else { Verdict::Good })
}

fn describe(report: &Report) -> Vec<String> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for adopted in &report.partitions {
        topics.entry((&adopted.from, &adopted.to, &adopted.topic)).or_default().push(adopted);
    }
    let mut lines = Vec::new();
    for ((from, to, topic), partitions) in topics {
        lines.push(format!("{from} > {to}  {topic}: {}", summarize(&partitions)));
        let doubt = |it: &&Adopted| Some(format!("  in doubt, {topic}/{}: {}", it.partition, it.doubt.as_ref()?));
        lines.extend(first_few(partitions.iter().filter_map(doubt).collect(), "--json"));
        let groups = partitions.iter().flat_map(|it| it.groups_at_start.clone()).collect();
        lines.extend(list("  groups that would move to the log's start", &groups));
    }
    lines.extend(list("MirrorMaker 2 also copied, and the pipeline leaves out", &report.left_out));
    lines.extend(list("Not adopted, since no offset shows their direction (--from names it)", &report.undecided));
    lines.push(match report.partitions.len() {
        _ if report.refused => "Nothing was changed. --trust-offsets goes on despite the doubts.".into(),
        0 => "Nothing is left to adopt.".into(),
        saved if report.dry_run => format!("Would save {}.", count(saved, "checkpoint")),
        saved => format!("Saved {}. Start twinlog, and leave MirrorMaker 2 stopped.", count(saved, "checkpoint")),
    });
    lines
}

fn summarize(partitions: &[&Adopted]) -> String {
    let sum = |figure: fn(&Adopted) -> u64| partitions.iter().map(|it| figure(it)).sum::<u64>();
    let all = count(partitions.len(), "partition");
    if partitions[0].reads_copies {
        return format!("{all}, from after MirrorMaker's last copy");
    }
    let (beyond, duplicates) = (count(sum(|it| it.beyond_stored), "record"), sum(|it| it.duplicates));
    format!("{all}, {beyond} found copied beyond the stored offsets, {duplicates} to be copied twice")
}

fn list(title: &str, names: &BTreeSet<Arc<str>>) -> Option<String> {
    (!names.is_empty()).then(|| format!("{title}: {}", Vec::from_iter(names.iter().cloned()).join(", ")))
}
