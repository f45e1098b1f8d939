//! Plants damage in logs that are held in memory, and expects exact counts.

use std::cell::Cell;
use std::collections::BTreeMap;

use bytes::BytesMut;
use fastrand::Rng;
use futures::FutureExt;
use twinlog_engine::batch::{Chunk, Codec, Record, encode};

use super::*;
use crate::audit::report::Kind::{self, *};

const WINDOW: usize = 128;
const RULES: Rules = Rules {
    cuts: Cuts { source: false, copies: false },
    with_timestamps: true,
    due_below: Offset::MAX,
    window: WINDOW,
};

/// Each number stands for a record. Batches end at multiples of `batch`.
struct Numbers<'a> {
    numbers: &'a [u32],
    batch: usize,
    position: usize,
    read: &'a Cell<usize>,
}

impl Log for Numbers<'_> {
    async fn next(&mut self) -> Result<Option<Chunk>> {
        let (start, end) = (self.position, (self.position + 1).next_multiple_of(self.batch).min(self.numbers.len()));
        let record = |number: &u32| Record::new(0, 0, None, Some(number.to_string().into()));
        let records: Vec<_> = self.numbers[start..end].iter().map(record).collect();
        self.position = end;
        self.read.update(|read| read + records.len());
        Ok((start < end).then(|| chunk(start, &records)))
    }

    fn seek(&mut self, offset: Offset) {
        self.position = offset as usize;
    }

    fn restart(&mut self) {
        self.position = 0;
    }
}

fn chunk(base_offset: usize, records: &[Record]) -> Chunk {
    let mut bytes = BytesMut::from(encode(records, Codec::None).unwrap());
    bytes[..8].copy_from_slice(&(base_offset as i64).to_be_bytes());
    Chunk::parse_all(bytes.freeze()).next().unwrap().unwrap()
}

/// Also checks that the cost stays in proportion to the logs.
fn compare(rng: &mut Rng, source: &[u32], copies: &[u32], rules: Rules) -> Tally {
    let read = Cell::new(0);
    let mut log = |numbers| Numbers { numbers, batch: [7, 20][rng.usize(..2)], position: 0, read: &read };
    let mut comparison = Comparison::new(log(source), log(copies), rules);
    comparison.advance().now_or_never().unwrap().unwrap();
    let tally = comparison.finish().now_or_never().unwrap().unwrap();
    assert!(read.get() <= 4 * (source.len() + copies.len()), "{} records were read", read.get());
    tally
}

fn counts(tally: &Tally) -> BTreeMap<Kind, u64> {
    tally.findings.iter().map(|(kind, finding)| (*kind, finding.count)).collect()
}

/// Two logs, and what should be found in them.
#[derive(Default)]
struct Planted {
    source: Vec<u32>,
    copies: Vec<u32>,
    expected: BTreeMap<Kind, u64>,
    used: u32,
}

impl Planted {
    fn fresh(&mut self, count: usize) -> Vec<u32> {
        self.used += count as u32;
        (self.used - count as u32..self.used).collect()
    }

    fn push(&mut self, source: &[u32], copies: &[u32]) {
        self.source.extend(source);
        self.copies.extend(copies);
    }

    fn healthy(&mut self, count: usize) {
        let records = self.fresh(count);
        self.push(&records, &records);
    }

    fn damage(&mut self, kind: Kind, count: usize) {
        let (these, those) = (self.fresh(count), self.fresh(count));
        match kind {
            Missing | NotYetCopied | OlderOnSource => self.push(&these, &[]),
            Extra | OlderOnTarget => self.push(&[], &these),
            Altered => self.push(&these, &those),
            Duplicated => self.push(&these, &these.repeat(2)),
            // The shorter of two stretches that have changed places is the one that moved.
            _ => {
                let others = self.fresh(count + 2 * WINDOW * usize::from(count > RUN) + 1);
                self.push(&[&these[..], &others].concat(), &[&others[..], &these].concat());
            }
        }
        *self.expected.entry(kind).or_default() += count as u64;
    }
}

#[test]
fn random_damage_is_counted_exactly() {
    for seed in 0..300 {
        let (rng, mut logs, mut rules) = (&mut Rng::with_seed(seed), Planted::default(), RULES);
        let size =
            |rng: &mut Rng| [1, rng.usize(1..10), rng.usize(1..WINDOW), rng.usize(1..8 * WINDOW)][rng.usize(..4)];
        if let Some(kind) = [None, Some(OlderOnSource), Some(OlderOnTarget)][rng.usize(..3)] {
            rules.cuts = Cuts { source: true, copies: true };
            logs.damage(kind, size(rng));
            logs.healthy(2);
        }
        for _ in 0..rng.usize(..6) {
            let kind = [Missing, Duplicated, Altered, Reordered, Extra][rng.usize(..5)];
            logs.damage(kind, size(rng));
            logs.healthy(rng.usize(2 * RUN..4 * RUN));
            // Records that the source itself repeats are no duplicates.
            let repeats = logs.fresh(rng.usize(..3)).repeat(rng.usize(..4));
            logs.push(&repeats, &repeats);
        }
        if rng.bool() {
            logs.damage(NotYetCopied, size(rng));
        }
        let tally = compare(rng, &logs.source, &logs.copies, rules);
        assert_eq!(counts(&tally), logs.expected, "seed {seed}");
        let left_out = tally.count(NotYetCopied) + tally.count(OlderOnSource);
        assert_eq!(tally.compared + left_out, logs.source.len() as u64, "seed {seed}");
    }
}

#[test]
fn dense_damage_is_counted_exactly() {
    for seed in 0..30 {
        let (rng, mut logs) = (&mut Rng::with_seed(seed), Planted::default());
        for _ in 0..200 {
            logs.damage([Missing, Duplicated, Altered][rng.usize(..3)], rng.usize(1..4));
            logs.healthy(rng.usize(1..6));
        }
        assert_eq!(counts(&compare(rng, &logs.source, &logs.copies, RULES)), logs.expected, "seed {seed}");
    }
}

#[test]
fn stretches_far_beyond_the_window_are_counted_exactly() {
    for kind in [Missing, Duplicated, Altered, Extra] {
        let mut logs = Planted::default();
        logs.healthy(10);
        logs.damage(kind, 20_000);
        logs.healthy(1000);
        assert_eq!(counts(&compare(&mut Rng::with_seed(0), &logs.source, &logs.copies, RULES)), logs.expected);
    }
}

#[test]
fn logs_of_repeating_records_line_up_wherever_they_were_cut() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let log: Vec<_> = match seed % 2 {
            0 => (0..2000).map(|_| rng.u32(..8)).collect(),
            _ => (0..40).flat_map(|number| vec![number; rng.usize(30..200)]).collect(),
        };
        let (cut, rules) = (rng.usize(1..1000), Rules { cuts: Cuts { source: true, copies: true }, ..RULES });
        let older = |kind| BTreeMap::from([(kind, cut as u64)]);
        assert_eq!(counts(&compare(rng, &log, &log[cut..], rules)), older(OlderOnSource), "seed {seed}");
        assert_eq!(counts(&compare(rng, &log[cut..], &log, rules)), older(OlderOnTarget), "seed {seed}");
    }
}

#[test]
fn a_gap_behind_older_copies_is_not_expiry() {
    let rules = Rules { cuts: Cuts { source: true, copies: true }, ..RULES };
    let tally = compare(&mut Rng::with_seed(0), &[3, 4, 5, 6], &[1, 2, 5, 6], rules);
    assert_eq!(counts(&tally), [(Missing, 2), (OlderOnTarget, 2)].into());
}

#[test]
fn copies_of_records_written_later_are_left_out() {
    let tally = compare(&mut Rng::with_seed(0), &[1, 2], &[1, 2, 2, 3, 4], Rules { due_below: 3, ..RULES });
    assert_eq!(counts(&tally), [(Duplicated, 1)].into());
}

#[test]
fn batches_with_one_body_are_equal_only_with_one_timestamp() {
    struct One(Option<Chunk>);
    impl Log for One {
        async fn next(&mut self) -> Result<Option<Chunk>> {
            Ok(self.0.take())
        }
        fn seek(&mut self, _: Offset) {}
        fn restart(&mut self) {}
    }
    for (timestamp, with_timestamps, passed) in [(1, true, Some(1)), (2, true, None), (2, false, Some(1))] {
        let log = |timestamp| One(Some(chunk(0, &[Record::new(0, timestamp, None, None)])));
        let [mut source, mut copies] = [1, timestamp].map(|timestamp| Cursor::new(log(timestamp), with_timestamps));
        assert_eq!(source.pass_twins(&mut copies).now_or_never().unwrap().unwrap(), passed);
    }
}
