//! `rename`: puts the name of a topic's home cluster before the name of each copy, as MirrorMaker 2 does by default.
//!
//! All else in twinlog takes a topic to have one name everywhere. So each cluster is shown under *full* names, which
//! always have the prefix: dc1's `orders` and dc2's `dc1.orders` are both `dc1.orders`. Nothing is prefixed twice.

mod client;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use twinlog_engine::pipeline::{Place, Problem, invalid};
use twinlog_kafka::{Client, Clusters};

use crate::mirror::MirrorConfig;
use crate::source::KafkaSourceConfig;

/// How the names of the brokers' and twinlog's own topics begin. They belong to their cluster, and keep their names.
const RESERVED: [&str; 2] = ["__", "twinlog."];

/// The name of a copy: `{source}`, a separator and `{topic}`, such as `{source}.{topic}`.
#[derive(Clone, PartialEq, JsonSchema)]
#[schemars(with = "String")]
pub struct Rename {
    separator: String,
}

impl<'de> Deserialize<'de> for Rename {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.strip_prefix("{source}").and_then(|rest| rest.strip_suffix("{topic}")) {
            Some(separator) if fits_in_a_topic_name(separator) => Ok(Self { separator: separator.into() }),
            _ => Err(invalid(
                format_args!("`{text}` is not `{{source}}`, a separator and `{{topic}}`"),
                "write `\"{source}.{topic}\"`, or use letters, digits, `_` or `-` for the dot",
            )),
        }
    }
}

impl Rename {
    /// The problem with a mirror's `rename`, if it has one.
    pub fn check(&self, place: &Place) -> Option<Problem> {
        let problem = |message: String, help: &str| Some(Problem::new("rename", message, help));
        if place.all::<MirrorConfig>().any(|mirror| mirror.rename.as_ref() != Some(self)) {
            return problem("the mirrors of one file must rename alike".into(), "give each the same `rename`");
        }
        let prefixes = self.prefixes(cluster_names(place));
        if let Some(unfit) = prefixes.iter().find(|prefix| !fits_in_a_topic_name(prefix)) {
            let help = "name the cluster with letters, digits, `.`, `_` and `-` only";
            return problem(format!("no topic's name can begin with `{unfit}`"), help);
        }
        let mut all: Vec<_> = prefixes.iter().map(String::as_str).chain(RESERVED).collect();
        all.sort_unstable();
        let clash = all.windows(2).find(|pair| pair[1].starts_with(pair[0]))?;
        let message = format!("a topic that begins with `{}` also begins with `{}`", clash[1], clash[0]);
        problem(message, "choose another separator, or another name for the cluster")
    }

    fn of<'a>(place: &Place<'a>) -> Option<&'a Self> {
        place.all::<MirrorConfig>().find_map(|mirror| mirror.rename.as_ref())
    }

    fn prefix(&self, cluster: &str) -> String {
        format!("{cluster}{}", self.separator)
    }

    fn prefixes<'a>(&self, clusters: impl Iterator<Item = &'a str>) -> Vec<String> {
        let mut prefixes: Vec<_> = clusters.map(|cluster| self.prefix(cluster)).collect();
        prefixes.sort_unstable();
        prefixes.dedup();
        prefixes
    }
}

/// The prefixes of the topics that a link reads, or `None` if the pipeline does not rename. It reads another cluster's
/// topics only if the pipeline writes them to both of its ends. Otherwise it would meet copies that are not its to carry.
pub fn prefixes_read_on(place: &Place, from: &str, to: Option<&str>) -> Option<Vec<String>> {
    let rename = Rename::of(place)?;
    let ends = |source: Place<'_>| {
        Some((
            source.flow::<KafkaSourceConfig>().next()?.cluster.clone(),
            source.flow::<MirrorConfig>().next()?.cluster.clone(),
        ))
    };
    let links: Vec<_> = place.sources().filter_map(ends).collect();
    let reaches = |home: &str, end: &str| home == end || links.iter().any(|(from, to)| from == home && to == end);
    let homes = cluster_names(place)
        .filter(|home| *home == from || reaches(home, from) && to.is_none_or(|to| reaches(home, to)));
    Some(rename.prefixes(homes))
}

pub fn cluster_names<'a>(place: &Place<'a>) -> impl Iterator<Item = &'a str> {
    place.section::<Clusters>().into_iter().flat_map(|all| all.0.keys()).map(String::as_str)
}

fn fits_in_a_topic_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// Turns one cluster's real topic names into full ones, and back.
pub struct Names {
    own: String,
    /// The prefix of each cluster in the file.
    prefixes: Vec<String>,
}

impl Names {
    /// `None` if the pipeline does not rename.
    pub fn on(place: &Place, cluster: &str) -> Option<Arc<Self>> {
        let rename = Rename::of(place)?;
        Some(Arc::new(Self { own: rename.prefix(cluster), prefixes: rename.prefixes(cluster_names(place)) }))
    }

    /// Shows a cluster's topics under their full names.
    pub fn show(self: Arc<Self>, real: Arc<dyn Client>) -> Arc<dyn Client> {
        Arc::new(client::Renamed::new(real, self))
    }

    /// `None` for a name such as `dc2.dc1.orders`, which would stand for dc2's copy of `dc1.orders` a second time.
    pub fn full(&self, real: &str) -> Option<Arc<str>> {
        if is_reserved(real) {
            return Some(real.into());
        }
        let is_copy = self.prefix_of(real).is_some_and(|prefix| prefix != self.own);
        let full = if is_copy { real.to_owned() } else { format!("{}{real}", self.own) };
        self.is_full(&full).then(|| full.into())
    }

    /// Whether it is the full name of a topic that the cluster of its prefix could have.
    pub fn is_full(&self, name: &str) -> bool {
        self.prefix_of(name).is_some_and(|home| {
            let at_home = &name[home.len()..];
            !at_home.is_empty() && !is_reserved(at_home) && self.prefix_of(at_home).is_none_or(|inner| inner == home)
        })
    }

    pub fn real<'a>(&self, full: &'a str) -> &'a str {
        full.strip_prefix(&self.own).unwrap_or(full)
    }

    fn prefix_of(&self, name: &str) -> Option<&str> {
        self.prefixes.iter().map(String::as_str).find(|prefix| name.starts_with(prefix))
    }
}

fn is_reserved(name: &str) -> bool {
    RESERVED.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_real_names_share_a_full_one() {
        let on_a = Names { own: "a.".into(), prefixes: ["a.", "b.", "c."].map(Into::into).into() };
        for (real, full) in [
            ("orders", Some("a.orders")),
            ("b.orders", Some("b.orders")),
            ("a.orders", Some("a.a.orders")),
            ("b.b.orders", Some("b.b.orders")),
            ("elsewhere.orders", Some("a.elsewhere.orders")),
            ("__twinlog_state", Some("__twinlog_state")),
            ("twinlog.dead-letters", Some("twinlog.dead-letters")),
            ("b.a.orders", None),
            ("b.c.orders", None),
            ("b.__twinlog_state", None),
            ("b.", None),
        ] {
            assert_eq!(on_a.full(real).as_deref(), full);
            assert!(full.is_none_or(|full| on_a.real(full) == real), "{real}");
        }
    }
}
