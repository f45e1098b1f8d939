//! `${NAME}`, `${NAME:-default}` and `${env:NAME}`; `$${` gives a literal `${`.
//!
//! They are replaced within scalars, after parsing, so no value of a variable can change the shape of the file.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::problem::{Position, Report};

pub(super) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let variable = r"\$\{(?:env:)?(?<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?<default>[^{}]*))?\}";
    Regex::new(&format!(r"(?<escape>\$\$\{{)|{variable}|\$\{{[^}}]*\}}?")).expect("a valid expression")
});

/// `None` if a reference is wrong, which is then reported.
pub(super) fn substitute(text: &str, at: Position, env: Env, report: &mut Report) -> Option<String> {
    let mut is_whole = true;
    let text = REFERENCE.replace_all(text, |reference: &Captures| {
        resolve(reference, env).unwrap_or_else(|(message, help)| {
            report.add(at, message, help);
            is_whole = false;
            String::new()
        })
    });
    is_whole.then(|| text.into_owned())
}

fn resolve(reference: &Captures, env: Env) -> Result<String, (String, String)> {
    if reference.name("escape").is_some() {
        return Ok("${".into());
    }
    let Some(name) = reference.name("name").map(|name| name.as_str()) else {
        let help = "write `${NAME}` or `${NAME:-default}`, or `$${` for a literal `${`";
        return Err((format!("`{}` is not a variable", &reference[0]), help.into()));
    };
    match reference.name("default") {
        // As in a shell, the default also replaces an empty value.
        Some(default) => Ok(env(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.as_str().into())),
        None => env(name).ok_or_else(|| {
            (format!("variable `{name}` is not set"), format!("set it, or give a default: `${{{name}:-value}}`"))
        }),
    }
}
