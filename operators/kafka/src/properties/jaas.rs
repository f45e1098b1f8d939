//! The one login module of a `sasl.jaas.config`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const QUOTED: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

static MODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:[\w$]+\.)*(\w+)\s+(?i:required|requisite|sufficient|optional)\b").expect("a valid expression")
});
static OPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r#"^\s*([\w.-]+)\s*=\s*({QUOTED}|[^\s;"']+)"#)).expect("a valid expression"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)").expect("a valid expression"));

pub struct Jaas {
    /// The class, without its package.
    pub module: String,
    pub options: Vec<(String, String)>,
}

/// `None` if it is anything but `Module required key="value" ...;`. The semicolon may be missing.
pub fn parse(text: &str) -> Option<Jaas> {
    let module = MODULE.captures(text)?;
    let (mut rest, mut options) = (&text[module[0].len()..], Vec::new());
    while let Some(option) = OPTION.captures(rest) {
        options.push((option[1].into(), unquote(&option[2])));
        rest = &rest[option[0].len()..];
    }
    matches!(rest.trim(), "" | ";").then(|| Jaas { module: module[1].into(), options })
}

fn unquote(value: &str) -> String {
    let Some(inner) = value.strip_prefix(['"', '\'']).and_then(|it| it.strip_suffix(['"', '\''])) else {
        return value.into();
    };
    let unescape = |escape: &Captures| match &escape[1] {
        "n" => "\n".to_owned(),
        "r" => "\r".to_owned(),
        "t" => "\t".to_owned(),
        other => other.to_owned(),
    };
    ESCAPE.replace_all(inner, unescape).into()
}
