//! The runbook's code blocks, and an operator's shell to run them in.

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use twinlog_rig::{DEFAULT_VERSION, Jars, Process};

use crate::support::{Site, await_eq};

const PAGE: &str = include_str!("../../docs/runbook.md");

/// The scripts of Kafka's distribution that the page uses, and the classes that they start.
const KAFKA_TOOLS: [(&str, &str); 2] = [
    ("kafka-topics.sh", "org.apache.kafka.tools.TopicCommand"),
    ("kafka-consumer-groups.sh", "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"),
];

/// The page's shell blocks that have not been taken yet.
pub struct Steps(VecDeque<&'static str>);

impl Steps {
    pub fn of_page() -> Self {
        Self(blocks("sh").collect())
    }

    /// The next block, which must contain `text`.
    #[track_caller]
    pub fn take(&mut self, text: &str) -> &'static str {
        let block = self.0.pop_front().unwrap_or_else(|| panic!("the page ends before `{text}`"));
        assert!(block.contains(text), "expected `{text}`, but the page goes on with\n{block}");
        block
    }

    #[track_caller]
    pub fn assert_all_taken(self) {
        assert_eq!(self.0, [""; 0]);
    }
}

/// A directory with the page's pipeline file, and with the programs that the page calls.
pub struct Shell {
    dir: TempDir,
    variables: BTreeMap<String, String>,
}

impl Shell {
    pub fn new() -> Self {
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::write(dir.path().join("sites.yaml"), blocks("yaml").next().unwrap()).unwrap();
        symlink(env!("CARGO_BIN_EXE_twinlog"), dir.path().join("twinlog")).unwrap();
        for (name, class) in KAFKA_TOOLS {
            // A command's debug form is a line of shell, with its variables.
            let (script, java) = (dir.path().join(name), Jars::kafka(DEFAULT_VERSION).unwrap().class(class));
            fs::write(&script, format!("{java:?} \"$@\"\n")).unwrap();
            fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let path = format!("{}:{}", dir.path().display(), env::var("PATH").unwrap());
        Self { dir, variables: [("PATH".into(), path)].into() }
    }

    pub fn point(&mut self, variable: &str, at: &Site) {
        self.variables.insert(variable.into(), at.bootstrap().into());
    }

    /// Runs a block up to its first failure, expects an exit code, and returns the output.
    #[track_caller]
    pub fn run(&self, block: &str, exit_code: i32) -> String {
        let (found, stdout) = self.attempt(block);
        assert_eq!(found, Some(exit_code), "the exit code of\n{block}");
        stdout
    }

    /// Repeats a block until it succeeds.
    #[track_caller]
    pub fn await_success(&self, block: &str) {
        await_eq(&format!("the exit code of `{block}`"), || self.attempt(block).0, Some(0));
    }

    /// Starts a block of one command that does not end by itself.
    pub fn spawn(&self, block: &str) -> Process {
        Process::spawn(&self.command(&format!("exec {block}")), &self.dir.path().join("log")).unwrap()
    }

    fn attempt(&self, block: &str) -> (Option<i32>, String) {
        let output = self.command(block).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        eprintln!("$ {block}\n{stdout}{stderr}{}\n", output.status);
        (output.status.code(), stdout)
    }

    fn command(&self, block: &str) -> Command {
        let mut shell = Command::new("bash");
        shell.args(["-euo", "pipefail", "-c", &format!("cd \"$0\"; {block}")]).arg(self.dir.path());
        shell.envs(&self.variables);
        shell
    }
}

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    let fenced = PAGE.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n')).map(str::trim)
}
