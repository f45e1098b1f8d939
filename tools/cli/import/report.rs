//! The pipeline on stdout and the account on stderr, or both as JSON.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::account::{Account, Fate, Key};
use crate::output::{print, print_error, print_json};

/// From the least urgent, so that the most urgent is the last on a terminal.
const HEADINGS: [(Fate, &str); 4] = [
    (Fate::Mapped, "mapped"),
    (Fate::NotNeeded, "not needed"),
    (Fate::Unknown, "unknown"),
    (Fate::Unsupported, "unsupported"),
];
const NEXT_STEP: &str = "Next: save the pipeline, stop MirrorMaker 2, and run `twinlog adopt mm2 PIPELINE`.";
const NO_PIPELINE: &str =
    "no pipeline is printed, since it would not mean the same: change or remove the unsupported keys";

#[derive(Serialize)]
pub struct Report {
    pipeline: Option<String>,
    /// Why there is no pipeline.
    error: Option<String>,
    keys: Vec<Key>,
    variables: Vec<Variable>,
    notes: BTreeSet<String>,
}

#[derive(Serialize)]
struct Variable {
    name: String,
    holds: String,
}

impl Report {
    pub fn new(outcome: Result<Option<String>>, account: Account) -> Self {
        let (pipeline, error) = match outcome {
            Ok(Some(pipeline)) => (Some(pipeline), None),
            Ok(None) => (None, Some(NO_PIPELINE.into())),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        let is_used = |name: &String| pipeline.as_ref().is_some_and(|text| text.contains(&format!("{name}}}")));
        let variables = account.variables.take().into_iter().filter(|(name, _)| is_used(name));
        let variables = variables.map(|(name, holds)| Variable { name, holds }).collect();
        let keys = account.keys.take().iter().map(|key| key.borrow().clone()).collect();
        let notes = if pipeline.is_some() { account.notes.take() } else { BTreeSet::new() };
        Self { pipeline, error, keys, variables, notes }
    }

    pub fn print(&self, json: bool) -> Result<()> {
        if json {
            return print_json(self);
        }
        self.pipeline.iter().try_for_each(|pipeline| print(pipeline.trim_end()))?;
        self.lines().iter().for_each(|line| print_error(line.replace(char::is_control, " ")));
        Ok(())
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (fate, heading) in HEADINGS {
            for Key { file, line, name, detail, .. } in self.keys.iter().filter(|key| key.fate == fate) {
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                lines.push(format!("{heading:12}{file}{line}: {name}: {detail}"));
            }
        }
        lines.extend(self.notes.iter().map(|note| format!("{:12}{note}", "note")));
        lines.extend(self.variables.iter().map(|Variable { name, holds }| format!("{:12}{name} to {holds}", "set")));
        lines.push(self.error.as_ref().map_or(NEXT_STEP.into(), |error| format!("twinlog: {error}")));
        lines
    }
}
