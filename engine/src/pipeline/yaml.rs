//! Parses text into a [`Value`], within fixed limits, with aliases and variables replaced.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput};

use super::problem::{Position, Report};
use super::value::{Entry, Scalar, Shape, Value};
use super::variables::{self, Env};

pub(super) const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
/// The memory that copies made for anchors and aliases may take.
const MAX_COPIED_BYTES: usize = 8 << 20;

/// `None` if parsing had to stop, for a reason that is then reported.
pub(super) fn parse(text: &str, env: Env, report: &mut Report) -> Option<Value> {
    if text.len() > MAX_BYTES {
        report.add(Position::START, "the file is larger than 1 MiB", "select names by pattern instead of listing them");
        return None;
    }
    Reader { events: Parser::new_from_str(text), text, env, report, anchors: HashMap::new(), copied: 0 }.document()
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    text: &'a str,
    env: Env<'a>,
    report: &'a mut Report,
    anchors: HashMap<usize, Value>,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Option<Value> {
        let mut documents = self.values(0)?.into_iter().filter(|document| !matches!(document.shape, Shape::Null));
        let first = documents.next().unwrap_or(Value { at: Position::START, shape: Shape::Null });
        if let Some(second) = documents.next() {
            self.report.add(second.at, "a second YAML document begins here", "keep one pipeline in each file");
        }
        Some(first)
    }

    /// The values up to the end of the open list, map or stream.
    fn values(&mut self, depth: usize) -> Option<Vec<Value>> {
        let mut values = Vec::new();
        loop {
            let (event, span) = self.events.next()?.map_err(|error| self.syntax_error(&error)).ok()?;
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. } => return Some(values),
                _ if event.is_node() => values.push(self.value(&event, position(&span.start), depth)?),
                _ => {}
            }
        }
    }

    fn value(&mut self, event: &Event<'a>, at: Position, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return self.stop(at, format!("values are nested more than {MAX_DEPTH} deep"), "remove some levels");
        }
        let mut shape = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.scalar(value, matches!(style, ScalarStyle::Plain { .. }) && tag.is_none(), at)
            }
            Event::SequenceStart { .. } => Shape::List(self.values(depth + 1)?.into()),
            Event::MappingStart { .. } => self.values(depth + 1).map(|values| self.map(values))?,
            _ => {
                let Some(value) = event.alias_id().and_then(|id| self.anchors.get(&id)).cloned() else {
                    return self.stop(at, "this alias is inside the value that it names", "write the value out");
                };
                return self.count_copy(&value, at).map(|()| value);
            }
        };
        // It is not quoted, because it may be a password that begins with `!`.
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            self.report.add(at, "`!` begins an unknown YAML tag", "remove it, or put it in quotes");
            shape = Shape::Broken;
        }
        let value = Value { at, shape };
        if let Some(id) = event.anchor_id() {
            self.count_copy(&value, at)?;
            self.anchors.insert(id, value.clone());
        }
        Some(value)
    }

    fn scalar(&mut self, written: &str, is_plain: bool, at: Position) -> Shape {
        if is_plain && matches!(written, "" | "~" | "null" | "Null" | "NULL") {
            return Shape::Null;
        }
        variables::substitute(written, at, self.env, self.report).map_or(Shape::Broken, |text| {
            Shape::Scalar(Scalar { is_plain: is_plain && text == written, text, written: written.into() })
        })
    }

    /// Pairs up keys and values. The map's own keys win over those that `<<` merges in.
    fn map(&mut self, keys_and_values: Vec<Value>) -> Shape {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
        let mut rest = keys_and_values.into_iter();
        while let (Some(key), Some(value)) = (rest.next(), rest.next()) {
            match (key.text(), &value.shape) {
                (None, _) if key.is_broken() => {}
                (None, _) => {
                    let help = "write a name before the `:`, or put the whole value in quotes";
                    self.report.add(key.at, format!("expected a key, found {}", key.describe()), help);
                }
                (Some("<<"), Shape::Map(more)) => merged.extend_from_slice(more),
                (Some("<<"), Shape::List(maps)) if maps.iter().all(|map| matches!(map.shape, Shape::Map(_))) => {
                    merged.extend(maps.iter().flat_map(Value::entries).cloned());
                }
                (Some(name), _) => match seen.insert(name.to_owned(), key.at) {
                    None => entries.push(Entry { key: name.into(), at: key.at, value }),
                    Some(earlier) => {
                        let help = format!("it is also on line {}; remove or rename one of them", earlier.line);
                        self.report.add(key.at, format!("duplicate key `{name}`"), help);
                    }
                },
            }
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone(), entry.at).is_none()));
        Shape::Map(entries)
    }

    fn count_copy(&mut self, value: &Value, at: Position) -> Option<()> {
        self.copied += bytes_of(value);
        if self.copied > MAX_COPIED_BYTES {
            return self.stop(at, "aliases expand to more than 8 MiB", "use fewer aliases within aliases");
        }
        Some(())
    }

    fn syntax_error(&mut self, error: &ScanError) {
        let at = position(error.marker());
        let line = self.text.lines().nth(at.line.saturating_sub(1)).unwrap_or_default();
        let here = line.chars().nth(at.column - 1);
        let help = if line.starts_with('\t') {
            "indent with spaces, not tabs"
        } else if line.starts_with("```") {
            "remove the Markdown fence"
        } else if self.text.lines().take(at.line).any(|line| line.contains('\u{a0}')) {
            "replace the no-break spaces, on this line or before it, with ordinary ones"
        } else if here == Some('*') {
            r#"put a pattern in quotes; ".*" matches every name"#
        } else if line.contains("${") && !line.contains("\"${") {
            r#"within { } or [ ], put a variable in quotes: "${NAME}""#
        } else if line.contains('\\') {
            r"put a value that has a backslash in single quotes: 'orders\.eu'"
        } else {
            "check the indentation, brackets and quotes on this line and those before it"
        };
        self.report.add(at, format!("not valid YAML: {}", error.info()), help);
    }

    fn stop<T>(&mut self, at: Position, message: impl Into<String>, help: &str) -> Option<T> {
        self.report.add(at, message, help);
        None
    }
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

fn bytes_of(value: &Value) -> usize {
    let items = value.items().iter().map(bytes_of);
    let entries = value.entries().iter().map(|entry| entry.key.len() + bytes_of(&entry.value));
    size_of::<Value>() + value.text().map_or(0, str::len) + items.chain(entries).sum::<usize>()
}
