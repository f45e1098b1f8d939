//! `replicate`: the usual six operators for each direction between clusters.

use schemars::JsonSchema;
use serde::Deserialize;
use twinlog_engine::pipeline::{Expansion, Patterns, Problem, Setting, Shorthand};

use crate::rename::Rename;
use crate::source::Bandwidth;
use crate::topic_sync::Mode;
use crate::{ForeignCopies, Start};

/// The number of directions grows with the square of this.
const MAX_MEMBERS: usize = 16;

/// Mirrors topics and consumer groups between clusters.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "most fields only check and describe a setting, which the operators get as written")]
pub struct Replicate {
    /// Two or more clusters that each get the records of all the others.
    between: Option<Vec<String>>,
    /// The cluster to read, for one direction only.
    from: Option<String>,
    /// The cluster to write, for one direction only.
    to: Option<String>,
    /// The topics to copy.
    topics: Patterns,
    /// Topics to leave out, though `topics` matches them.
    #[serde(default)]
    exclude_topics: Patterns,
    /// The consumer groups whose offsets are kept in step. By default no group is touched.
    #[serde(default)]
    groups: Patterns,
    /// Groups to leave out, though `groups` matches them.
    #[serde(default)]
    exclude_groups: Patterns,
    /// Where copying begins, in the topics that exist when `topics` first covers them.
    start: Option<Start>,
    /// The most that each direction may read, on all workers together. By default there is no limit.
    max_bandwidth: Option<Bandwidth>,
    /// What to do with copies that came from a cluster outside this pipeline.
    foreign_copies: Option<ForeignCopies>,
    /// Gives each copy a prefix, such as `{source}.{topic}`. By default a topic keeps its name.
    rename: Option<Rename>,
    /// What to do when a topic's settings change. The default is `sync`.
    topic_settings: Option<Mode>,
    /// What to do when ACLs on the topics and groups change. The default is `off`.
    acls: Option<Mode>,
}

impl Shorthand for Replicate {
    fn expand(&self, expansion: &mut Expansion) -> Result<(), Problem> {
        self.check_members()?;
        let members = match self.between {
            Some(_) => expansion.given("between").items(),
            None => vec![expansion.given("from"), expansion.given("to")],
        };
        let readers = if self.between.is_some() { members.len() } else { 1 };
        for from in &members[..readers] {
            let others: Vec<Setting> = members.iter().filter(|other| other.text() != from.text()).cloned().collect();
            for to in &others {
                add_direction(expansion, from, to, &others);
            }
        }
        Ok(())
    }
}

impl Replicate {
    fn check_members(&self) -> Result<(), Problem> {
        const HELP: &str = "write either `between: [a, b]`, or `from: a` and `to: b`";
        let refuse = |key, message: &str, help| Err(Problem::new(key, message, help));
        match (&self.between, &self.from, &self.to) {
            (Some(members), None, None) if !(2..=MAX_MEMBERS).contains(&members.len()) => {
                let message = format!("`between` takes 2 to {MAX_MEMBERS} clusters, not {}", members.len());
                refuse("between", &message, "list the clusters that mirror each other: `between: [a, b]`")
            }
            (Some(members), None, None) => {
                let repeat = members.iter().enumerate().find(|(index, name)| members[..*index].contains(name));
                repeat.map_or(Ok(()), |(_, name)| refuse("between", &format!("`{name}` is listed twice"), "remove one"))
            }
            (None, Some(from), Some(to)) if from == to => {
                refuse("to", &format!("`from` and `to` are both `{to}`"), "name two different clusters")
            }
            (None, Some(_), Some(_)) => Ok(()),
            (Some(_), ..) => refuse("between", "`between` cannot stand with `from` or `to`", HELP),
            (None, Some(_), None) => refuse("to", "`replicate` has `from` but no `to`", HELP),
            (None, None, Some(_)) => refuse("from", "`replicate` has `to` but no `from`", HELP),
            (None, None, None) => refuse("between", "`replicate` names no clusters", HELP),
        }
    }
}

fn add_direction(out: &mut Expansion, from: &Setting, to: &Setting, others: &[Setting]) {
    let [read, local, copy, sync, save, topics] = ["read", "local", "copy", "sync", "save", "topics"]
        .map(|step| format!("{}_to_{}_{step}", from.text(), to.text()));
    let (origin, others, second) = (out.fixed("origin"), out.list(others.to_vec()), out.fixed("1s"));
    let ends = [("from", from), ("to", to)];

    out.node(&read, "kafka_source").set([("cluster", from)]).pass_on([
        "topics",
        "exclude_topics",
        "start",
        "max_bandwidth",
    ]);
    out.node(&local, "dedup").input(&read).set([("by", &origin), ("drop", &others)]);
    out.node(&copy, "mirror").input(&local).set([("cluster", to)]).pass_on(["foreign_copies", "rename"]);
    out.node(&sync, "offset_sync").input(&copy).set(ends).pass_on(["groups", "exclude_groups"]);
    out.node(&save, "checkpoint").input(&sync).set([("cluster", to), ("every", &second)]);
    let has_acls = !out.given("acls").text().is_empty();
    let topics = out.node(&topics, "topic_sync").set(ends).pass_on(["topics", "exclude_topics", "topic_settings"]);
    if has_acls {
        topics.pass_on(["acls", "groups", "exclude_groups"]);
    }
}
