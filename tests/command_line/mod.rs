//! The commands that need no Kafka.

mod a_file_reads_the_same_however_it_is_saved;
mod a_wrong_graph_is_explained;
mod graph_draws_the_expanded_pipeline;
mod output_and_signals_are_handled;
mod sample_pipelines_are_valid;
mod schema_describes_the_whole_file;
mod the_demo_counts_every_record_once;
mod wrong_settings_are_all_reported_at_once;

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;

/// The first four lines of most files here.
const HEAD: &str = "name: test
clusters:
  dc1: { bootstrap: 127.0.0.1:19092 }
  dc2: { bootstrap: 127.0.0.1:29092 }
";

/// The binary, in the repository's root and with no variable set.
fn twinlog(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_twinlog"));
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).env_clear();
    command
}

/// Runs a command on a file called `p.yaml`.
fn on_file(command: &mut Command, contents: impl AsRef<[u8]>) -> Output {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("p.yaml"), contents).unwrap();
    command.arg("p.yaml").current_dir(&dir).output().unwrap()
}

#[track_caller]
fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn json(output: Output) -> Value {
    serde_json::from_str(&stdout(output)).unwrap()
}

/// Expects `validate` to say exactly this, after the line break that opens `expected`.
#[track_caller]
fn assert_refused(contents: impl AsRef<[u8]>, expected: &str) {
    let output = on_file(&mut twinlog(&["validate"]), contents);
    let said = format!("\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    assert!(said == expected, "expected{expected}\nbut got{said}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}
