//! The commands that act on a pipeline and end by themselves.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::group::Group;
use super::wait::PATIENCE;
use super::{Pipeline, Topic, Worker};

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Pipeline {
    /// Runs `twinlog COMMAND FILE ARGUMENTS`.
    pub fn command(&self, command: &str, arguments: &[&str]) -> Outcome {
        Outcome::of(&self.yaml(), &self.variables, command, arguments)
    }

    /// Runs a command with `--json`, and expects an exit code.
    #[track_caller]
    pub fn report(&self, command: &str, arguments: &[&str], code: i32) -> Value {
        let outcome = self.command(command, &[arguments, &["--json"]].concat());
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// What `status` says of a group.
    pub fn group_status(&self, group: &Group) -> Value {
        let status: Value = serde_json::from_str(&self.command("status", &["--json"]).stdout).unwrap();
        status["groups"].as_array().unwrap().iter().find(|it| it["group"] == group.name()).cloned().unwrap_or_default()
    }

    /// Starts a command, which is killed when the result is dropped.
    pub fn start_command(&self, command: &str, arguments: &[&str]) -> Worker {
        Worker::of_command(command, &self.yaml(), arguments, &self.variables)
    }

    /// Runs `twinlog resume` on partition 0 of a topic, and expects the exit code 0.
    #[track_caller]
    pub fn resume(&self, topic: &Topic, options: &[&str]) -> Outcome {
        let outcome = self.command("resume", &[&[&*format!("{}/0", topic.name())], options].concat());
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome
    }
}

impl Outcome {
    /// Runs a command on a file that holds `pipeline`.
    pub fn of(pipeline: &str, variables: &[(&str, String)], command: &str, arguments: &[&str]) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, pipeline).unwrap();
        let mut timeout = Command::new("timeout");
        timeout.args([&PATIENCE.as_secs().to_string(), env!("CARGO_BIN_EXE_twinlog")]).args(command.split(' '));
        let output = timeout.envs(variables.iter().cloned()).arg(file.path()).args(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        eprintln!("twinlog {command} {arguments:?} ended with {}\n{stdout}{stderr}", output.status);
        Self { code: output.status.code(), stdout, stderr }
    }

    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn assert_says(&self, parts: &[&str]) {
        assert!(parts.iter().all(|part| self.says(part)), "expected {parts:?} in {self:?}");
    }

    /// Expects the exit code of a wrong command line, and a suggestion.
    #[track_caller]
    pub fn assert_suggests(&self, name: &str) {
        assert_eq!((self.code, &*self.stdout), (Some(2), ""), "{self:?}");
        self.assert_says(&["did you mean", &format!("`{name}`")]);
    }
}
