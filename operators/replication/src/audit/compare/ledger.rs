//! Keeps the stretches in which two logs disagree, and works out what kind of damage each is.

use std::collections::HashMap;

use twinlog_engine::Result;

use super::Cuts;
use super::cursor::{Cursor, Entry, Log};
use crate::audit::report::{Kind, Span, Tally};

/// So many stray copies in a row are kept one by one. Beyond them, one stands for a growing share of the stretch.
const KEPT_SINGLY: u64 = 4096;
const SHARES: u64 = 256;
/// How many hunks and strays are kept for one partition.
const CAPACITY: usize = 100_000;

pub(super) struct Ledger {
    cuts: Cuts,
    pub matched: u64,
    /// The first holds what comes before any match, which may be nothing.
    hunks: Vec<Hunk>,
    /// Whether nothing has matched since the last hunk.
    is_open: bool,
    /// Set while all matches are of one repeated record, which cannot show how logs that were cut line up.
    only_match: Option<u64>,
    strays: usize,
}

/// What lies between two matches.
#[derive(Default)]
struct Hunk {
    /// The source's records.
    lost: Span,
    strays: Vec<Stray>,
    copies: u64,
}

/// Neighbouring copies that match nothing where they stand. The first speaks for all.
struct Stray {
    span: Span,
    digest: u64,
    kind: Kind,
}

impl Ledger {
    pub(super) fn new(cuts: Cuts) -> Self {
        Self { cuts, matched: 0, hunks: vec![Hunk::default()], is_open: true, only_match: None, strays: 0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.hunks.len() + self.strays >= CAPACITY
    }

    /// Whether it needs to know the digests of matching records.
    pub(super) fn is_lining_up(&self) -> bool {
        (self.cuts.source || self.cuts.copies) && (self.matched == 0 || self.only_match.is_some())
    }

    pub(super) fn add_match(&mut self, entry: Entry) {
        let is_only = self.is_lining_up() && self.only_match.is_none_or(|only| only == entry.digest);
        self.only_match = is_only.then_some(entry.digest);
        self.add_matches(1);
    }

    pub(super) fn add_matches(&mut self, count: usize) {
        self.matched += count as u64;
        self.is_open = false;
    }

    pub(super) fn add_lost(&mut self, entry: Entry) {
        self.hunk_for(entry).lost.join(Span::at(entry.offset));
    }

    pub(super) fn add_stray(&mut self, entry: Entry) {
        let (hunk, span) = (self.hunk_for(entry), Span::at(entry.offset));
        hunk.copies += 1;
        match hunk.strays.last_mut() {
            Some(last) if hunk.copies > KEPT_SINGLY && last.span.count < hunk.copies / SHARES => last.span.join(span),
            _ => {
                hunk.strays.push(Stray { span, digest: entry.digest, kind: Kind::Extra });
                self.strays += 1;
            }
        }
    }

    fn hunk_for(&mut self, entry: Entry) -> &mut Hunk {
        if !self.is_open && self.only_match != Some(entry.digest) {
            self.hunks.push(Hunk::default());
            self.only_match = None;
        }
        self.is_open = true;
        self.hunks.last_mut().expect("there is always a first hunk")
    }

    pub(super) async fn settle(mut self, source: &mut Cursor<impl Log>) -> Result<Tally> {
        let mut tally = Tally { compared: self.matched, ..Tally::default() };
        let tail = self.is_open.then(|| self.hunks.len() - 1);
        self.excuse_head(&mut tally, tail == Some(0));
        if self.hunks.iter().any(|hunk| !hunk.strays.is_empty()) {
            self.trace_strays(source, &mut tally).await?;
        }
        for (index, Hunk { mut lost, strays, .. }) in self.hunks.into_iter().enumerate() {
            for Stray { span, kind, .. } in strays {
                let altered = if kind == Kind::Extra { span.count.min(lost.count) } else { 0 };
                lost.count -= altered;
                tally.add(Kind::Altered, Span { count: altered, ..span });
                tally.add(kind, Span { count: span.count - altered, ..span });
            }
            tally.add(if tail == Some(index) { Kind::NotYetCopied } else { Kind::Missing }, lost);
        }
        tally.compared += tally.count(Kind::Missing) + tally.count(Kind::Altered);
        Ok(tally)
    }

    /// Takes out what only one side has because the other begins later.
    fn excuse_head(&mut self, tally: &mut Tally, is_tail_too: bool) {
        let head = &mut self.hunks[0];
        // Logs expire from the front, so records are not expired if older copies are still there.
        if self.cuts.copies && head.strays.is_empty() && !is_tail_too {
            tally.add(Kind::OlderOnSource, std::mem::take(&mut head.lost));
        }
        if self.cuts.source {
            let mut older = Span::default();
            head.strays.drain(..).for_each(|stray| older.join(stray.span));
            tally.add(Kind::OlderOnTarget, older);
        }
    }

    /// Reads the source again for each stray's original. One that has no other copy was moved, and is not lost.
    async fn trace_strays(&mut self, source: &mut Cursor<impl Log>, tally: &mut Tally) -> Result<()> {
        let (mut gaps, mut untraced) = (Vec::new(), HashMap::<u64, Vec<&mut Stray>>::new());
        for hunk in &mut self.hunks {
            gaps.extend(Some(&mut hunk.lost).filter(|lost| lost.count > 0));
            hunk.strays.iter_mut().for_each(|stray| untraced.entry(stray.digest).or_default().push(stray));
        }
        let mut gaps = gaps.into_iter().peekable();
        source.reset().restart();
        while let Some(Entry { offset, digest }) = source.pop().await? {
            while gaps.next_if(|gap| gap.last < offset).is_some() {}
            let Some(strays) = untraced.get_mut(&digest) else { continue };
            if strays.first().is_some_and(|stray| stray.kind == Kind::Extra) {
                strays.iter_mut().for_each(|stray| stray.kind = Kind::Duplicated);
            }
            if let Some(gap) = gaps.peek_mut().filter(|gap| gap.first <= offset && gap.count > 0)
                && let Some(stray) = strays.pop()
            {
                stray.kind = Kind::Reordered;
                let moved = stray.span.count.min(gap.count);
                gap.count -= moved;
                tally.compared += moved;
            }
        }
        Ok(())
    }
}
