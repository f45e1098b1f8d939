//! Installs missing system packages.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

/// Something that must be on the machine.
pub struct Prerequisite {
    /// A shell command that succeeds if it is there.
    pub probe: &'static str,
    /// The Debian packages that provide it, separated by spaces.
    pub package: &'static str,
}

/// Installs the missing prerequisites with `apt-get`, or names them if that cannot be done.
pub fn install(prerequisites: &[Prerequisite]) -> Result<()> {
    let missing: Vec<_> = prerequisites.iter().filter(|p| !succeeds(p.probe)).map(|p| p.package).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let packages = missing.join(" ");
    eprintln!("Installing {packages}");
    let sudo = if succeeds("test $(id -u) = 0") { "" } else { "sudo -n" };
    let apt = format!("{sudo} env DEBIAN_FRONTEND=noninteractive apt-get -qq");
    let script = format!("{apt} update && {apt} install -y --no-install-recommends {packages}");
    ensure!(
        shell(&script).status()?.success(),
        "could not install {packages}: run `sudo apt-get install {packages}`, or install your system's equivalent"
    );
    Ok(())
}

fn succeeds(script: &str) -> bool {
    shell(script).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).stdin(Stdio::null()).stdout(Stdio::null());
    command
}
