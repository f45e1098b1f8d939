//! The commands' times as Markdown.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;

use crate::apps::milliseconds;
use crate::report::Spread;

/// By command and unit of work: each size, with its time.
#[derive(Default)]
pub struct Table(BTreeMap<(&'static str, &'static str), Vec<(usize, Spread)>>);

impl Table {
    pub fn add(&mut self, command: &'static str, unit: &'static str, size: usize, times: &[Duration]) -> Result<()> {
        self.0.entry((command, unit)).or_default().push((size, milliseconds(times)?));
        Ok(())
    }

    pub fn markdown(&self, rounds: usize) -> Result<String> {
        let mut text =
            "| Command | Unit of work | Units | Time, ms | For each unit, µs |\n|---|---|--:|--:|--:|\n".to_owned();
        for ((command, unit), sizes) in &self.0 {
            let mut head = format!("{command} | {unit}");
            for (size, time) in sizes {
                writeln!(text, "| {head} | {size} | {time} | {:.1} |", time.median * 1000.0 / *size as f64)?;
                head = "|".into();
            }
        }
        writeln!(text, "\nFrom start to exit: median (lowest to highest) of {rounds} runs. Every report was checked.")?;
        Ok(text)
    }
}
