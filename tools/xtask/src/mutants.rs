//! Shows that the simulation can fail: takes each safeguard out of a copy of the tree, and expects a seed to notice.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use twinlog_rig::install;

use crate::cargo::{C_TOOLCHAIN, ROOT, output, run, target_dir};

const TEST: &str = "takeovers_lose_nothing_and_repeat_only_a_fence";

/// Replaces the one place in a file where `old` stands.
struct Edit {
    file: &'static str,
    old: &'static str,
    new: &'static str,
}

/// Cargo keeps the builds of another version apart, so the copy can share the target directory and its libraries.
const OWN_VERSION: Edit = Edit {
    file: "Cargo.toml",
    old: concat!("\nversion = \"", env!("CARGO_PKG_VERSION"), "\""),
    new: "\nversion = \"0.0.0-mutant\"",
};

const MUTANTS: [(&str, Edit); 3] = [
    (
        "the epoch claim",
        Edit {
            file: "operators/replication/src/mirror/position.rs",
            old: "Self { epoch: earlier.epoch + 1, ..earlier }",
            new: "earlier",
        },
    ),
    (
        "the tail match",
        Edit {
            file: "operators/replication/src/mirror/writer.rs",
            old: " || !Box::pin(self.skip_copied(*tail)).await? {",
            new: " || { self.position.mark = tail.end(); false } {",
        },
    ),
    (
        "the unbroken-prefix rule",
        Edit {
            file: "operators/replication/src/mirror/stream.rs",
            old: "self.report(span.start)",
            new: "self.report(span.end)",
        },
    ),
];

pub fn mutants() -> Result<()> {
    install(&[C_TOOLCHAIN])?;
    let target = target_dir()?;
    let tree = target.join("mutants");
    copy_sources(&tree)?;
    OWN_VERSION.apply(&tree)?;
    for (_, edit) in &MUTANTS {
        edit.apply(&tree).and_then(|original| edit.write(&tree, original))?;
    }

    let simulation = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["test", "--quiet", "--workspace", "--test", "simulation", TEST, "--manifest-path"]);
        cargo.arg(tree.join("Cargo.toml")).arg("--target-dir").arg(&target);
        cargo
    };
    run("the simulation of the unchanged code", &simulation())?;
    for (safeguard, edit) in &MUTANTS {
        let original = edit.apply(&tree)?;
        let output = simulation().output()?;
        ensure!(!output.status.success(), "the simulation passes without {safeguard}");
        let report = String::from_utf8_lossy(&output.stdout);
        let catch = report.lines().find(|line| line.starts_with("seed "));
        let trouble = || format!("no seed ran without {safeguard}:\n{}", String::from_utf8_lossy(&output.stderr));
        println!("Without {safeguard}: caught by {}", catch.with_context(trouble)?);
        edit.write(&tree, original)?;
    }
    Ok(fs::remove_dir_all(tree)?)
}

/// Copies all that git does not ignore, as it is on disk.
fn copy_sources(tree: &Path) -> Result<()> {
    if tree.exists() {
        fs::remove_dir_all(tree)?;
    }
    let root = Path::new(ROOT);
    let mut git = Command::new("git");
    git.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).current_dir(root);
    for file in String::from_utf8(output(&mut git)?)?.split('\0').filter(|file| root.join(file).is_file()) {
        let copy = tree.join(file);
        fs::create_dir_all(copy.parent().unwrap_or(tree))?;
        fs::copy(root.join(file), copy)?;
    }
    Ok(())
}

impl Edit {
    /// Returns the file's text as it was.
    fn apply(&self, tree: &Path) -> Result<String> {
        let Self { file, old, new } = self;
        let text = fs::read_to_string(tree.join(file)).with_context(|| format!("cannot read {file}"))?;
        let places = text.matches(old).count();
        ensure!(places == 1, "{file} has `{old}` in {places} places, not one; update tools/xtask/src/mutants.rs");
        self.write(tree, text.replace(old, new))?;
        Ok(text)
    }

    fn write(&self, tree: &Path, text: String) -> Result<()> {
        Ok(fs::write(tree.join(self.file), text)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edit_still_has_its_one_place() {
        let root = Path::new(ROOT);
        for (name, edit) in MUTANTS {
            assert_eq!(fs::read_to_string(root.join(edit.file)).unwrap().matches(edit.old).count(), 1, "{name}");
        }
    }
}
