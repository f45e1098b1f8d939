//! A running pipeline, and the commands that an operator gives it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use twinlog_rig::{Journal, Process, patiently};

use crate::Stage;
use crate::apps::App;
use crate::site::Site;

pub struct Twinlog<'a> {
    pub worker: Process,
    file: PathBuf,
    journal: &'a Journal,
}

/// What a command printed with `--json`.
pub struct Report(pub Value);

impl<'a> Twinlog<'a> {
    /// Mirrors the topics and groups whose names begin with `name`.
    pub fn start(name: &str, Stage { sites: [a, b], journal, dir, .. }: &'a Stage) -> Result<Self> {
        let file = dir.join(format!("{name}.yaml"));
        let yaml = format!(
            "name: {name}\n\
             clusters: {{ {0}: {{ bootstrap: '{1}' }}, {2}: {{ bootstrap: '{3}' }} }}\n\
             replicate: {{ between: [{0}, {2}], topics: '{name}-.*', groups: '{name}-.*', start: earliest }}\n",
            a.name, a.bootstrap, b.name, b.bootstrap
        );
        fs::write(&file, yaml)?;
        let worker = Process::spawn(program()?.arg("run").arg(&file), &file.with_extension("log"))?;
        Ok(Self { worker, file, journal })
    }

    /// Whatever `status` can tell, even of a site that is down.
    pub fn status(&self) -> Result<Report> {
        self.command(&["status"], &[0, 1, 3])
    }

    /// Waits until `status` gives the group of each of `apps` as ready to be moved from `site`.
    pub fn await_ready(&self, apps: &[App], site: &Site) -> Result<()> {
        patiently(|| {
            let status = self.status()?;
            apps.iter().try_for_each(|app| {
                let group = status.group(&app.spec.group)?;
                let is_ready = group["state"] == "ready" && group["active"] == Value::from([site.name]);
                ensure!(is_ready, "a group is not ready on {}: {group}", site.name);
                Ok(())
            })
        })
    }

    pub fn switch(&self, to: &Site) -> Result<Report> {
        self.command(&["switch", "--groups", ".*", "--to", to.name], &[0])
    }

    /// The exit code must be 1 if `has_exceptions`, and otherwise 0.
    pub fn failover(&self, lost: &Site, to: &Site, has_exceptions: bool) -> Result<()> {
        self.command(&["failover", "--lost", lost.name, "--to", to.name, "--yes"], &[has_exceptions.into()]).map(drop)
    }

    /// Returns how many records were stranded. It is refused until the killed consumers have timed out.
    pub fn rejoin(&self, site: &Site) -> Result<u64> {
        let Report(report) = patiently(|| self.command(&["rejoin", "--cluster", site.name, "--copy"], &[0]))?;
        Ok(report["stranded"].as_array().into_iter().flatten().filter_map(|it| it["records"].as_u64()).sum())
    }

    fn command(&self, words: &[&str], exit_codes: &[i32]) -> Result<Report> {
        let output = program()?.args(words).arg(&self.file).arg("--json").output()?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let account = format!("twinlog {} ended with {}\n{stdout}{stderr}", words.join(" "), output.status);
        self.journal.note(&account);
        ensure!(output.status.code().is_some_and(|code| exit_codes.contains(&code)), account);
        Ok(Report(serde_json::from_str(&stdout).context(account)?))
    }
}

impl Report {
    pub fn group(&self, name: &str) -> Result<&Value> {
        let mut groups = self.0["groups"].as_array().into_iter().flatten();
        groups.find(|group| group["group"] == name).with_context(|| format!("twinlog does not list the group {name}"))
    }
}

fn program() -> Result<Command> {
    Ok(Command::new(env::current_exe()?.with_file_name("twinlog")))
}
