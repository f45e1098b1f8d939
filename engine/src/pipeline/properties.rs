//! Java's properties files. No error quotes a line, which may hold a secret.

use std::collections::HashMap;

use anyhow::{Result, anyhow, ensure};
use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

/// One setting of a file.
#[derive(Clone)]
pub struct Property {
    /// Its name.
    pub key: String,
    /// Trimmed, as Kafka does. Variables are not replaced.
    pub value: String,
    /// The line on which it begins, counted from 1.
    pub line: usize,
}

/// The settings in the order of the file. Of two with one key, the later is kept, as in Java.
pub fn parse(bytes: &[u8]) -> Result<Vec<Property>> {
    let text = UTF_8.decode(bytes).0.replace("\r\n", "\n");
    // Blanks after the backslash of a continued line cannot be seen, and would cut the value short.
    let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim_end).map(keep_backslashes).collect();
    let mut properties = Vec::new();
    for parsed in PropertiesIter::new_with_encoding((lines.join("\n") + "\n").as_bytes(), UTF_8) {
        let parsed = parsed.map_err(|error| {
            anyhow!(r"line {} has a bad `\u` escape; write `\\` for a backslash", error.line_number().unwrap_or(0))
        })?;
        let line = parsed.line_number();
        if let LineContent::KVPair(key, value) = parsed.consume_content() {
            let is_text = !(key.clone() + &value).contains([char::REPLACEMENT_CHARACTER, '\0']);
            ensure!(is_text, "line {line} is not UTF-8; save the file as that");
            properties.push(Property { key, value: value.trim().into(), line });
        }
    }
    let last: HashMap<_, _> = properties.iter().map(|property| (property.key.clone(), property.line)).collect();
    properties.retain(|property| last[&property.key] == property.line);
    Ok(properties)
}

/// Only librdkafka has this key, and its files have no escapes. `${file:PATH:KEY}` reads those files too.
fn keep_backslashes(line: &str) -> String {
    let is_literal = line.split_once('=').is_some_and(|(key, _)| key.trim() == "sasl.password");
    if is_literal { line.replace('\\', r"\\") } else { line.into() }
}
