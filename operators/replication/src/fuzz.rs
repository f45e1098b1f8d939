//! What the fuzz targets in `tools/fuzz` do with saved state. Any input may be refused, but none may cause a panic.

use twinlog_engine::operator::{Partition, Placement, Run, Saved, SinkSaved};
use twinlog_engine::{Offset, Result};
use uuid::Uuid;

use crate::mirror::Position;
use crate::runs::{Readers, Runs};
use crate::source::Cursor;
use crate::state::*;

/// Ends each key and each value. Lengths would make it hard for a fuzzer to insert or remove bytes.
const SEPARATOR: u8 = b'|';

/// Reads `input` as each operator's part of a checkpoint.
pub fn checkpoint(input: &[u8]) {
    fn read_back<T: serde::Serialize + serde::de::DeserializeOwned>(input: &[u8]) {
        if let Ok(saved) = decode::<T>(input).map(|value| encode(&value)) {
            assert_eq!(encode(&decode::<T>(&saved).expect("what was saved can be read")), saved);
        }
    }
    read_back::<Position>(input);
    read_back::<Cursor>(input);
    read_back::<Saved>(input);
}

/// Inputs for [`checkpoint`] that open as each part does, and go on with zeros for the fuzzer to shape.
pub fn sample_checkpoints() -> [Vec<u8>; 3] {
    let id = Uuid::from_u128(7);
    [encode(&("target", id, id, [0_u8; 8])), encode(&(id, [0_u8; 7])), encode(&Saved::default())]
}

/// Reads `input` as receipts, then the keys and values of one slot, and gives those receipts to each lane's runs.
/// An empty value stands for a tombstone.
pub fn slot(input: &[u8]) -> Result<()> {
    let mut fields = input.split(|&byte| byte == SEPARATOR);
    let receipts = fields.next().unwrap_or_default();
    let mut view = View::default();
    while let Some(key) = fields.next() {
        view.apply(Entry::decode(key, fields.next().filter(|value| !value.is_empty()))?)?;
    }
    for published in view.lanes.values().filter_map(|lane| lane.published.as_ref()) {
        go_on_from(Runs::clone(&published.runs), receipts);
    }
    Ok(())
}

/// A valid input for [`slot`], with most kinds of entry.
pub fn sample_slot() -> Vec<u8> {
    let receipts = [[0, 0, 3, 0, 9, 1], [0, 0, 0, 2, 7, 1], [250, 0, 1, 1, 5, 0], [0, 254, 0, 4, 8, 1]];
    let (mut runs, mut earlier, mut kept) = (Runs::default(), Runs::default(), 0);
    for receipt in receipts {
        earlier = runs.clone();
        kept = runs.add(&placement(&earlier, receipt).expect("small offsets"));
    }

    let lane = LaneKey { reader: "source".into(), topic: "orders".into(), index: 3 };
    let (id, term) = (Uuid::from_u128(7), 2);
    let sinks = [("copy".into(), SinkSaved { offset: 9, state: Some(vec![1, 2]) })].into();
    let group = GroupKey { group: "billing".into(), topic: "orders".into(), index: 3 };
    let topics = TopicIds { source: id, target: id };
    let entries = [
        Entry::Claim(lane.clone(), Claim { term, claimant: 5, pipeline: "orders".into() }),
        Entry::Checkpoint(lane.clone(), term, Saved { offset: 9, sinks, ..Saved::default() }),
        Entry::Runs(lane.clone(), term, AllRuns { topics, runs: earlier.pack(0) }),
        Entry::RecentRuns(lane, term, RecentRuns { base: earlier.marks(), kept, runs: runs.pack(kept) }),
        Entry::Group(
            group.clone(),
            Ownership {
                term,
                active: "source".into(),
                active_offset: Some(4),
                ceiling: Some(6),
                ..Ownership::default()
            },
        ),
        Entry::Removed(Key::Group(group)),
        Entry::Seeded("workers".into(), vec![1]),
    ];
    slot_input(receipts.as_flattened(), &entries)
}

fn slot_input(receipts: &[u8], entries: &[Entry]) -> Vec<u8> {
    let fields = entries.iter().flat_map(|entry| [encode(&entry.key()), entry.value().unwrap_or_default()]);
    [receipts.to_vec()].into_iter().chain(fields).collect::<Vec<_>>().join(&SEPARATOR)
}

/// Does what a lane does with the runs that it finds saved.
fn go_on_from(mut runs: Runs, receipts: &[u8]) {
    check(&runs);
    for &receipt in receipts.as_chunks().0 {
        let Some(placement) = placement(&runs, receipt) else { break };
        let mut reader = runs.clone();
        let kept = runs.add(&placement);
        reader.unpack(kept, &runs.pack(kept)).expect("recent runs fit those before");
        assert_eq!(reader, runs, "recent runs tell a reader all that has changed");
        check(&runs);
    }
    let (exact, offsets) = (runs.clone(), probes(&runs));
    runs.thin(runs.len() / 2, &Readers { source: offsets[2..4].into(), target: offsets[3..5].into() });
    check(&runs);
    for offset in offsets {
        assert!(runs.forward(offset) <= exact.forward(offset), "thinning moves a group only back");
        assert!(runs.back(offset) <= exact.back(offset), "thinning moves a group only back");
    }
}

/// A receipt for one run, a signed step away from the marks. `None` if it would pass the highest offset.
fn placement(runs: &Runs, [source_step, target_step, dropped, foreign, length, flags]: [u8; 6]) -> Option<Placement> {
    let stretch = |mark: Offset, step: u8, gap: u8, length: u8| {
        let start = mark.checked_add(step.cast_signed().into())?.max(0);
        let end = start.checked_add(Offset::from(gap) + Offset::from(length) + 1)?;
        Some((start..end, start + Offset::from(gap)..end))
    };
    let exact = flags & 1 == 1;
    let (source, read) = stretch(runs.marks().source, source_step, dropped, length)?;
    let (target, written) = stretch(runs.marks().target, target_step, foreign, if exact { length } else { flags })?;
    let partition = Partition { cluster: "target".into(), topic: "orders".into(), topic_id: Uuid::nil(), index: 3 };
    Some(Placement { partition, source, target, runs: vec![Run { source: read, target: written, exact }] })
}

/// Translation keeps the order of offsets and stays within the marks, and the runs can be saved and read back.
fn check(runs: &Runs) {
    let (marks, offsets) = (runs.marks(), probes(runs));
    let forward: Vec<_> = offsets.iter().map(|&offset| runs.forward(offset)).collect();
    let back: Vec<_> = offsets.iter().map(|&offset| runs.back(offset)).collect();
    for (translated, mark) in [(forward, marks.target), (back, marks.source)] {
        let is_sound = translated.is_sorted() && translated.iter().all(|offset| (0..=mark).contains(offset));
        assert!(is_sound, "{runs:?} translates {offsets:?} to {translated:?}");
    }
    for offset in offsets {
        assert!(runs.restart_below(offset).target <= offset);
        assert!(runs.copies_in(0..offset) <= offset && runs.originals_in(0..offset) <= offset);
    }
    let mut read = Runs::default();
    read.unpack(0, &runs.pack(0)).expect("what was saved can be read");
    assert_eq!(&read, runs);
}

/// Offsets worth translating, in order.
fn probes(runs: &Runs) -> Vec<Offset> {
    let around = |mark: Offset| [mark / 4, mark / 2, mark.saturating_sub(9), mark.saturating_sub(1), mark];
    let mut offsets = [around(runs.marks().source), around(runs.marks().target), [0, 1, 8, 99, Offset::MAX]].concat();
    offsets.retain(|&offset| offset >= 0);
    offsets.sort_unstable();
    offsets
}

#[cfg(test)]
mod tests;
