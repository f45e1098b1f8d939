//! The two replicators, and how each is configured and started.

use std::path::Path;
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::Result;

use crate::workload::TOPIC;

/// MirrorMaker 2's tuning for a copy from A to B.
pub const PROPERTIES: &str = include_str!("../mm2.properties");

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Replicator {
    Twinlog,
    MirrorMaker,
}

/// One copy of the backlog.
pub struct Job<'a> {
    /// New for each run, so that twinlog finds no group from an earlier one.
    pub name: &'a str,
    pub source: &'a str,
    pub target: &'a str,
    pub codec: &'a str,
    /// The CA to trust, if the addresses are those of TLS listeners.
    pub ca: Option<&'a Path>,
    /// More lines for MirrorMaker 2's properties.
    pub tuning: &'a str,
}

impl Replicator {
    /// Writes the replicator's configuration into `dir`, and returns the command that runs it.
    pub fn command(self, job: &Job, dir: &Path) -> Result<Command> {
        match self {
            Self::Twinlog => twinlog("run", &pipeline(job.name, job.source, job.target, job.ca), dir),
            Self::MirrorMaker => mirror_maker(job, dir),
        }
    }
}

/// A pipeline that copies the topic one way, with default settings.
pub fn pipeline(name: &str, source: &str, target: &str, ca: Option<&Path>) -> String {
    let tls = ca.map(|ca| format!(", tls: {{ ca: {ca:?} }}")).unwrap_or_default();
    format!(
        "name: {name}\n\
         clusters: {{ a: {{ bootstrap: '{source}'{tls} }}, b: {{ bootstrap: '{target}'{tls} }} }}\n\
         replicate: {{ from: a, to: b, topics: [{TOPIC}], groups: ['.*'] }}\n"
    )
}

/// Writes `pipeline` into `dir`, and returns `twinlog SUBCOMMAND FILE`.
pub fn twinlog(subcommand: &str, pipeline: &str, dir: &Path) -> Result<Command> {
    let file = dir.join("pipeline.yaml");
    fs::write(&file, pipeline)?;
    let mut twinlog = Command::new(env::current_exe()?.with_file_name("twinlog"));
    twinlog.arg(subcommand).arg(file);
    Ok(twinlog)
}

fn mirror_maker(Job { source, target, codec, ca, tuning, .. }: &Job, dir: &Path) -> Result<Command> {
    let mut properties = format!(
        "{PROPERTIES}\
         A.bootstrap.servers = {source}\n\
         B.bootstrap.servers = {target}\n\
         A->B.topics = {TOPIC}\n\
         B.producer.compression.type = {codec}\n\
         {tuning}"
    );
    if let Some(ca) = ca.map(Path::display) {
        properties += &format!("security.protocol = SSL\nssl.truststore.type = PEM\nssl.truststore.location = {ca}\n");
    }
    // The heap limit is that of connect-mirror-maker.sh; the collector is the one built for throughput.
    let mut java = twinlog_rig::mirror_maker(&properties, &["-Xmx2g", "-XX:+UseParallelGC"], dir)?;
    java.args(["--clusters", "B"]);
    Ok(java)
}

impl fmt::Display for Replicator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Twinlog => "twinlog",
            Self::MirrorMaker => "MirrorMaker 2",
        })
    }
}
