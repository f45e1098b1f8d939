//! Compares one origin's records with their copies, in order. It knows nothing of clusters or clocks.
//!
//! The two logs are walked in step. Where they disagree, a [`Search`] finds the place from which they agree again,
//! and what lies between goes into the [`Ledger`].

mod cursor;
mod ledger;
mod search;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use twinlog_engine::{Offset, Result};

use self::cursor::{Cursor, Entry};
pub(super) use self::cursor::{Log, digest};
use self::ledger::Ledger;
use self::search::{Distances, Search};
use super::report::Tally;

/// How many records in a row show that the logs agree again, where a single one might be a repeat.
const RUN: usize = 16;

/// Which sides may lack their oldest records for a good reason, such as retention.
#[derive(Clone, Copy, Default)]
pub(super) struct Cuts {
    pub source: bool,
    pub copies: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub cuts: Cuts,
    pub with_timestamps: bool,
    /// Every copy below this offset must have its original among the source's records.
    pub due_below: Offset,
    /// How many digests of each side are held at once. Several times [`RUN`].
    pub window: usize,
}

pub(super) struct Comparison<L> {
    source: Cursor<L>,
    copies: Cursor<L>,
    rules: Rules,
    ledger: Ledger,
    /// Where on the source it stopped, if the damage was too much to keep.
    given_up_at: Option<Offset>,
}

impl<L: Log> Comparison<L> {
    pub(super) fn new(source: L, copies: L, rules: Rules) -> Self {
        let [source, copies] = [source, copies].map(|log| Cursor::new(log, rules.with_timestamps));
        Self { source, copies, rules, ledger: Ledger::new(rules.cuts), given_up_at: None }
    }

    pub(super) fn copies(&mut self) -> &mut L {
        &mut self.copies.log
    }

    pub(super) fn matched(&self) -> u64 {
        self.ledger.matched
    }

    /// Compares as far as the copies go. Returns false if records are left, so that more copies would help.
    pub(super) async fn advance(&mut self) -> Result<bool> {
        loop {
            if !self.ledger.is_lining_up()
                && let Some(count) = self.source.pass_twins(&mut self.copies).await?
            {
                self.ledger.add_matches(count);
                continue;
            }
            let (Some(record), Some(copy)) = (self.source.first().await?, self.copies.first().await?) else { break };
            // Logs that were cut may begin with the same record by chance.
            let is_lined_up = self.ledger.matched > 0 || !self.ledger.is_lining_up();
            if is_lined_up && record.digest == copy.digest {
                self.pass_match().await?;
            } else if self.ledger.is_full() {
                self.given_up_at = Some(record.offset);
                return Ok(true);
            } else if !(self.resynchronise_nearby().await? || self.approach([record.offset, copy.offset]).await?) {
                break;
            }
        }
        while self.copies.first().await?.is_some_and(|copy| copy.offset < self.rules.due_below) {
            self.pass_unmatched([0, 1]).await?;
        }
        Ok(self.source.first().await?.is_none())
    }

    pub(super) async fn finish(mut self) -> Result<Tally> {
        while self.given_up_at.is_none() && self.source.first().await?.is_some() {
            self.pass_unmatched([1, 0]).await?;
        }
        let error = self.given_up_at.map(|offset| format!("too much damage to go on after source offset {offset}"));
        Ok(Tally { error, ..self.ledger.settle(&mut self.source).await? })
    }

    /// Passes the damage if the logs agree again within the window, which grows so that small damage costs little.
    async fn resynchronise_nearby(&mut self) -> Result<bool> {
        let (run, mut size) = (self.longest_run().await?, 2 * RUN);
        let places = loop {
            let windows = [self.source.peek(size).await?, self.copies.peek(size).await?];
            if let Some([i, j]) = Search::within(windows, run) {
                break [Search::common([&windows[0][..i], &windows[1][..j]]), vec![[i, j]]].concat();
            }
            let have_ended = windows.iter().all(|window| window.len() < size);
            if have_ended || size == self.rules.window {
                // Dense damage leaves no long run.
                let trusts_singles = have_ended || is_varied(windows[0]);
                break if trusts_singles { Search::common(windows) } else { Vec::new() };
            }
            size = self.rules.window.min(2 * size);
        };
        let mut passed = [0, 0];
        for &[i, j] in &places {
            self.pass_unmatched([i - passed[0], j - passed[1]]).await?;
            self.pass_match().await?;
            passed = [i + 1, j + 1];
        }
        Ok(!places.is_empty())
    }

    /// Reads on until the logs agree again, goes back to `here`, and passes all but the last of the damage.
    async fn approach(&mut self, here: [Offset; 2]) -> Result<bool> {
        let window = self.rules.window;
        let trusts_singles = is_varied(self.source.peek(window).await?);
        let mut search = Search::new(if trusts_singles { 1 } else { self.longest_run().await? }, window);
        let place = loop {
            let entries = [self.source.pop().await?, self.copies.pop().await?];
            let place = (0..2).find_map(|side| search.push(side, entries[side]?.digest));
            if place.is_some() || entries.iter().all(Option::is_none) {
                break place;
            }
        };
        self.source.reset().seek(here[0]);
        self.copies.reset().seek(here[1]);
        let Some(place) = place else { return Ok(false) };
        self.pass_unmatched(place.map(|distance| distance.saturating_sub(window / 2 + search.slack()))).await?;
        Ok(true)
    }

    async fn longest_run(&mut self) -> Result<usize> {
        Ok(self.source.peek(RUN).await?.len().min(self.copies.peek(RUN).await?.len()))
    }

    async fn pass_match(&mut self) -> Result<()> {
        self.copies.pop().await?;
        self.source.pop().await?.into_iter().for_each(|record| self.ledger.add_match(record));
        Ok(())
    }

    async fn pass_unmatched(&mut self, [records, copies]: Distances) -> Result<()> {
        for _ in 0..records {
            self.source.pop().await?.into_iter().for_each(|record| self.ledger.add_lost(record));
        }
        for _ in 0..copies {
            self.copies.pop().await?.into_iter().for_each(|copy| self.ledger.add_stray(copy));
        }
        Ok(())
    }
}

/// Whether the source repeats itself seldom enough for one record in common to mean something.
fn is_varied(window: &[Entry]) -> bool {
    window.iter().map(|entry| entry.digest).collect::<HashSet<_>>().len() * 10 >= window.len() * 9
}
