//! MirrorMaker 2's comma lists of Java patterns, as twinlog's lists.

use regex_syntax::ast::Ast;
use regex_syntax::ast::parse::Parser;
use serde_json::json;
use twinlog_engine::pipeline::Patterns;

use super::account::{Account, Fate, Setting};
use super::connector::Connector;

#[derive(Clone, Default, PartialEq)]
pub struct Filter {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

impl Filter {
    /// `noun` is `topics` or `groups`.
    pub fn of(connector: &Connector, noun: &str, excluded_by_default: &[&str], account: &Account) -> Self {
        let place = format!("exclude_{noun}");
        let old_spelling =
            || connector.take(&format!("{noun}.blacklist"), &format!("{place}; Kafka 4 ignores this key"));
        let excluded = connector.take(&format!("{noun}.exclude"), &place).or_else(old_spelling);
        let mut exclude = match excluded {
            Some(list) => translate(&list.value, list, account),
            None => excluded_by_default.iter().map(|it| it.to_string()).collect(),
        };
        let Some(list) = connector.take(noun, noun) else { return Self { include: vec![".*".into()], exclude } };
        let Some((unwanted, wanted)) = split_look_ahead(&list.value) else {
            return Self { include: translate(&list.value, list, account), exclude };
        };
        exclude.extend(translate(&format!("(?:{unwanted}).*"), list, account));
        Self { include: translate(wanted, list, account), exclude }
    }

    /// Takes in the names of another filter, if one filter can say that.
    pub fn widen(&mut self, other: &Self) -> bool {
        if self.include.is_empty() {
            *self = other.clone();
        } else if self.exclude == other.exclude {
            self.include.extend(other.include.iter().cloned());
            self.include.sort();
            self.include.dedup();
        } else {
            return other.include.is_empty();
        }
        true
    }
}

/// `(?!tmp-).*` is a common way to leave names out, and twinlog's patterns have no look-ahead.
fn split_look_ahead(list: &str) -> Option<(&str, &str)> {
    let (unwanted, wanted) = list.trim_start_matches('^').strip_prefix("(?!")?.rsplit_once(')')?;
    (is_valid(unwanted) && !wanted.is_empty() && !wanted.contains([',', '|'])).then_some((unwanted, wanted))
}

fn translate(list: &str, setting: &Setting, account: &Account) -> Vec<String> {
    // Kafka splits at every comma, and joins the parts with `|`.
    let joined = unquote(&list.split(',').map(str::trim).collect::<Vec<_>>().join("|"));
    if !is_valid(&joined) {
        let advice = "it is no regular expression, or needs look-around or a back-reference, which twinlog's lack";
        setting.mark(Fate::Unsupported, advice);
        return Vec::new();
    }
    let in_twinlogs_terms = |pattern: &str| {
        if serde_json::from_value::<Patterns>(json!(pattern)).is_ok() {
            return pattern.to_owned();
        }
        // A pipeline may hold nothing that looks like a glob, but MirrorMaker 2 has been matching by it.
        account.note(format!("`{pattern}` is kept as a regular expression, where `*` repeats the sign before it."));
        format!("(?:{pattern})")
    };
    alternatives(&joined).into_iter().filter(|it| !it.is_empty()).map(in_twinlogs_terms).collect()
}

/// Apart, because twinlog copies an internal topic only if one pattern is exactly its name.
fn alternatives(pattern: &str) -> Vec<&str> {
    let sets_flags =
        |ast: &Ast| matches!(ast, Ast::Concat(all) if all.asts.iter().any(|it| matches!(it, Ast::Flags(_))));
    match &Parser::new().parse(pattern) {
        // A flag such as `(?i)` reaches into the alternatives after it.
        Ok(Ast::Alternation(all)) if !all.asts.iter().any(sets_flags) => {
            all.asts.iter().map(|it| &pattern[it.span().start.offset..it.span().end.offset]).collect()
        }
        _ => vec![pattern],
    }
}

/// Replaces Java's `\Q...\E`.
fn unquote(pattern: &str) -> String {
    let mut parts = pattern.split(r"\Q");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let (quoted, rest) = part.split_once(r"\E").unwrap_or((part, ""));
        done + &regex_syntax::escape(quoted) + rest
    })
}

fn is_valid(pattern: &str) -> bool {
    regex_syntax::parse(pattern).is_ok()
}
