//! What an ACL can stand for: one name, or all that begin alike.

use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use regex_syntax::hir::literal::Extractor;
use twinlog_kafka::Resource;

use crate::route::Route;
use crate::selection::Selection;
use crate::sites::Site;

/// Finds the dots that stand alone, by also taking those that are escaped or repeated.
static DOTS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\.|\.[*+?{]?").expect("it is valid"));

static NO_GROUPS: LazyLock<Selection> =
    LazyLock::new(|| Selection::of_groups(&Default::default(), &Default::default()));

/// The two kinds of name that patterns select.
#[derive(Clone, Copy)]
pub(super) enum Class {
    Topic,
    Group,
}

impl Class {
    pub const ALL: [Self; 2] = [Self::Topic, Self::Group];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Group => "group",
        }
    }

    pub fn selection(self, route: &Route) -> &Selection {
        match self {
            Self::Topic => &route.topics,
            Self::Group => route.sync.as_ref().map_or(&NO_GROUPS, |sync| &sync.groups),
        }
    }

    pub fn named(self, name: &str) -> Scope {
        let resource = match self {
            Self::Topic => Resource::Topic(name.into()),
            Self::Group => Resource::Group(name.into()),
        };
        Scope { resource, is_prefix: false }
    }

    pub fn prefixed(self, prefix: &str) -> Scope {
        Scope { is_prefix: true, ..self.named(prefix) }
    }

    /// The scopes of all that a selection's patterns could match, under the names that all sites share.
    pub fn scopes_of(self, selection: &Selection) -> Vec<Scope> {
        let homes = selection.prefixes.clone().unwrap_or_else(|| vec![String::new()]);
        let scopes = selection.include.texts().iter().flat_map(|pattern| self.scopes(pattern));
        let scopes = scopes.flat_map(|scope| {
            homes
                .iter()
                .map(move |home| Scope { is_prefix: scope.is_prefix, ..self.named(&format!("{home}{}", scope.text())) })
        });
        scopes.filter(|scope| scope.is_prefix || selection.covers(scope.text())).collect()
    }

    /// The narrowest scopes that hold what a pattern matches. A lone dot is taken for a dot, as it is usually meant.
    fn scopes(self, pattern: &str) -> Vec<Scope> {
        let escape = |found: &Captures| if &found[0] == "." { r"\.".into() } else { found[0].to_owned() };
        let parsed = regex_syntax::parse(&DOTS.replace_all(pattern, escape)).ok();
        let beginnings = parsed.map(|parsed| Extractor::new().limit_class(1).limit_literal_len(255).extract(&parsed));
        let Some(beginnings) = beginnings.as_ref().and_then(|it| it.literals()) else { return vec![self.prefixed("")] };
        let scopes = beginnings
            .iter()
            .map(|it| Scope { is_prefix: !it.is_exact(), ..self.named(&String::from_utf8_lossy(it.as_bytes())) });
        scopes.filter(|scope| scope.is_prefix || !scope.text().is_empty()).collect()
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    pub resource: Resource,
    pub is_prefix: bool,
}

impl Scope {
    pub const CLUSTER: Self = Self { resource: Resource::Cluster, is_prefix: false };

    /// The name, or the prefix.
    pub fn text(&self) -> &str {
        self.resource.name()
    }

    /// As a cluster and its ACLs have it, where the pipeline renames topics.
    pub fn real_on(&self, site: &Site) -> Self {
        match (&self.resource, &site.names) {
            (Resource::Topic(name), Some(names)) => {
                Self { resource: Resource::Topic(names.real(name).into()), ..*self }
            }
            _ => self.clone(),
        }
    }

    /// Whether it is a prefix that holds another scope.
    pub fn widens(&self, other: &Self) -> bool {
        let is_same_class = std::mem::discriminant(&self.resource) == std::mem::discriminant(&other.resource);
        self.is_prefix && is_same_class && self != other && other.text().starts_with(self.text())
    }

    /// A resource to ask for our rights on. A name that nobody uses has only those of its prefixes.
    pub fn example(&self) -> Resource {
        let mut example = self.resource.clone();
        if let (true, Resource::Topic(name) | Resource::Group(name)) = (self.is_prefix, &mut example) {
            name.push_str("twinlog-check");
        }
        example
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.resource, if self.is_prefix { "*" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_gives_its_names_and_prefixes() {
        for (pattern, expected) in [
            (".*", vec!["*"]),
            (".*-events", vec!["*"]),
            ("orders.v1", vec!["orders.v1"]),
            (r"team\.orders.eu.*", vec!["team.orders.eu*"]),
            (r"pay-\d+|billing", vec!["pay-*", "billing"]),
            ("(eu|us)-[a-c]", vec!["eu-*", "us-*"]),
        ] {
            let scopes: Vec<_> = Class::Topic.scopes(pattern).iter().map(Scope::to_string).collect();
            assert_eq!(scopes, Vec::from_iter(expected.iter().map(|it| format!("topic {it}"))), "{pattern}");
        }
    }
}
