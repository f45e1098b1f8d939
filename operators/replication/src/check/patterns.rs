//! Holds the file's patterns against the names that exist: what they miss, and what they leave out.

use std::collections::{BTreeMap, BTreeSet};

use twinlog_engine::pipeline::{Patterns, Unknown};

use super::Direction;
use super::report::{Excluded, Findings, Kind, Level};
use super::scope::Class;
use crate::state::STATE_TOPIC;

/// A pattern need only match on one of the sources that it is used for.
pub(super) fn check(class: Class, directions: &[Direction], findings: &Findings) {
    let mut by_patterns = BTreeMap::<_, Vec<_>>::new();
    for direction in directions {
        let selection = class.selection(direction.route);
        by_patterns.entry((selection.include.texts(), selection.exclude.texts())).or_default().push(direction);
    }
    for ((include, exclude), directions) in by_patterns {
        let (mut listed, mut names, mut selected) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for direction in &directions {
            let Some(all) = direction.source.and_then(|source| source.names(class)) else { continue };
            let selection = class.selection(direction.route);
            listed.push(direction.route.link.from.name());
            names.extend(all.iter().filter_map(|name| selection.unprefixed(name)));
            selected.extend(direction.selected(class, direction.source).filter_map(|name| selection.unprefixed(name)));
        }
        let (noun, clusters) = (class.noun(), Vec::from_iter(BTreeSet::from_iter(listed.clone())).join(" or "));

        for pattern in include.iter().filter(|pattern| !listed.is_empty() && !matches(pattern, &selected)) {
            let fix = match near_matches(class, pattern, &names) {
                _ if matches(pattern, &names) => "all that it matches is excluded or internal".into(),
                Some(question) => question,
                None => format!("correct it, or grant the right to see its {noun}s"),
            };
            // `.*` cannot be misspelt, and a cluster that did not answer may have a match.
            let is_certain = pattern != ".*" && listed.len() == directions.len();
            let level = if is_certain { Level::Fail } else { Level::Warn };
            let problem = format!("it selects no {noun} on {clusters}");
            findings.add(level, Kind::Pattern, format!("`{pattern}` in {noun}s"), problem, fix);
        }
        // It is usual to exclude what does not exist yet, so only a likely slip is reported.
        for pattern in exclude.iter().filter(|pattern| !matches(pattern, &names)) {
            if let Some(question) = near_matches(class, pattern, &selected) {
                let problem = format!("it matches no {noun} on {clusters}");
                findings.warn(Kind::Pattern, format!("`{pattern}` in exclude_{noun}s"), problem, question);
            }
        }
    }
}

fn compile(pattern: &str) -> Patterns {
    pattern.parse().expect("it was compiled when the file was read")
}

fn matches(pattern: &str, names: &BTreeSet<&str>) -> bool {
    let compiled = compile(pattern);
    let is_match = |name: &&str| compiled.matches(name);
    // Thousands of names may be listed one by one, and each is found at once.
    names.get(pattern).is_some_and(is_match) || names.iter().any(is_match)
}

/// The question that other commands ask of a pattern that nearly matches.
fn near_matches(class: Class, pattern: &str, names: &BTreeSet<&str>) -> Option<String> {
    let refusal = Unknown::check_matches(class.noun(), &compile(pattern), names.iter().copied()).err()?.to_string();
    refusal.find("did you mean").map(|start| refusal[start..].into())
}

/// The sources' topics that no route covers.
pub(super) fn excluded(directions: &[Direction], selected: &BTreeSet<&str>) -> Vec<Excluded> {
    let mut reasons = BTreeMap::new();
    for direction in directions {
        let selection = &direction.route.topics;
        let exclude: Vec<_> = selection.exclude.texts().iter().map(|text| (text, compile(text))).collect();
        let reason = |topic: &str| match selection.unprefixed(topic) {
            _ if topic == STATE_TOPIC => "it holds twinlog's own state".into(),
            None => "under `rename` it is not this cluster's to copy".into(),
            Some(name) if !selection.include.matches(name) => "nothing in `topics` matches it".into(),
            Some(name) => match exclude.iter().find(|(_, pattern)| pattern.matches(name)) {
                Some((text, _)) => format!("`exclude_topics` has `{text}`"),
                None => "it is internal, and `topics` does not name it literally".into(),
            },
        };
        let topics = direction.source.and_then(|source| source.names(Class::Topic)).into_iter().flatten();
        for topic in topics.filter(|topic| !selected.contains(topic)) {
            reasons.entry(topic).or_insert_with(|| reason(topic));
        }
    }
    reasons.into_iter().map(|(topic, reason)| Excluded { topic: topic.into(), reason }).collect()
}

/// What is passed over as internal, but for the brokers' own and twinlog's, which nobody would want copied.
pub(super) fn internal(directions: &[Direction]) -> Vec<String> {
    let mut passed_over = BTreeSet::new();
    for (direction, class) in directions.iter().flat_map(|direction| Class::ALL.map(|class| (direction, class))) {
        let names = direction.source.and_then(|source| source.names(class)).into_iter().flatten();
        let names = names.filter(|name| !name.starts_with("__") && !name.starts_with("twinlog."));
        let names = names.filter(|name| class.selection(direction.route).passes_over(name));
        passed_over.extend(names.map(|name| class.named(name)));
    }
    passed_over.iter().map(ToString::to_string).collect()
}
