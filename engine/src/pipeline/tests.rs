//! What operators and the runner rely on. The wording of errors is pinned by the command line's tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::*;
use crate::batch::Batch;
use crate::operator::{Claim, Partition, Saved, Sink, SlotChange, Source, Store, Transform};
use crate::run::{Done, Feed, Lanes};

/// Stands for any node. None is run.
#[derive(Clone)]
struct Idle;

#[async_trait]
impl Source for Idle {
    async fn discover(&self, _: &Lanes) -> Result<()> {
        unreachable!()
    }
    async fn read(&self, _: &mut Feed) -> Result<()> {
        unreachable!()
    }
}

impl Sink for Idle {
    fn write(&mut self, _: Batch, _: Done) {}
}

#[async_trait]
impl Store for Idle {
    async fn share(&self, _: mpsc::UnboundedSender<SlotChange>) -> Result<()> {
        unreachable!()
    }
    async fn claim(&self, _: &Partition) -> Result<Claim> {
        unreachable!()
    }
    async fn peek(&self, _: &Partition) -> Result<Option<Saved>> {
        unreachable!()
    }
}

#[derive(Deserialize, JsonSchema)]
struct End {
    label: Option<String>,
}

impl Config for End {
    type Node = Idle;

    fn build(&self, _: &Place) -> Result<Idle> {
        Ok(Idle)
    }
}

type Notes = Arc<Mutex<Vec<String>>>;

/// A sink that notes what it can see.
#[derive(Deserialize, JsonSchema)]
struct Probe;

impl Config for Probe {
    type Node = Cloned<Idle>;

    fn build(&self, place: &Place) -> Result<Cloned<Idle>> {
        let flow: String = place.flow::<End>().filter_map(|end| end.label.clone()).collect();
        let all: String = place.all::<End>().filter_map(|end| end.label.clone()).collect();
        let first = place.shared("first", || place.shared("inner", || place.source_name().to_owned()));
        let (pipeline, name, source) = (place.pipeline(), place.name(), place.source_name());
        place.shared("", Notes::default).lock().push(format!("{pipeline} {name} {source} {flow} {all} {first}"));
        Ok(Cloned(Idle))
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Pass {}

impl Transform for Pass {
    fn apply(&mut self, _: &mut Batch, _: &Partition) -> Result<()> {
        Ok(())
    }
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Sample {
    text: String,
    number: i32,
    flag: bool,
    shape: Figure,
    any: BTreeMap<String, serde_json::Value>,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Figure {
    Dot,
    Circle { radius: u8 },
}

const TWO_SOURCES: &str = "name: p
operators:
  save:  { inputs: [write], store: { label: S } }
  write: { inputs: [pass, b], probe: }
  pass:  { inputs: [a], pass: }
  a:     { source: { label: A } }
  b:     { source: { label: B } }
";

fn registry() -> Registry {
    let ends = Registry::default().source::<End>("source").store::<End>("store");
    ends.transform::<Pass>("pass").sink::<Probe>("probe").section::<Sample>("sample")
}

fn parse(more: &str) -> Result<Pipeline, Problems> {
    let env = |name: &str| [("N", "42"), ("YAML", "a: [b # c"), ("EMPTY", "")].into_iter().find(|it| it.0 == name);
    Pipeline::parse("test.yaml", &format!("{TWO_SOURCES}{more}"), &registry(), |name| Some(env(name)?.1.into()))
}

fn sample(written: &str) -> Sample {
    *parse(&format!("sample: {written}")).unwrap().header.sections.remove(0).downcast().unwrap()
}

#[test]
fn a_flow_is_in_topological_order_whatever_the_order_of_the_file() {
    let pipeline = parse("").unwrap();
    let names = |flow: &Vec<NodeIndex>| flow.iter().map(|&node| &*pipeline.graph()[node].name).collect::<Vec<_>>();
    let flows: Vec<_> = pipeline.flows().iter().map(names).collect();
    assert_eq!(flows, [vec!["a", "pass", "write", "save"], vec!["b", "write", "save"]]);
}

#[test]
fn a_node_sees_its_own_flow_and_shares_values_with_the_others() {
    let (pipeline, shared, notes) = (parse("").unwrap(), Shared::default(), Notes::default());
    shared.insert("", notes.clone());
    for flow in pipeline.flows() {
        for &node in &flow {
            pipeline.build(node, Some(flow[0]), &shared).unwrap();
        }
    }
    assert_eq!(*notes.lock(), ["p write a AS SAB a", "p write b BS SAB a"]);
}

#[test]
fn the_type_of_a_setting_decides_how_a_scalar_is_read() {
    let sample =
        sample(r#"{ text: 007, number: "-${N}", flag: True, shape: { circle: { radius: "${env:N}" } }, any: {} }"#);
    let shape = Figure::Circle { radius: 42 };
    assert_eq!(sample, Sample { text: "007".into(), number: -42, flag: true, shape, any: BTreeMap::new() });
}

#[test]
fn the_value_of_a_variable_stays_text() {
    let any = r#"{ a: 1, b: "${N}", c: "${EMPTY:-x}${UNSET:-y}", d: "$${N}$", e: true }"#;
    let sample =
        sample(&format!("\n  text: ${{YAML}} # ${{UNSET}}\n  number: 0\n  flag: false\n  shape: dot\n  any: {any}"));
    assert_eq!(sample.text, "a: [b # c");
    assert_eq!(
        serde_json::json!(sample.any),
        serde_json::json!({ "a": 1, "b": "42", "c": "xy", "d": "${N}$", "e": true })
    );
}

#[test]
fn a_map_keeps_its_own_keys_over_merged_ones() {
    let sample = sample("{ any: &base { text: base, number: 1, flag: true }, text: own, <<: *base, shape: dot }");
    assert_eq!((&*sample.text, sample.number), ("own", 1));
}

#[test]
fn every_error_in_one_value_is_found() {
    let problems =
        parse("sample: { txet: [], flag: yes, shape: { circle: { radius: 300 } }, colour: red }").err().unwrap();
    let messages: Vec<&str> = problems.problems.iter().map(|problem| &*problem.message).collect();
    let expected = [
        "`sample` lacks the key `any`",
        "`sample` lacks the key `number`",
        "unknown key `txet`",
        "expected a single value, found a list",
        "`yes` is not `true` or `false`",
        "invalid value: integer `300`, expected u8",
        "unknown key `colour`",
    ];
    assert_eq!(messages, expected);
}

#[test]
fn no_damage_to_a_file_panics_or_goes_unexplained() {
    let clean = format!(
        "{TWO_SOURCES}sample: {{ text: t, number: 1, flag: true, shape: {{ circle: {{ radius: 1 }} }}, any: {{}} }}"
    );
    let words: Vec<&str> = clean.split_inclusive([' ', '\n']).collect();
    let oddities = ["", "[] ", "{} ", "~ ", "\"${X}\" ", "&a ", "*a ", "<<: ", "[save], ", "[write, pass], ", "!t "];
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut damaged = words.clone();
        for _ in 0..random.usize(1..4) {
            let pool: &[&str] = if random.bool() { &oddities } else { &words };
            damaged[random.usize(..words.len())] = pool[random.usize(..pool.len())];
        }
        if let Err(problems) = Pipeline::parse("test.yaml", &damaged.concat(), &registry(), |_| None) {
            assert!(!problems.problems.is_empty(), "no reason to refuse\n{}", damaged.concat());
            refused += 1;
        }
    }
    assert!(refused > 1000, "only {refused} damaged files were refused");
}
