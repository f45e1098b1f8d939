//! `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${file:PATH}` and `${file:PATH:KEY}`; `$${` gives a literal `${`.
//!
//! They are replaced within scalars, after parsing, so no value of a variable can change the shape of the file.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::Files;
use super::problem::{Position, Report};
use super::properties;
use super::value::Scalar;

pub(super) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What is wrong with a reference, and how to mend it. Neither quotes the text around it, which may be a secret.
type Mistake = (String, String);

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let variable = r"\$\{(?:env:)?(?<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?<default>[^{}]*))?\}";
    let file = r"\$\{file:(?<path>[^:{}]+)(?::(?<key>[^{}]+))?\}";
    Regex::new(&format!(r"(?<escape>\$\$\{{)|{variable}|{file}|\$\{{[^}}]*\}}?")).expect("a valid expression")
});

/// A setting that may be secret, and that can be read again after a file behind it has changed.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename = "$template")]
#[schemars(rename = "Template", inline)]
pub struct Template(String);

impl Template {
    /// The name by which the deserializer knows this type.
    pub(super) const NAME: &str = "$template";

    /// Text whose references are still to be replaced.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The spelling of `text` in which nothing is a reference.
    pub fn escape(text: &str) -> String {
        text.replace("${", "$${")
    }

    /// Whether `text` is one reference and no more, and so gives nothing away.
    pub fn is_reference(text: &str) -> bool {
        REFERENCE.captures(text).is_some_and(|it| {
            &it[0] == text && it.name("name").or(it.name("path")).is_some() && it.name("default").is_none()
        })
    }

    /// The text as of now.
    pub fn resolve(&self, files: &mut Files) -> Result<String> {
        match replace(&self.0, &|name| std::env::var(name).ok(), files) {
            (text, mistakes) if mistakes.is_empty() => Ok(text),
            (_, mistakes) => bail!("{}; {}", mistakes[0].0, mistakes[0].1),
        }
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

impl Scalar {
    /// The text of a [`Template`].
    pub(super) fn template(&self) -> String {
        if self.written.contains("${file:") { self.written.clone() } else { Template::escape(&self.text) }
    }
}

/// `None` if a reference is wrong, which is then reported.
pub(super) fn substitute(text: &str, at: Position, env: Env, report: &mut Report) -> Option<String> {
    let (text, mistakes) = replace(text, env, &mut Files::default());
    mistakes.iter().for_each(|(message, help)| report.add(at, message, help));
    mistakes.is_empty().then_some(text)
}

fn replace(text: &str, env: Env, files: &mut Files) -> (String, Vec<Mistake>) {
    let mut mistakes = Vec::new();
    let text = REFERENCE.replace_all(text, |reference: &Captures| {
        resolve(reference, env, files).map_err(|mistake| mistakes.push(mistake)).unwrap_or_default()
    });
    (text.into_owned(), mistakes)
}

fn resolve(reference: &Captures, env: Env, files: &mut Files) -> Result<String, Mistake> {
    let part = |name| reference.name(name).map(|part| part.as_str());
    if part("escape").is_some() {
        return Ok("${".into());
    }
    if let Some(path) = part("path") {
        let help = "write `${file:PATH}` for a whole file, or `${file:PATH:KEY}` for one of its properties";
        return look_up(path, part("key"), files).map_err(|it| (format!("cannot read {path}: {it:#}"), help.into()));
    }
    let Some(name) = part("name") else {
        let help = "write `${NAME}`, `${NAME:-default}` or `${file:PATH}`, or `$${` for a literal `${`";
        return Err(("what follows `${` is not a variable".into(), help.into()));
    };
    match part("default") {
        // As in a shell, the default also replaces an empty value.
        Some(default) => Ok(env(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into())),
        None => env(name).ok_or_else(|| {
            (format!("variable `{name}` is not set"), format!("set it, or give a default: `${{{name}:-value}}`"))
        }),
    }
}

fn look_up(path: &str, key: Option<&str>, files: &mut Files) -> Result<String> {
    let Some(key) = key else { return Ok(files.read_line(path)?) };
    let property = properties::parse(&files.read(path)?)?.into_iter().find(|property| property.key == key);
    Ok(property.with_context(|| format!("it has no key `{key}`"))?.value)
}
