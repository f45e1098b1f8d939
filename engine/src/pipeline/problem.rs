//! What is wrong with a file, where, and how to mend it.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::io;

use serde::{Serialize, de};

/// Parts a message from its fix within the one string that serde carries.
pub(super) const HELP: &str = "\n  help: ";

/// Something wrong with one setting of a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The setting that it is about. If the node has no such key, the problem points at the node.
    pub key: String,
    /// What is wrong. Quoting one item of a list in backticks points at that item.
    pub message: String,
    /// How to mend it.
    pub help: String,
}

impl Problem {
    /// A problem with the setting `key`.
    pub fn new(key: &str, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into(), help: help.into() }
    }
}

/// The error of a setting's own `Deserialize`, with its fix.
pub fn invalid<E: de::Error>(message: impl Display, help: impl Display) -> E {
    E::custom(format_args!("{message}{HELP}{help}"))
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a, S>(word: &str, candidates: impl IntoIterator<Item = &'a S>) -> Option<&'a str>
where
    S: AsRef<str> + ?Sized + 'a,
{
    let (word, reach) = (word.to_lowercase(), (word.len() / 3).clamp(1, 3));
    let candidates = candidates.into_iter().map(AsRef::as_ref).filter(|it| it.len().abs_diff(word.len()) <= reach);
    let distances = candidates.map(|it| (strsim::osa_distance(&word, &it.to_lowercase()), it));
    distances.filter(|&(distance, _)| distance <= reach).min_by_key(|&(distance, _)| distance).map(|(_, it)| it)
}

/// The fix for an unknown word: the nearest candidate, or else the choice.
pub fn suggest<'a, S>(word: &str, candidates: impl IntoIterator<Item = &'a S>) -> String
where
    S: AsRef<str> + ?Sized + 'a,
{
    const SHOWN: usize = 20;
    let candidates: Vec<&str> = candidates.into_iter().map(AsRef::as_ref).collect();
    match nearest(word, &candidates) {
        Some(near) => format!("did you mean `{near}`?"),
        None if candidates.is_empty() => "remove it".into(),
        None => {
            let more = if candidates.len() > SHOWN { " and more" } else { "" };
            format!("choose from `{}`{more}", candidates[..candidates.len().min(SHOWN)].join("`, `"))
        }
    }
}

/// A place in a file. Both figures count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The character within the line.
    pub column: usize,
}

impl Position {
    pub(super) const START: Self = Self { line: 1, column: 1 };
}

/// A problem or a notice, located.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Where it is, unless the file could not be read at all.
    #[serde(flatten)]
    pub at: Option<Position>,
    /// What is wrong.
    pub message: String,
    /// How to mend it.
    pub help: String,
}

impl Finding {
    /// Two lines, of which the first is in the form that editors can jump to.
    pub fn in_file(&self, file: &str) -> String {
        let at = self.at.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
        format!("{file}{at}: {}{HELP}{}", Printable(&self.message), Printable(&self.help))
    }
}

/// Text from a file, with its control characters escaped.
struct Printable<'a>(&'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| if c.is_control() { c.escape_default().fmt(f) } else { f.write_char(c) })
    }
}

/// Everything that is wrong with a file, from top to bottom.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problems {
    /// The file's name, as it was given.
    pub file: String,
    /// At least one.
    pub problems: Vec<Finding>,
}

impl Problems {
    pub(super) fn unreadable(file: &str, error: &io::Error) -> Self {
        let message = format!("cannot read the file: {error}");
        let help = "give the path of a pipeline file, saved as UTF-8".into();
        Self { file: file.into(), problems: vec![Finding { at: None, message, help }] }
    }
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.iter().map(|problem| problem.in_file(&self.file)).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}

/// Collects problems. One that is met twice, as through an alias or a shorthand, is kept once.
#[derive(Default)]
pub(super) struct Report(BTreeMap<(Position, String), String>);

impl Report {
    pub(super) fn add(&mut self, at: Position, message: impl Into<String>, help: impl Into<String>) {
        self.0.entry((at, message.into())).or_insert_with(|| help.into());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn into_problems(self, file: &str) -> Problems {
        let problems = self.0.into_iter().map(|((at, message), help)| Finding { at: Some(at), message, help });
        Problems { file: file.into(), problems: problems.collect() }
    }
}
