//! The tasks that build the workspace and run the result: the tests, the benchmark, the chaos run and the drill.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use twinlog_rig::{CLUSTERS_VARIABLE, Cluster, Jars, Options, Prerequisite, VERSION_VARIABLE, install, run_tethered};

/// The checkout.
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// librdkafka is built from source, against the system's OpenSSL.
pub const C_TOOLCHAIN: Prerequisite = Prerequisite {
    probe: "command -v cc && command -v c++ && command -v make && pkg-config --exists openssl",
    package: "build-essential pkg-config libssl-dev",
};

/// For the feature `kerberos`: the libraries of both Kafka clients, and what generates the bindings.
pub const KERBEROS: Prerequisite = Prerequisite {
    probe: "pkg-config --exists krb5-gssapi libsasl2 && ls /usr/lib/*/sasl2/libgssapiv2.so /usr/lib/llvm-*/lib/libclang.so",
    package: "libkrb5-dev libsasl2-dev libsasl2-modules-gssapi-mit libclang-dev",
};

/// The end-to-end tests mostly wait, so more run at once than a small machine has cores.
const TEST_THREADS: &str = "6";

pub fn test(version: &str, cargo_args: &[String], test_args: &[String]) -> Result<()> {
    install(&[C_TOOLCHAIN])?;
    if cargo_args.iter().any(|arg| arg == "--all-features") {
        install(&[KERBEROS])?;
    }
    Jars::kafka(version)?;
    run("the build", cargo("test").arg("--no-run").args(cargo_args))?;

    eprintln!("Starting three clusters of Apache Kafka {version}");
    let options = Options { version: version.into(), ..Options::default() };
    let clusters = Cluster::start_all([options.clone(), options.clone(), options])?;

    let mut tests = cargo("test");
    tests.args(cargo_args);
    if !test_args.is_empty() {
        tests.arg("--").args(test_args);
    }
    tests.env(CLUSTERS_VARIABLE, clusters.each_ref().map(Cluster::bootstrap).join(" "));
    tests.env(VERSION_VARIABLE, version);
    tests.env("RUST_TEST_THREADS", env::var_os("RUST_TEST_THREADS").unwrap_or(TEST_THREADS.into()));
    run("the tests", &tests)
}

pub fn bench(args: &[String]) -> Result<()> {
    install(&[C_TOOLCHAIN])?;
    run("the build", cargo("build").args(["--release", "--bin", "twinlog", "--bin", "twinlog-bench"]))?;
    let benchmark = target_dir()?.join("release/twinlog-bench");
    run("the benchmark", Command::new(benchmark).args(args))
}

/// Builds twinlog and the program that exercises it, and runs that program.
pub fn exercise(program: &str, args: &[String]) -> Result<()> {
    install(&[C_TOOLCHAIN])?;
    let (build, args): (Vec<_>, Vec<_>) =
        args.iter().partition(|arg| ["--release", "--all-features"].contains(&arg.as_str()));
    run("the build", cargo("build").args(&build).args(["--bin", "twinlog", "--bin", program]))?;
    let profile = if build.iter().any(|arg| *arg == "--release") { "release" } else { "debug" };
    run(program, Command::new(target_dir()?.join(profile).join(program)).args(args))
}

/// Always the whole workspace: another choice of packages changes the features, which can rebuild librdkafka.
fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([subcommand, "--workspace", "--locked"]);
    cargo
}

pub fn target_dir() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask runs from the target directory")?.into())
}

pub fn run(what: &str, command: &Command) -> Result<()> {
    let status = run_tethered(command)?;
    ensure!(status.success(), "{what} failed ({status})");
    Ok(())
}

pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
