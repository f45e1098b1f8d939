//! What the run did and when, on the clock of the workers' logs, and what went wrong on the way.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;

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
