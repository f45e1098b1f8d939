//! `graph` shows what `replicate` stands for, and no name can break out of its notation.

use serde_json::json;

use super::*;

const ODD_NAMES: &str = r#"operators:
  'a"] <b> &amp; \': { kafka_source: { cluster: dc1, topics: a } }
  end: { inputs: ['a"] <b> &amp; \'], mirror: { cluster: dc2 } }
  "null": { inputs: [end], checkpoint: { cluster: dc2 } }
"#;

fn draw(format: &str, rest: &str) -> String {
    stdout(on_file(&mut twinlog(&["graph", "--format", format]), format!("{HEAD}{rest}")))
}

#[test]
fn as_text() {
    let replicate = "replicate:
  { from: dc1, to: dc2, topics: a, exclude_topics: b, groups: c, exclude_groups: d, start: latest, foreign_copies: copy }";
    let expected = "operators:
  dc1_to_dc2_read:   { kafka_source: { cluster: dc1, topics: a, exclude_topics: b, start: latest } }
  dc1_to_dc2_local:  { inputs: [dc1_to_dc2_read], dedup: { by: origin, drop: [dc2] } }
  dc1_to_dc2_copy:   { inputs: [dc1_to_dc2_local], mirror: { cluster: dc2, foreign_copies: copy } }
  dc1_to_dc2_sync:   { inputs: [dc1_to_dc2_copy], offset_sync: { from: dc1, to: dc2, groups: c, exclude_groups: d } }
  dc1_to_dc2_save:   { inputs: [dc1_to_dc2_sync], checkpoint: { cluster: dc2, every: 1s } }
  dc1_to_dc2_topics: { topic_sync: { from: dc1, to: dc2, topics: a, exclude_topics: b } }
";
    assert_eq!(draw("text", replicate), expected);
}

#[test]
fn as_text_that_reads_back_as_the_same_graph() {
    let graph = |rest: &str| json(on_file(&mut twinlog(&["graph", "--json"]), format!("{HEAD}{rest}")));
    for rest in [r"replicate: { between: [dc1, dc2], topics: ['a\.b.*'], groups: [] }", ODD_NAMES] {
        assert_eq!(graph(&draw("text", rest)), graph(rest));
    }
}

#[test]
fn as_dot() {
    let expected = r#"digraph "test" {
  rankdir=LR; node [shape=box];
  n0 [label="a\"] <b> &amp;amp; \\\nkafka_source"];
  n1 [label="end\nmirror"];
  n2 [label="null\ncheckpoint"];
  n0 -> n1;
  n1 -> n2 [style=dashed];
}
"#;
    assert_eq!(draw("dot", ODD_NAMES), expected);
}

#[test]
fn as_mermaid() {
    let expected = r#"flowchart LR
  n0["a#34;#93; #60;b#62; #38;amp#59; #92;<br>kafka_source"]
  n1["end<br>mirror"]
  n2["null<br>checkpoint"]
  n0 --> n1
  n1 -.-> n2
"#;
    assert_eq!(draw("mermaid", ODD_NAMES), expected);
}

#[test]
fn as_json_for_a_mesh_of_three() {
    let rest = "  dc3: { bootstrap: 127.0.0.1:39092 }\nreplicate: { between: [dc1, dc2, dc3], topics: a }";
    let graph = json(on_file(&mut twinlog(&["graph", "--json"]), format!("{HEAD}{rest}")));
    let operators = graph["operators"].as_array().unwrap();
    assert_eq!(operators.len(), 36);
    assert!(operators.contains(&json!({
        "name": "dc2_to_dc3_local", "kind": "dedup", "role": "transform", "inputs": ["dc2_to_dc3_read"],
        "settings": { "by": "origin", "drop": ["dc1", "dc3"] },
    })));
}

#[test]
fn without_the_values_of_variables() {
    let file = format!("{HEAD}replicate: {{ from: dc1, to: dc2, topics: '${{TOPIC}}' }}");
    let text = stdout(on_file(twinlog(&["graph"]).env("TOPIC", "secret"), file));
    assert!(text.contains("${TOPIC}") && !text.contains("secret"), "{text}");
}
