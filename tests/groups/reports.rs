//! What `status` says of a group, and `switch` as the way to settle one.

use serde_json::{Value, json};

use super::upsets::Service;
use crate::support::*;

/// Waits until the group's entry has these fields.
#[track_caller]
pub fn await_report(pipeline: &Pipeline, group: &Group, fields: Value) {
    let look = || {
        let entry = pipeline.group_status(group);
        Value::from_iter(fields.as_object().expect("an object").keys().map(|key| (key, entry[key].clone())))
    };
    await_eq(&format!("the status of {group}"), look, fields.clone());
}

#[track_caller]
pub fn await_ready(pipeline: &Pipeline, group: &Group, active: &str) {
    await_report(pipeline, group, json!({ "state": "ready", "active": [active] }));
}

/// Waits until both the log and `status` tell of a conflict, for a reason that contains `reason`.
#[track_caller]
pub fn await_conflict(service: &Service, group: &Group, reason: &str) {
    service.worker().await_line(&[&format!("group {} is not synced", group.name()), reason]);
    await_report(&service.pipeline, group, json!({ "state": "conflict" }));
    service.pipeline.report("status", &[], 1);
    let entry = service.pipeline.group_status(group);
    assert!(entry["reason"].as_str().is_some_and(|text| text.contains(reason)), "{entry}");
}

#[track_caller]
pub fn switch(pipeline: &Pipeline, group: &Group, to: &str) {
    pipeline.report("switch", &["--groups", group.name(), "--to", to], 0);
}
