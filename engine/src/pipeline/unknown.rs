//! A name on the command line that stands for nothing.

use std::collections::BTreeSet;

use super::nearest;

/// Bad input, with the name that was probably meant.
#[derive(Debug, thiserror::Error)]
#[error("the pipeline has no {what} named `{name}`{hint}")]
pub struct Unknown {
    what: &'static str,
    name: String,
    hint: String,
}

impl Unknown {
    /// Checks that `name` is one of `known`.
    pub fn check<'a>(what: &'static str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Result<(), Self> {
        const LISTED: usize = 8;
        let known: BTreeSet<_> = known.into_iter().collect();
        if known.contains(name) {
            return Ok(());
        }
        let hint = match nearest(name, known.iter().copied()) {
            Some(near) => format!("; did you mean `{near}`?"),
            None if (1..=LISTED).contains(&known.len()) => format!("; it has {}", Vec::from_iter(known).join(", ")),
            None => String::new(),
        };
        Err(Self { what, name: name.to_owned(), hint })
    }
}
