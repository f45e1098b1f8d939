//! The binary behaves in a shell pipeline and under a service manager.

use std::io::{self, BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use super::*;

#[test]
fn when_stdout_is_a_closed_pipe() {
    let (_, writer) = io::pipe().unwrap();
    let output = twinlog(&["schema"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
}

#[test]
fn when_the_file_does_not_exist() {
    let output = twinlog(&["run", "absent.yaml"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("absent.yaml: cannot read the file: No such file"));
}

#[test]
fn when_a_signal_comes_while_no_cluster_answers() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    for signal in ["TERM", "INT"] {
        let mut command = twinlog(&["run", "pipelines/one-way.yaml"]);
        let mut worker = command.env("DC1", &address).env("DC2", &address).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(worker.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(
            log.any(|line| line.contains(" INFO starting pipeline one-way with config ")),
            "expected a log with no colour"
        );

        let kill = format!("kill -{signal} {}", worker.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());

        let rest: Vec<String> = log.collect();
        assert_eq!(worker.wait().unwrap().code(), Some(0), "{rest:?}");
        assert!(rest.iter().any(|line| line.ends_with(" INFO stopped")), "{rest:?}");
    }
}
