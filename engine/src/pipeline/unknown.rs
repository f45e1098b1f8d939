//! A name or a pattern on the command line that stands for nothing.

use std::collections::BTreeSet;

use super::{Patterns, nearest};

/// The most names that a hint lists.
const LISTED: usize = 8;

/// Bad input, with what was probably meant.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unknown(String);

impl Unknown {
    /// Any other argument that does not fit the pipeline.
    pub fn because(reason: String) -> Self {
        Self(reason)
    }

    /// Checks that `name` is one of `known`.
    pub fn check<'a>(what: &'static str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Result<(), Self> {
        let known: BTreeSet<_> = known.into_iter().collect();
        if known.contains(name) {
            return Ok(());
        }
        let near = Vec::from_iter(nearest(name, known.iter().copied()));
        Err(Self(format!("the pipeline has no {what} named `{name}`{}", hint(&near, &known))))
    }

    /// Checks that `pattern` matches one of `known`.
    pub fn check_matches<'a>(
        what: &'static str,
        pattern: &Patterns,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Self> {
        let known: BTreeSet<_> = known.into_iter().collect();
        if known.iter().any(|name| pattern.matches(name)) {
            return Ok(());
        }
        let text = pattern.texts().join("|");
        let stem = text.replace(".*", "").replace('\\', "").to_lowercase();
        // A pattern mostly gives the start of a name, so only that much is compared.
        let distance = |name: &str| {
            let name = name.to_lowercase();
            let start: String = name.chars().take(stem.chars().count()).collect();
            if name.contains(&stem) { 0 } else { strsim::osa_distance(&stem, &start) }
        };
        let least =
            known.iter().map(|name| distance(name)).min().filter(|least| *least <= (stem.len() / 3).clamp(1, 3));
        let near: Vec<_> = known.iter().copied().filter(|name| Some(distance(name)) == least).take(LISTED).collect();
        Err(Self(format!("`{text}` matches no {what} of the pipeline{}", hint(&near, &known))))
    }
}

fn hint(near: &[&str], known: &BTreeSet<&str>) -> String {
    if !near.is_empty() {
        format!("; did you mean `{}`?", near.join("`, `"))
    } else if (1..=LISTED).contains(&known.len()) {
        format!("; it has {}", Vec::from_iter(known.iter().copied()).join(", "))
    } else {
        String::new()
    }
}
