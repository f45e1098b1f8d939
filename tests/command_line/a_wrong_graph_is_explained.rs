//! A graph that could lose or repeat records is refused.

use super::*;

const COPY: &str = "copy: { inputs: [read], mirror: { cluster: dc2 } }";
const SAVE: &str = "save: { inputs: [copy], checkpoint: { cluster: dc2 } }";
const DEDUP: &str = "dedup: { by: origin, drop: [dc2] }";

/// The source `read` is on line 6, and `nodes` follow it.
fn file(nodes: &[&str]) -> String {
    format!("{HEAD}operators:\n  read: {{ kafka_source: {{ cluster: dc1, topics: a }} }}\n  {}", nodes.join("\n  "))
}

#[test]
fn when_an_input_is_unknown_repeated_or_absent() {
    let nodes = [
        "copy: { inputs: [raed], mirror: { cluster: dc2 } }",
        "save: { inputs: [copy, copy], checkpoint: { cluster: dc2 } }",
        &format!("idle: {{ {DEDUP} }}"),
    ];
    assert_refused(
        file(&nodes),
        "
p.yaml:7:20: unknown input `raed`
  help: did you mean `read`?
p.yaml:8:26: input `copy` is listed twice
  help: remove one
p.yaml:9:3: dedup `idle` has no inputs
  help: add `inputs: [NAME]`, naming a source or a transform",
    );
}

#[test]
fn when_a_node_has_no_operator_or_two() {
    let nodes = [COPY, SAVE, "none: { inputs: [read] }", "odd: { teleport: {}, inputs: [read] }", "text: mirror"];
    assert_refused(
        file(&nodes),
        "
p.yaml:9:3: `none` names no operator
  help: add one of `checkpoint`, `dedup`, `kafka_source`, `mirror`, `offset_sync`, `topic_sync`
p.yaml:10:10: unknown operator `teleport`
  help: choose from `checkpoint`, `dedup`, `kafka_source`, `mirror`, `offset_sync`, `topic_sync`
p.yaml:11:9: expected a map, found a single value
  help: write `key: value` pairs, in { } or indented on the lines below",
    );
    assert_refused(
        file(&["copy: { inputs: [read], mirror: { cluster: dc2 }, checkpoint: {} }", SAVE]),
        "
p.yaml:7:53: `copy` has two operators, `mirror` and `checkpoint`
  help: give each a node of its own, and join them with `inputs`",
    );
}

#[test]
fn when_it_has_a_cycle() {
    let [a, b, c] = [("a", "read, c"), ("b", "a"), ("c", "b")]
        .map(|(name, from)| format!("{name}: {{ inputs: [{from}], {DEDUP} }}"));
    assert_refused(
        file(&[&a, &b, &c, &COPY.replace("read", "c"), SAVE]),
        "
p.yaml:7:16: the operators form a cycle: a -> b -> c -> a
  help: remove one of these inputs",
    );
}

#[test]
fn when_an_edge_carries_the_wrong_thing() {
    let late = format!("late: {{ inputs: [copy], {DEDUP} }}");
    let nodes = [
        COPY,
        &late,
        "save: { inputs: [late], checkpoint: { cluster: dc2 } }",
        "more: { inputs: [save], topic_sync: { from: dc1, to: dc2, topics: a } }",
    ];
    assert_refused(
        file(&nodes),
        "
p.yaml:8:20: dedup `late` takes batches, but mirror `copy` gives receipts
  help: name a source or a transform instead
p.yaml:9:20: checkpoint `save` takes receipts, but dedup `late` gives batches
  help: name the sink that `late` leads to instead
p.yaml:10:19: topic_sync `more` takes no inputs
  help: remove `inputs`",
    );
}

#[test]
fn when_something_follows_the_checkpoint() {
    let again = "again: { inputs: [save], checkpoint: { cluster: dc2 } }";
    assert_refused(
        file(&[COPY, SAVE, again]),
        "
p.yaml:9:3: kafka_source `read` reaches two checkpoints, `save` and `again`
  help: keep one, with every sink among its inputs
p.yaml:9:21: nothing can follow checkpoint `save`
  help: remove `save` from the inputs of `again`",
    );
}

#[test]
fn when_records_would_arrive_twice() {
    let local = format!("local: {{ inputs: [read], {DEDUP} }}");
    assert_refused(
        file(&[&local, &COPY.replace("read", "read, local"), SAVE]),
        "
p.yaml:8:19: mirror `copy` gets the records of `read` twice, from `read` and `local`
  help: keep one of these inputs, or give each a node of its own",
    );
}

#[test]
fn when_a_branch_stops_short() {
    let local = format!("local: {{ inputs: [read], {DEDUP} }}");
    assert_refused(
        file(&[&local]),
        "
p.yaml:6:3: kafka_source `read` reaches no sink
  help: add a sink, such as `mirror`, with `inputs: [local]`",
    );
    assert_refused(
        file(&[&local, COPY]),
        "
p.yaml:6:3: kafka_source `read` reaches no checkpoint, so it could not resume after a restart
  help: add a `checkpoint` with `inputs: [copy]`
p.yaml:7:3: dedup `local` leads nowhere
  help: add `local` to the inputs of a sink, or remove it",
    );
}

#[test]
fn when_the_checkpoint_does_not_wait() {
    let sync = "sync: { inputs: [copy], offset_sync: { from: dc1, to: dc2 } }";
    assert_refused(
        file(&[COPY, sync, SAVE]),
        "
p.yaml:9:3: checkpoint `save` does not wait for tracker `sync`, so a restart could skip its receipts
  help: add `sync` to the inputs of `save`",
    );
    let third = "  dc3: { bootstrap: 127.0.0.1:39092 }\noperators:";
    let archive = "archive: { inputs: [read], mirror: { cluster: dc3 } }";
    assert_refused(
        file(&[COPY, archive, SAVE]).replace("operators:", third),
        "
p.yaml:8:46: `read` feeds more than one mirror
  help: give each mirror a source and a checkpoint of its own
p.yaml:9:49: `read` feeds more than one mirror
  help: give each mirror a source and a checkpoint of its own
p.yaml:10:3: checkpoint `save` does not wait for sink `archive`, so a restart could skip its records
  help: add `archive` to the inputs of `save`",
    );
}

#[test]
fn when_a_name_is_also_one_that_replicate_gives() {
    let rest = "replicate: { from: dc1, to: dc2, topics: a }
operators:
  dc1_to_dc2_topics: { topic_sync: { from: dc1, to: dc2, topics: b } }";
    assert_refused(
        format!("{HEAD}{rest}"),
        "
p.yaml:7:3: two operators are called `dc1_to_dc2_topics`
  help: the other comes from line 5; rename one of them",
    );
}

#[test]
fn when_it_is_empty() {
    assert_refused(
        "# nothing yet\n",
        "
p.yaml:1:1: the pipeline has no `name`
  help: add a line such as `name: orders`
p.yaml:1:1: the pipeline has no operators
  help: add `operators`, or a shorthand for them such as `replicate`",
    );
}
