//! The release archive: the binary with every feature, and what a user needs beside it.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use twinlog_rig::install;

use crate::cargo::{C_TOOLCHAIN, KERBEROS, ROOT, output, run, target_dir};

/// They keep their paths, so the links between them still work.
const DOCUMENTS: [&str; 6] = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "pipelines", "tools/deploy"];
/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "twinlog"), ("zsh", "_twinlog"), ("fish", "twinlog.fish")];

pub fn dist() -> Result<()> {
    println!("{}", archive(Path::new(ROOT), &target_dir()?.join("dist"))?.display());
    Ok(())
}

/// Builds the sources in `tree`, and packs them into `out`.
pub fn archive(tree: &Path, out: &Path) -> Result<PathBuf> {
    install(&[C_TOOLCHAIN, KERBEROS])?;
    let target = target_dir()?;
    run("the build", cargo(tree, "build").args(["--release", "--package", "twinlog", "--target-dir"]).arg(&target))?;
    pack(tree, &target.join("release/twinlog"), out)
}

/// Writes the archive and its checksum into `out`, and returns the archive's path.
fn pack(tree: &Path, binary: &Path, out: &Path) -> Result<PathBuf> {
    let name = format!("twinlog-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (staged, archive) = (out.join(&name), format!("{name}.tar.gz"));
    if staged.exists() {
        fs::remove_dir_all(&staged)?;
    }
    fs::create_dir_all(staged.join("completions"))?;
    output(Command::new("strip").args(["--strip-debug", "-o"]).arg(staged.join("twinlog")).arg(binary))?;
    output(Command::new("cp").current_dir(tree).args(["--recursive", "--parents"]).args(DOCUMENTS).arg(&staged))?;
    for (shell, file) in COMPLETIONS {
        fs::write(staged.join("completions").join(file), output(Command::new(binary).args(["completions", shell]))?)?;
    }
    fs::write(staged.join("THIRD-PARTY-LICENSES"), licences_of_dependencies(tree)?)?;

    output(Command::new("tar").current_dir(out).args(["--owner=0", "--group=0", "-czf", &archive, &name]))?;
    let checksum = output(Command::new("sha256sum").current_dir(out).arg(&archive))?;
    fs::write(out.join(format!("{archive}.sha256")), checksum)?;
    fs::remove_dir_all(staged)?;
    Ok(out.join(archive))
}

/// Most of them ask that their text travels with a binary.
fn licences_of_dependencies(tree: &Path) -> Result<Vec<u8>> {
    let metadata = output(cargo(tree, "metadata").args(["--format-version=1", "--filter-platform=host-tuple"]))?;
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

fn cargo(tree: &Path, subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([subcommand, "--locked", "--all-features", "--manifest-path"]).arg(tree.join("Cargo.toml"));
    cargo
}

#[cfg(test)]
mod tests {
    use std::env;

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
        let archive = pack(Path::new(ROOT), &debug_binary, scratch.path()).unwrap().display().to_string();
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
