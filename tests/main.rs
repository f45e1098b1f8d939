//! twinlog as its users meet it: the binary, real Apache Kafka, and an ordinary client. Run by `cargo xtask test`.
//!
//! Each file holds one behaviour and is named as a claim, which the names of its tests complete.

mod audit;
mod changed_logs;
mod check;
mod command_line;
mod copying;
mod faults;
mod groups;
mod held;
mod import;
mod migration;
mod moves;
mod pipelines;
mod recovery;
mod runbook;
mod security;
mod support;
mod topics;
mod workers;
