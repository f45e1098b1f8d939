//! Gets every error out of serde, which stops at the first: report it, mark or mend that value, and decode again.

use serde::de::DeserializeOwned;

use super::decode::{self, Fault};
use super::problem::{Position, Report, nearest, suggest};
use super::value::{Entry, Shape, Value};

/// Decoding again is quadratic, so a value with more errors than this has only the first ones reported.
const MAX_ATTEMPTS: usize = 100;

/// Decodes what is sound in an entry's value. `None` only if something has been reported.
pub(super) fn decode<T: DeserializeOwned>(entry: &mut Entry, report: &mut Report) -> Option<T> {
    for _ in 0..MAX_ATTEMPTS {
        if entry.value.is_broken() {
            return None;
        }
        match T::deserialize(&entry.value) {
            Ok(decoded) => return Some(decoded),
            Err(error) => mend(entry, error, report),
        }
    }
    entry.value.shape = Shape::Broken;
    None
}

/// The entries of a map. `None` if the value is anything else, which is then reported.
pub(super) fn into_entries(mut entry: Entry, report: &mut Report) -> Option<Vec<Entry>> {
    match entry.value.shape {
        Shape::Map(entries) => Some(entries),
        Shape::Null => Some(Vec::new()),
        _ => {
            let error = decode::expected_map(&entry.value);
            mend(&mut entry, error, report);
            None
        }
    }
}

/// Reports unknown keys. An evident slip is corrected, so that its value gets checked; the rest are removed.
pub(super) fn keep_known(entries: &mut Vec<Entry>, known: &[&str], noun: &str, report: &mut Report) {
    let mut unused: Vec<&str> = known.iter().copied().filter(|key| entries.iter().all(|it| it.key != *key)).collect();
    entries.retain_mut(|entry| {
        if known.contains(&entry.key.as_str()) {
            return true;
        }
        // A value that is stuck to its key may be a secret.
        match entry.key.split_once([':', '=']) {
            Some((key, _)) => {
                report.add(entry.at, format!("unknown {noun} `{key}...`"), format!("write `{key}: VALUE`"))
            }
            None => report.add(entry.at, format!("unknown {noun} `{}`", entry.key), suggest(&entry.key, known)),
        }
        let Some(meant) = nearest(&entry.key, known).filter(|meant| unused.contains(meant)) else { return false };
        unused.retain(|key| *key != meant);
        entry.key = meant.into();
        true
    });
}

fn mend(root: &mut Entry, error: decode::Error, report: &mut Report) {
    let (owner, owner_at) = innermost_key(root, &error.path);
    let value = root.value.descend(&error.path);
    let is_damaged = value.is_damaged();
    match (error.fault, &mut value.shape) {
        // No empty value will do here, so what holds it cannot be decoded either.
        (_, Shape::StandIn | Shape::Broken) => {
            root.value.descend(&error.path[..error.path.len().saturating_sub(1)]).shape = Shape::Broken;
        }
        (Fault::UnknownKeys(known), Shape::Map(entries)) => keep_known(entries, known, "key", report),
        (Fault::MissingKey(_), Shape::Null) => *value = Value { at: owner_at, shape: Shape::Map(Vec::new()) },
        (Fault::MissingKey(key), Shape::Map(entries)) => {
            let stand_in = Value { at: owner_at, shape: Shape::StandIn };
            let present = entries.iter_mut().find(|entry| entry.key == key);
            match present.as_ref().map(|entry| (entry.at, &entry.value.shape)) {
                None => report.add(owner_at, format!("`{owner}` lacks the key `{key}`"), format!("add `{key}: ...`")),
                Some((at, Shape::Null)) => report.add(at, format!("`{key}` has no value"), "write one after the `:`"),
                Some(_) => {}
            }
            match present {
                Some(entry) => entry.value = stand_in,
                None => entries.push(Entry { key: key.into(), at: owner_at, value: stand_in }),
            }
        }
        // A complaint about a whole list or map may come from a part that is gone.
        (_, Shape::List(_) | Shape::Map(_)) if is_damaged => value.shape = Shape::Broken,
        (fault, shape) => {
            let (message, help) = match fault {
                Fault::Invalid { message, help } => (message, help),
                _ => (format!("`{owner}` is incomplete"), None),
            };
            // An empty value has no place of its own.
            let at = if matches!(shape, Shape::Null) { owner_at } else { value.at };
            report.add(
                at,
                message,
                help.unwrap_or_else(|| format!("correct `{owner}`; `twinlog schema` describes it")),
            );
            value.shape = Shape::Broken;
        }
    }
}

/// The last key on a path, and its place.
fn innermost_key(root: &Entry, path: &[usize]) -> (String, Position) {
    let (mut owner, mut value) = (root, &root.value);
    for &step in path {
        owner = value.entries().get(step).unwrap_or(owner);
        value = value.items().get(step).unwrap_or(&owner.value);
    }
    (owner.key.clone(), owner.at)
}
