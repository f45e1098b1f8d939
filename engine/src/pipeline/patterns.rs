//! Regular expressions that select topics or groups, as a setting.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::RegexSet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer};

use super::{invalid, one_or_many};

/// Each list that a setting has held. A shorthand passes the same one on to every direction.
static COMPILED: LazyLock<Mutex<HashMap<Vec<Pattern>, Patterns>>> = LazyLock::new(Mutex::default);

/// One regular expression or a list of them, each matched on the whole name. The default matches nothing.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// Thousands of them would be too many for one compiled expression.
    names: Arc<HashSet<Name>>,
    /// Which characters of a name are wild, by its length.
    masks: Arc<HashMap<usize, HashSet<Vec<bool>>>>,
    expressions: RegexSet,
    literals: Arc<HashSet<String>>,
    texts: Arc<[String]>,
}

impl Patterns {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.literals.is_empty()
    }

    /// Each as it was written.
    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    /// The reverse of [`Patterns::texts`].
    pub fn from_texts(texts: &[String]) -> crate::Result<Self> {
        Ok(Self::new::<de::value::Error>(&texts.iter().cloned().map(Pattern).collect::<Vec<_>>())?)
    }

    /// Whether one of them matches the whole of `name`.
    pub fn matches(&self, name: &str) -> bool {
        let masked =
            |mask: &[bool]| name.chars().zip(mask).map(|(c, is_wild)| (!is_wild).then_some(c)).collect::<Name>();
        let mut masks = self.masks.get(&name.chars().count()).into_iter().flatten();
        masks.any(|mask| self.names.contains(&masked(mask))) || self.expressions.is_match(name)
    }

    /// Whether one of them is exactly `name`, with its dots escaped or not.
    pub fn names_literally(&self, name: &str) -> bool {
        self.literals.contains(name)
    }

    fn new<E: de::Error>(patterns: &[Pattern]) -> Result<Self, E> {
        let (mut names, mut masks, mut expressions) = (HashSet::new(), HashMap::<_, HashSet<_>>::new(), Vec::new());
        for Pattern(text) in patterns {
            match as_name(text) {
                Some(name) => {
                    masks.entry(name.len()).or_default().insert(name.iter().map(Option::is_none).collect());
                    names.insert(name);
                }
                None => expressions.push(format!(r"\A(?:{text})\z")),
            }
        }
        let expressions = RegexSet::new(expressions)
            .map_err(|error| invalid(format_args!("bad patterns: {error}"), "use fewer or simpler ones"))?;
        let literals = patterns.iter().map(|Pattern(text)| text.replace(r"\.", ".").replace(r"\-", "-"));
        let texts = patterns.iter().map(|Pattern(text)| text.clone()).collect();
        Ok(Self {
            names: Arc::new(names),
            masks: Arc::new(masks),
            expressions,
            literals: Arc::new(literals.collect()),
            texts,
        })
    }
}

impl FromStr for Patterns {
    type Err = de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(de::value::StrDeserializer::new(text))
    }
}

/// A pattern whose only sign is the dot, which is `None` here unless it was escaped.
type Name = Vec<Option<char>>;

fn as_name(text: &str) -> Option<Name> {
    let (mut rest, mut name) = (text.chars(), Name::new());
    while let Some(c) = rest.next() {
        name.push(match c {
            '.' => None,
            '\\' => Some(rest.next().filter(|escaped| ".-".contains(*escaped))?),
            _ if c.is_alphanumeric() || "_-".contains(c) => Some(c),
            _ => return None,
        });
    }
    Some(name)
}

/// One expression, checked alone so that an error points at it.
#[derive(PartialEq, Eq, Hash)]
struct Pattern(String);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refuse = |why: &str, help: &str| Err(invalid(format_args!("bad pattern `{text}`: {why}"), help));
        let only = |signs: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
        // Most globs and comma lists are valid expressions too, which would quietly match the wrong names.
        if text.is_empty() {
            refuse("it is empty", "write `.*` for every name, or `[]` for none")
        } else if only("._-") {
            Ok(Self(text))
        } else if only("._-*") && text.replace(".*", "").contains('*') {
            let fix = text.replace(".*", "*").replace('*', ".*");
            refuse("patterns are regular expressions, not globs", &format!("write `{fix}`"))
        } else if only(r"._-*\, ") && text.replace(r"\,", "").contains(',') {
            let items: Vec<&str> = text.split(',').map(str::trim).collect();
            refuse("a comma does not separate patterns", &format!("write a list: `['{}']`", items.join("', '")))
        } else if let Err(error) = regex_syntax::parse(&text) {
            // A drawing of the pattern comes before the reason.
            let error = error.to_string();
            let reason = error.rsplit("error: ").next().unwrap_or_default();
            refuse(reason, r"write a regular expression, with `\` before any sign that is meant literally")
        } else {
            Ok(Self(text))
        }
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let patterns = one_or_many(deserializer, "a pattern in quotes or a list of patterns")?;
        if let Some(compiled) = COMPILED.lock().get(&patterns) {
            return Ok(compiled.clone());
        }
        let compiled = Self::new(&patterns)?;
        COMPILED.lock().insert(patterns, compiled.clone());
        Ok(compiled)
    }
}

impl JsonSchema for Patterns {
    fn schema_name() -> Cow<'static, str> {
        "Patterns".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "One regular expression or a list of them, each matched on the whole name.",
            "type": ["string", "array"],
            "items": { "type": "string" },
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patterns(written: serde_json::Value) -> Patterns {
        serde_json::from_value(written).unwrap()
    }

    #[test]
    fn each_alternative_must_match_the_whole_name() {
        let patterns = patterns(json!(["a|bc", "x.*"]));
        let names = ["a", "bc", "xyz", "ab", "abc", "bcd", "yx", "a\n"];
        assert_eq!(names.into_iter().filter(|name| patterns.matches(name)).collect::<Vec<_>>(), ["a", "bc", "xyz"]);
    }

    #[test]
    fn a_name_is_literal_with_its_dots_escaped_or_not() {
        let patterns = patterns(json!([r"_a\.b", "_c.d", "_e.*"]));
        assert!(patterns.names_literally("_a.b") && patterns.names_literally("_c.d"));
        assert!(patterns.matches("_e1") && !patterns.names_literally("_e1"));
        assert!(patterns.matches("_cxd") && !patterns.names_literally("_cxd"));
    }

    #[test]
    fn thousands_of_names_can_be_listed() {
        let patterns = patterns((0..20_000).map(|number| format!(r"team.orders\.v{number}")).collect());
        assert!(patterns.matches("team.orders.v19999") && patterns.matches("team-orders.v0"));
        assert!(!patterns.matches("team.orders.v20000") && !patterns.matches("team.orders-v0"));
    }

    #[test]
    fn names_of_one_length_keep_their_own_wild_characters() {
        let patterns = patterns(json!(["a.c", r"x\..", "ü.ü"]));
        let names = ["abc", "a.c", "x.z", "ü-ü", "xyz", "a.z", "x.", "abcd"];
        assert_eq!(names.into_iter().filter(|name| patterns.matches(name)).collect::<Vec<_>>(), names[..4]);
    }

    #[test]
    fn a_list_that_is_repeated_is_compiled_once() {
        let [one, other] = [(); 2].map(|()| patterns(json!(["repeated", "again.*"])));
        assert!(Arc::ptr_eq(&one.names, &other.names));
    }

    #[test]
    fn the_default_matches_nothing() {
        assert!(Patterns::default().is_empty() && !Patterns::default().matches(""));
        assert!(!patterns(json!("a")).is_empty());
    }

    #[test]
    fn a_pattern_cannot_close_the_group_that_anchors_it() {
        assert!(serde_json::from_value::<Patterns>(json!("a)|(b")).is_err());
    }
}
