//! `twinlog import mm2`.

mod a_file_reads_the_same_however_it_is_saved;
mod an_imported_pipeline_copies_what_mirror_maker_would;
mod bad_input_is_explained;
mod connectors_and_strimzi_resources_are_read;
mod every_key_is_accounted_for;
mod flows_keep_their_meaning;
mod logins_carry_over_without_their_secrets;
mod patterns_select_the_same_names;

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};
use twinlog::engine::pipeline::Pipeline;

/// Two clusters, and no flow yet.
const CLUSTERS: &str = "clusters = A, B
A.bootstrap.servers = a1:9092, a2:9092
B.bootstrap.servers = b1:9092
";

/// Imports files that are named by their number, with no variable set.
fn run(files: &[impl AsRef<[u8]>], options: &[&str]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_twinlog"));
    command.args(["import", "mm2"]).args(options).current_dir(&dir).env_clear();
    for (number, contents) in files.iter().enumerate() {
        fs::write(dir.path().join(number.to_string()), contents).unwrap();
        command.arg(number.to_string());
    }
    command.output().unwrap()
}

#[derive(Debug)]
struct Imported {
    code: Option<i32>,
    report: Value,
}

fn import(files: &[impl AsRef<[u8]>]) -> Imported {
    let output = run(files, &["--json"]);
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    Imported { code: output.status.code(), report }
}

/// Imports a flow from A to B, with more lines.
fn one_way(lines: &str) -> Imported {
    import(&[format!("{CLUSTERS}A->B.enabled = true\n{lines}")])
}

impl Imported {
    /// The pipeline as written, once it has passed every check with these variables.
    #[track_caller]
    fn pipeline_with(&self, variables: &[(&str, &str)]) -> Value {
        let text = self.report["pipeline"].as_str().unwrap_or_else(|| panic!("{self:#?}"));
        let variables: HashMap<_, _> = variables.iter().copied().collect();
        let env = |name: &str| variables.get(name).map(|value| value.to_string());
        if let Err(problems) = Pipeline::parse("imported", text, &twinlog::operators(), env) {
            panic!("{text}\n{problems}");
        }
        serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true }).unwrap()
    }

    #[track_caller]
    fn pipeline(&self) -> Value {
        self.pipeline_with(&[])
    }

    /// A key's fate and its detail, as `fate: detail`.
    #[track_caller]
    fn fate(&self, name: &str) -> String {
        let key = self.keys().find(|key| key["key"] == name).unwrap_or_else(|| panic!("no {name} in {self:#?}"));
        format!("{}: {}", key["fate"].as_str().unwrap(), key["detail"].as_str().unwrap())
    }

    fn keys(&self) -> impl Iterator<Item = &Value> {
        self.report["keys"].as_array().unwrap().iter()
    }

    #[track_caller]
    fn assert_notes(&self, part: &str) {
        assert!(self.report["notes"].to_string().contains(part), "{self:#?}");
    }

    #[track_caller]
    fn assert_stopped_by(&self, key: &str) {
        assert!(self.fate(key).starts_with("unsupported"), "{self:#?}");
        assert_eq!((self.code, &self.report["pipeline"]), (Some(1), &json!(null)), "{self:#?}");
    }
}
