//! The release archive: the binary with every feature, and what a user needs beside it.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use twinlog_rig::install;

use crate::cargo::{C_TOOLCHAIN, KERBEROS, run};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// They keep their paths, so the links between them still work.
const DOCUMENTS: [&str; 6] = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "pipelines", "tools/deploy"];
/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "twinlog"), ("zsh", "_twinlog"), ("fish", "twinlog.fish")];

pub fn dist() -> Result<()> {
    install(&[C_TOOLCHAIN, KERBEROS])?;
    run("the build", cargo("build").args(["--release", "--package", "twinlog"]))?;
    let built = env::current_exe()?.with_file_name("..").canonicalize()?;
    println!("{}", pack(&built.join("release/twinlog"), &built.join("dist"))?.display());
    Ok(())
}

/// Writes the archive and its checksum into `out`, and returns the archive's path.
fn pack(binary: &Path, out: &Path) -> Result<PathBuf> {
    let name = format!("twinlog-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (staged, archive) = (out.join(&name), format!("{name}.tar.gz"));
    if staged.exists() {
        fs::remove_dir_all(&staged)?;
    }
    fs::create_dir_all(staged.join("completions"))?;
    output(Command::new("strip").args(["--strip-debug", "-o"]).arg(staged.join("twinlog")).arg(binary))?;
    output(Command::new("cp").current_dir(ROOT).args(["--recursive", "--parents"]).args(DOCUMENTS).arg(&staged))?;
    for (shell, file) in COMPLETIONS {
        fs::write(staged.join("completions").join(file), output(Command::new(binary).args(["completions", shell]))?)?;
    }
    fs::write(staged.join("THIRD-PARTY-LICENSES"), licences_of_dependencies()?)?;

    output(Command::new("tar").current_dir(out).args(["--owner=0", "--group=0", "-czf", &archive, &name]))?;
    let checksum = output(Command::new("sha256sum").current_dir(out).arg(&archive))?;
    fs::write(out.join(format!("{archive}.sha256")), checksum)?;
    fs::remove_dir_all(staged)?;
    Ok(out.join(archive))
}

/// Most of them ask that their text travels with a binary.
fn licences_of_dependencies() -> Result<Vec<u8>> {
    let metadata = output(cargo("metadata").args(["--format-version=1", "--filter-platform=host-tuple"]))?;
    let metadata: Value = serde_json::from_slice(&metadata)?;
    let mut texts = Vec::new();
    for package in metadata["packages"].as_array().into_iter().flatten().filter(|it| !it["source"].is_null()) {
        let field = |key: &str| package[key].as_str().unwrap_or_default();
        texts.extend(format!("\n===== {} {} ({})\n\n", field("name"), field("version"), field("license")).bytes());
        // The second level holds bundled C libraries, such as librdkafka.
        let mut find = Command::new("find");
        find.arg(Path::new(field("manifest_path")).with_file_name("")).args(["-maxdepth", "2", "-type", "f"]);
        find.args(["-iregex", r".*/\(licen[cs]e\|notice\)[^/]*", "-exec", "cat", "{}", "+"]);
        texts.extend(output(&mut find)?);
    }
    Ok(texts)
}

fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args([subcommand, "--locked", "--all-features"]);
    cargo
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

#[cfg(test)]
mod tests {
    use twinlog_rig::Scratch;

    use super::*;

    #[test]
    fn the_archive_works_away_from_the_checkout() {
        let scratch = Scratch::new_in(env::temp_dir()).unwrap();
        let run = |program: &str, arguments: &[&str]| {
            String::from_utf8(output(Command::new(program).args(arguments).current_dir(scratch.path())).unwrap())
                .unwrap()
        };
        let debug_binary = env::current_exe().unwrap().with_file_name("../twinlog");
        let archive = pack(&debug_binary, scratch.path()).unwrap().display().to_string();
        run("sha256sum", &["--check", &format!("{archive}.sha256")]);
        run("tar", &["--strip-components=1", "-xzf", &archive]);

        let twinlog = scratch.path().join("twinlog").display().to_string();
        assert!(run(&twinlog, &["validate", "pipelines/active-active.yaml"]).contains("is valid"));
        let complete =
            "source completions/twinlog; COMP_WORDS=(twinlog val); COMP_CWORD=1; _twinlog twinlog val twinlog";
        assert_eq!(run("bash", &["-c", &format!("{complete}; echo $COMPREPLY")]), "validate\n");
        run("grep", &["librdkafka - Apache Kafka C driver library", "THIRD-PARTY-LICENSES"]);
    }
}
