//! `twinlog import mm2`: a pipeline that means what MirrorMaker 2's configuration meant, and what became of each key.
//!
//! `dedicated`, `documents` and `strimzi` each reduce their format to the connectors that MirrorMaker 2 would run.
//! `flow` reads those, with `patterns` and `clusters`, and `pipeline` writes the result. Every value keeps a tie to the
//! key that it came from, so whoever uses it can mark that key in the `account`.

mod account;
mod clusters;
mod connector;
mod dedicated;
mod documents;
mod fields;
mod flow;
mod patterns;
mod pipeline;
mod report;
mod strimzi;
mod vocabulary;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use twinlog_engine::pipeline::Registry;

use self::account::{Account, Fate, Input};
use self::connector::Connector;
use self::report::Report;
use crate::output::Verdict;

const MAX_BYTES: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Import {
    /// Print a pipeline made from MirrorMaker 2's configuration, and say what became of each key
    Mm2 {
        /// mm2.properties, connectors as JSON or properties, or Strimzi resources
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Print the pipeline and the account of the keys as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn import(Import::Mm2 { files, json }: &Import, registry: &Registry) -> Result<Verdict> {
    let account = Account::default();
    let outcome = convert(files, &account, registry);
    let verdict = match &outcome {
        Err(_) => Verdict::BadInput,
        Ok(_) if account.has(Fate::Unknown) || account.has(Fate::Unsupported) => Verdict::FoundProblem,
        Ok(_) => Verdict::Good,
    };
    Report::new(outcome, account).print(*json)?;
    Ok(verdict)
}

/// `None` if a key cannot be honoured: a pipeline without it could copy what must not be copied.
fn convert(files: &[PathBuf], account: &Account, registry: &Registry) -> Result<Option<String>> {
    let mut connectors = Vec::new();
    for path in files {
        let file = path.display().to_string();
        connectors.extend(read(path, Input { file: &file, account }).with_context(|| file.clone())?);
    }
    let (flows, clusters) = flow::of(&connectors, account)?;
    if account.has(Fate::Unsupported) {
        return Ok(None);
    }
    pipeline::write(&flows, clusters, account, registry).map(Some)
}

fn read(path: &Path, input: Input) -> Result<Vec<Connector>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "the file is larger than 1 MiB");
    if documents::is_document(&bytes) { documents::read(&bytes, input) } else { dedicated::read(&bytes, input) }
}
