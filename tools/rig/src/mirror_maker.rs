//! The real MirrorMaker 2, in its dedicated mode.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{DEFAULT_VERSION, Jars};

/// Writes `properties` into `dir`, and returns the command that runs them. `flags` are for the JVM.
pub fn mirror_maker(properties: &str, flags: &[&str], dir: &Path) -> Result<Command> {
    let file = dir.join("mm2.properties");
    fs::write(&file, properties)?;
    let mut java = Jars::mirror_maker(DEFAULT_VERSION)?.java();
    java.args(flags).arg(format!("-Djava.io.tmpdir={}", dir.display()));
    java.arg("org.apache.kafka.connect.mirror.MirrorMaker").arg(file);
    Ok(java)
}
