//! Installs twinlog from a fresh clone in both ways of the manual, and uses each binary once the clone is gone.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use twinlog_rig::{Cluster, DEFAULT_VERSION, Jars, Options, PATIENCE, Process, Scratch, install};

use crate::cargo::{C_TOOLCHAIN, ROOT, output, run, target_dir};
use crate::dist;

const RECORDS: u32 = 1000;

pub fn try_install() -> Result<()> {
    install(&[C_TOOLCHAIN])?;
    let scratch = Scratch::new_in(env::temp_dir())?;
    let place = |name| scratch.path().join(name);
    // Cargo keeps a copy of each repository that it has installed from, by address.
    let clone = target_dir()?.join("try-install");
    if clone.exists() {
        fs::remove_dir_all(&clone)?;
    }
    output(Command::new("git").args(["clone", "--quiet", ROOT]).arg(&clone))?;

    clean_own_crates()?;
    let build = || anyhow::Ok((cargo_install(&clone, &place("installed"))?, dist::archive(&clone, &place("dist"))?));
    let built = build();
    clean_own_crates()?;
    fs::remove_dir_all(&clone)?;
    let (installed, archive) = built?;
    let unpacked = unpack(&archive)?;

    let clusters = Cluster::start_all([Options::default(), Options::default()])?;
    for (way, twinlog) in [("cargo-install", installed), ("archive", unpacked)] {
        fs::create_dir(place(way))?;
        env::set_current_dir(place(way))?;
        run("the demo", Command::new(&twinlog).arg("demo"))?;
        copy_records(&twinlog, way, &clusters)?;
        println!("{way}: the demo passed, and {RECORDS} records were copied in order");
    }
    Ok(())
}

/// In one target directory, Cargo takes a build of one copy of the sources for that of another. `cargo install` would
/// then install an older commit's binary without compiling anything.
fn clean_own_crates() -> Result<()> {
    output(Command::new(env!("CARGO")).current_dir(ROOT).args(["clean", "--release", "--workspace"])).map(drop)
}

/// Returns the binary.
fn cargo_install(clone: &Path, root: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--git", &format!("file://{}", clone.display()), "twinlog"]);
    run("cargo install", cargo.arg("--root").arg(root).arg("--target-dir").arg(target_dir()?))?;
    Ok(root.join("bin/twinlog"))
}

/// Unpacks an archive where it lies, and returns the binary.
fn unpack(archive: &Path) -> Result<PathBuf> {
    let dir = archive.with_file_name("");
    output(Command::new("sha256sum").current_dir(&dir).arg("--check").arg(archive.with_added_extension("sha256")))?;
    output(Command::new("tar").current_dir(&dir).args(["--strip-components=1", "-xzf"]).arg(archive))?;
    Ok(dir.join("twinlog"))
}

/// Runs a pipeline in the current directory, and judges it with Kafka's own tools. The topic has the pipeline's name.
fn copy_records(twinlog: &Path, name: &str, [dc1, dc2]: &[Cluster; 2]) -> Result<()> {
    let (source, target) = (dc1.bootstrap(), dc2.bootstrap());
    let pipeline = format!(
        "name: {name}\n\
         clusters: {{ dc1: {{ bootstrap: '{source}' }}, dc2: {{ bootstrap: '{target}' }} }}\n\
         replicate: {{ from: dc1, to: dc2, topics: [{name}] }}\n"
    );
    fs::write("pipeline.yaml", pipeline)?;
    let written: Vec<_> = (1..=RECORDS).map(|number| format!("record {number}")).collect();
    fs::write("records", written.join("\n") + "\n")?;

    let jars = Jars::kafka(DEFAULT_VERSION)?;
    let tool = |class: &str, bootstrap: &str| {
        let mut tool = jars.class(&format!("org.apache.kafka.tools.{class}"));
        tool.args(["--bootstrap-server", bootstrap, "--topic", name]);
        tool
    };
    output(tool("TopicCommand", source).args(["--create", "--partitions", "1"]))?;
    output(tool("ConsoleProducer", source).stdin(File::open("records")?))?;

    let worker = Process::spawn(Command::new(twinlog).args(["run", "pipeline.yaml"]), Path::new("worker.log"))?;
    let mut consumer = tool("consumer.ConsoleConsumer", target);
    consumer.args(["--from-beginning", "--max-messages", &RECORDS.to_string()]);
    let printed = String::from_utf8(output(consumer.args(["--timeout-ms", &PATIENCE.as_millis().to_string()]))?)?;
    // The consumer prints notices of its own among the records.
    let read: Vec<_> = printed.lines().filter(|line| line.starts_with("record ")).collect();
    ensure!(read == written, "the {} records on dc2 are not those written to dc1:\n{}", read.len(), worker.log()?);
    let status = worker.stop()?;
    ensure!(status.success(), "the worker ended with {status}:\n{}", fs::read_to_string("worker.log")?);
    run("the audit", Command::new(twinlog).args(["audit", "pipeline.yaml"]))
}
