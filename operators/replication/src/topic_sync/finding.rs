//! How a difference between the two sides is told to a person.

use anyhow::anyhow;
use serde::Serialize;
use twinlog_engine::Error;

use super::TopicSync;
use super::merge::{Item, Value};
use super::plan::Step;

/// A difference that twinlog has left, or something that it could not look at.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub subject: String,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub(super) fn into_trouble(self) -> (String, Error) {
        (self.subject, anyhow!("{}; {}", self.message, self.fix))
    }
}

impl TopicSync {
    /// Says what the source and the target have, in an order that is the same for the opposite link.
    pub(super) fn contrast(&self, on_source: &str, on_target: &str) -> String {
        let mut sides = [(self.link.from.name(), on_source), (self.link.to.name(), on_target)];
        sides.sort_unstable();
        sides.map(|(site, value)| format!("{value} on {site}")).join(" and ")
    }

    pub(super) fn difference(&self, item: &Item, [source, target]: [&Value; 2], why: &str, fix: &str) -> Finding {
        let message = format!("it is {}: {why}", self.contrast(shown(source), shown(target)));
        Finding { subject: item.to_string(), message, fix: fix.to_owned() }
    }

    /// For a step that is a change, and is not made because of `risk`.
    pub(super) fn withheld(&self, step: &Step, risk: &str) -> Option<Finding> {
        let (from, to) = (self.link.from.name(), self.link.to.name());
        let fix = format!("make the change on {to} by hand if it is meant, or undo it on {from}");
        Some(self.difference(&step.key.item, step.change()?, &format!("not applied, since {risk}"), &fix))
    }

    pub(super) fn not_yet_followed(&self, step: &Step) -> Option<Finding> {
        let why = format!("{} has not followed yet", self.link.to.name());
        let fix = "a running worker applies it within seconds, or says in its log why it cannot";
        Some(self.difference(&step.key.item, step.change()?, &why, fix))
    }
}

pub(super) fn shown(value: &Value) -> &str {
    value.as_deref().unwrap_or("not set")
}
