//! `twinlog check`.

mod a_login_is_described;
mod a_sound_setup_passes;
mod each_cluster_is_judged_by_itself;
mod limits_that_stop_records_are_found;
mod missing_rights_are_named;
mod patterns_are_explained;
mod the_printed_acls_are_enough;
mod writes_on_both_sides_are_found;

use serde_json::Value;

use crate::support::*;

/// Checks a file, and expects an exit code. The calling test's prefix is left in.
#[track_caller]
fn output(file: &str, options: &[&str], code: i32) -> String {
    let outcome = Outcome::of(file, &[], "check", options);
    assert_eq!((outcome.code, &*outcome.stderr), (Some(code), ""));
    outcome.stdout
}

/// The text, without the calling test's prefix.
#[track_caller]
fn text(pipeline: &Pipeline, options: &[&str], code: i32) -> String {
    output(&pipeline.yaml(), options, code).replace(&scoped(""), "")
}

/// The JSON, without the calling test's prefix.
#[track_caller]
fn report(file: &str, code: i32) -> Value {
    serde_json::from_str(&output(file, &["--json"], code).replace(&scoped(""), "")).unwrap()
}

/// Each finding's level, kind and subjects.
#[track_caller]
fn findings(file: &str, code: i32) -> Vec<String> {
    let line = |finding: &Value| {
        let subjects: Vec<_> = finding["subjects"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        let [level, kind] = ["level", "kind"].map(|field| finding[field].as_str().unwrap());
        format!("{level} {kind}: {}", subjects.join(", "))
    };
    report(file, code)["findings"].as_array().unwrap().iter().map(line).collect()
}

/// Expects exactly these lines about problems.
#[track_caller]
fn assert_problems(pipeline: &Pipeline, code: i32, expected: &[&str]) {
    let text = text(pipeline, &[], code);
    let is_problem = |line: &&str| ["FAIL", "SKIP", "WARN"].iter().any(|label| line.starts_with(label));
    assert_eq!(Vec::from_iter(text.lines().filter(is_problem)), expected, "{text}");
}
