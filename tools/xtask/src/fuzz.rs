//! Runs the targets of `tools/fuzz`, one after another.

use std::num::NonZeroU32;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use twinlog_rig::install;

use crate::cargo::{C_TOOLCHAIN, ROOT, output, run};

pub fn fuzz(seconds: NonZeroU32) -> Result<()> {
    install(&[C_TOOLCHAIN])?;
    let root = Path::new(ROOT);
    fs::copy(root.join("Cargo.lock"), root.join("tools/fuzz/Cargo.lock"))?;
    // Cargo reads `tools/fuzz/.cargo/config.toml` only from there.
    env::set_current_dir(root.join("tools/fuzz"))?;
    if !cargo(["fuzz", "--version"]).output()?.status.success() {
        run("installing cargo-fuzz", &cargo(["install", "cargo-fuzz", "--locked"]))?;
    }

    let targets = output(&mut cargo(["fuzz", "list", "--fuzz-dir", "."]))?;
    for target in String::from_utf8(targets)?.lines() {
        // Sanitizers need a nightly compiler.
        let mut fuzzer = cargo(["fuzz", "run", "--fuzz-dir", ".", "--sanitizer", "none", target, "--"]);
        fuzzer.arg(format!("-max_total_time={seconds}")).arg("-timeout=10");
        fuzzer.args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]);
        run(&format!("fuzzing `{target}`"), &fuzzer)?;
    }
    Ok(())
}

fn cargo<const N: usize>(args: [&str; N]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(args);
    cargo
}
