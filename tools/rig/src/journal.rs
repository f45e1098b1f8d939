//! What a run did and when, on the clock of the workers' logs, and what went wrong on the way.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Instant, SystemTime};
use std::{env, process};

use anyhow::{Context, Result};
use parking_lot::Mutex;

/// Gives `run` a directory for its logs, beside this program. It is deleted unless the run fails.
pub fn keeping_logs_on_failure(name: &str, run: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let dir = env::current_exe()?.with_file_name(format!("{name}-{}", process::id()));
    fs::create_dir(&dir)?;
    run(&dir).with_context(|| format!("the run failed (its logs are in {})", dir.display()))?;
    Ok(fs::remove_dir_all(dir)?)
}

/// The file `journal.txt` among a run's logs.
pub struct Journal {
    file: Mutex<File>,
    started: Instant,
    problems: Mutex<Vec<String>>,
}

impl Journal {
    pub fn create(dir: &Path) -> Result<Self> {
        let file = File::create(dir.join("journal.txt"))?.into();
        Ok(Self { file, started: Instant::now(), problems: Mutex::default() })
    }

    pub fn note(&self, event: impl Display) {
        let now = humantime::format_rfc3339_millis(SystemTime::now());
        writeln!(self.file.lock(), "{now} {event}").expect("the journal cannot be written");
    }

    /// Notes an event, and shows it too.
    pub fn announce(&self, event: impl Display) {
        eprintln!("{:>4} s  {event}", self.started.elapsed().as_secs());
        self.note(event);
    }

    /// Notes something that fails the run but need not end it.
    pub fn problem(&self, problem: String) {
        self.announce(&problem);
        self.problems.lock().push(problem);
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().clone()
    }
}
