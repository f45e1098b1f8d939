//! Each mistake is reported once, where it was made, with its fix, and hides no other.

use serde_json::json;

use super::*;

#[test]
fn across_the_whole_file() {
    let file = r#"name: my orders
clusters:
  dc1: { bootstrap: "${DC1}" }
  dc2: { bootstrap: 127.0.0.1:29092 }
replicate:
  between: [dc1, dc2, dc3]
  topic: ["orders(", "*"]
  groups: a
  groups: b
wrokers: { threads: many }
"#;
    assert_refused(
        file,
        r"
p.yaml:1:7: `my orders` is not a valid name
  help: use 1 to 249 letters, digits, `.`, `_` and `-`
p.yaml:3:21: variable `DC1` is not set
  help: set it, or give a default: `${DC1:-value}`
p.yaml:6:23: unknown cluster `dc3`
  help: did you mean `dc2`?
p.yaml:7:3: unknown key `topic`
  help: did you mean `topics`?
p.yaml:7:11: bad pattern `orders(`: unclosed group
  help: write a regular expression, with `\` before any sign that is meant literally
p.yaml:7:22: bad pattern `*`: patterns are regular expressions, not globs
  help: write `.*`
p.yaml:9:3: duplicate key `groups`
  help: it is also on line 8; remove or rename one of them
p.yaml:10:1: unknown key `wrokers`
  help: did you mean `workers`?
p.yaml:10:21: `many` is not a whole number of 0 or more
  help: write a whole number of 0 or more here",
    );
}

#[test]
fn within_one_node() {
    let operators = r#"operators:
  read: { kafka_source: { cluster: dc9, topics: "orders-*", exclude_topics: { a: b }, colour: red } }
  copy: { inputs: [read], miror: { foreign_copies: cpoy } }
  save: { inputs: [copy], checkpoint: { cluster: [dc2], every: 5 } }
  sync: { topic_sync: }
"#;
    assert_refused(
        format!("{HEAD}{operators}"),
        "
p.yaml:6:36: unknown cluster `dc9`
  help: did you mean `dc1`?
p.yaml:6:49: bad pattern `orders-*`: patterns are regular expressions, not globs
  help: write `orders-.*`
p.yaml:6:77: expected a pattern in quotes or a list of patterns, found a map
  help: write a pattern in quotes or a list of patterns here
p.yaml:6:87: unknown key `colour`
  help: choose from `cluster`, `topics`, `exclude_topics`, `start`, `max_bandwidth`
p.yaml:7:27: `mirror` lacks the key `cluster`
  help: add `cluster: ...`
p.yaml:7:27: unknown operator `miror`
  help: did you mean `mirror`?
p.yaml:7:52: unknown value `cpoy`
  help: did you mean `copy`?
p.yaml:8:50: expected a single value, found a list
  help: write a single value here
p.yaml:8:64: `5` is not a length of time
  help: write a number and its unit, such as `250ms`, `10s` or `5m`
p.yaml:9:11: `topic_sync` lacks the key `from`
  help: add `from: ...`
p.yaml:9:11: `topic_sync` lacks the key `to`
  help: add `to: ...`
p.yaml:9:11: `topic_sync` lacks the key `topics`
  help: add `topics: ...`",
    );
}

#[test]
fn under_workers() {
    let rest = "replicate: { from: dc1, to: dc2, topics: a }
workers: { instance_id: a/b, assignor: roundrobin, session_timeout: 2h, memory: 4MiB, threads: 0 }
";
    assert_refused(
        format!("{HEAD}{rest}"),
        "
p.yaml:6:25: `a/b` is not a valid name
  help: use 1 to 249 letters, digits, `.`, `_` and `-`
p.yaml:6:40: unknown value `roundrobin`
  help: did you mean `round-robin`?
p.yaml:6:69: `session_timeout` must be from 1ms to 1h
  help: brokers accept 6s to 30m unless they are set otherwise
p.yaml:6:81: `4MiB` is too little memory
  help: write `8MiB` or more
p.yaml:6:96: `threads` must be from 1 to 256
  help: leave it out to use the cores",
    );
}

#[test]
fn in_a_bandwidth_that_several_links_get() {
    assert_refused(
        format!("{HEAD}replicate: {{ between: [dc1, dc2], topics: a, max_bandwidth: 50 }}"),
        "
p.yaml:5:61: `50` has no unit
  help: write a number and a unit for each second, such as `50 MB/s`, `50 MiB/s` or `400 Mbit/s`",
    );
}

#[test]
fn in_patterns_and_variables() {
    let rest = r#"replicate:
  between: [dc1, dc2]
  topics: orders, payments
  groups: ["", "${file:/run/secret:key}", "${OPEN"]
"#;
    assert_refused(
        format!("{HEAD}{rest}"),
        "
p.yaml:7:11: bad pattern `orders, payments`: a comma does not separate patterns
  help: write a list: `['orders', 'payments']`
p.yaml:8:12: bad pattern ``: it is empty
  help: write `.*` for every name, or `[]` for none
p.yaml:8:16: cannot read /run/secret: No such file or directory (os error 2)
  help: write `${file:PATH}` for a whole file, or `${file:PATH:KEY}` for one of its properties
p.yaml:8:43: what follows `${` is not a variable
  help: write `${NAME}`, `${NAME:-default}` or `${file:PATH}`, or `$${` for a literal `${`",
    );
}

#[test]
fn in_the_members_of_replicate() {
    let with = |members| format!("{HEAD}replicate: {{ topics: a, {members} }}");
    assert_refused(
        with("between: [dc1]"),
        "
p.yaml:5:34: `between` takes 2 to 16 clusters, not 1
  help: list the clusters that mirror each other: `between: [a, b]`",
    );
    assert_refused(
        with("between: [dc1, dc2, dc1]"),
        "
p.yaml:5:35: `dc1` is listed twice
  help: remove one",
    );
    assert_refused(
        with("between: dc1"),
        "
p.yaml:5:34: expected a list, found a single value
  help: write it as `[a, b]`",
    );
    assert_refused(
        with("from: dc1"),
        "
p.yaml:5:1: `replicate` has `from` but no `to`
  help: write either `between: [a, b]`, or `from: a` and `to: b`",
    );
    assert_refused(
        with("from: dc1, to: dc1"),
        "
p.yaml:5:40: `from` and `to` are both `dc1`
  help: name two different clusters",
    );
    assert_refused(
        with("from: dc1, between: [dc1, dc2]"),
        "
p.yaml:5:45: `between` cannot stand with `from` or `to`
  help: write either `between: [a, b]`, or `from: a` and `to: b`",
    );
}

#[test]
fn as_json() {
    let output = on_file(&mut twinlog(&["validate", "--json"]), format!("{HEAD}replicate: {{ from: dc1, to: dc2 }}"));
    let problem =
        json!({ "line": 5, "column": 1, "message": "`replicate` lacks the key `topics`", "help": "add `topics: ...`" });
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report, json!({ "file": "p.yaml", "valid": false, "problems": [problem] }));
    assert_eq!((output.status.code(), output.stderr.len()), (Some(2), 0));
}

#[test]
fn before_anything_runs() {
    let output = on_file(&mut twinlog(&["run"]), "name: test");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("p.yaml:1:1: the pipeline has no operators\n"));
}

#[test]
fn while_the_sticky_assignor_gets_only_a_notice() {
    let file = format!("{HEAD}replicate: {{ from: dc1, to: dc2, topics: a }}\nworkers: {{ assignor: sticky }}");
    let output = on_file(&mut twinlog(&["validate"]), file);
    assert!(
        String::from_utf8_lossy(&output.stderr).starts_with("p.yaml:6:22: `sticky` is taken as `cooperative-sticky`")
    );
    assert_eq!(stdout(output), "p.yaml: pipeline `test` is valid, with 6 operators\n");
}
