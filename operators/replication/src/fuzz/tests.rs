//! State that is damaged, or from a newer release, is refused with its cause.

use super::*;
use crate::runs::Marks;

fn refusal(input: &[u8]) -> String {
    slot(input).expect_err("the state is refused").to_string()
}

fn lane() -> LaneKey {
    LaneKey { reader: "source".into(), topic: "orders".into(), index: 0 }
}

/// The sample with one of its keys or values changed, for each of them in turn.
fn with_each_field(change: impl Fn(&mut Vec<u8>)) -> Vec<Vec<u8>> {
    let fields: Vec<_> = sample_slot().split(|&byte| byte == SEPARATOR).map(Vec::from).collect();
    let changed = (1..fields.len()).filter(|&index| !fields[index].is_empty()).map(|index| {
        let mut fields = fields.clone();
        change(&mut fields[index]);
        fields.join(&SEPARATOR)
    });
    changed.collect()
}

#[test]
fn the_sample_is_sound() {
    slot(&sample_slot()).unwrap();
}

#[test]
fn a_newer_format_asks_for_an_upgrade() {
    let format = encode(&())[0];
    let expected = format!("the saved state has format {}, and this twinlog reads format {format}", format + 1);
    for input in with_each_field(|field| field[0] += 1) {
        assert_eq!(refusal(&input), format!("{expected}; upgrade it"));
    }
}

#[test]
fn a_key_or_value_of_the_wrong_shape_is_damaged() {
    for input in with_each_field(|field| field[0] = 0) {
        assert_eq!(refusal(&input), "the saved state is damaged: it names no format");
    }
    for input in with_each_field(|field| field.push(0)) {
        assert_eq!(refusal(&input), "the saved state is damaged: it has bytes left over");
    }
}

#[test]
fn a_value_cut_at_any_length_is_damaged_and_no_tombstone() {
    let saved = Saved { offset: 300, source: vec![1, 2, 3], ..Saved::default() };
    let entry = Entry::Checkpoint(lane(), 1, saved);
    let (key, value) = (encode(&entry.key()), entry.value().unwrap());
    for len in 0..value.len() {
        let error = Entry::decode(&key, Some(&value[..len])).unwrap_err().to_string();
        assert!(error.starts_with("the saved state is damaged"), "{error}");
    }
}

#[test]
fn runs_that_do_not_fit_together_are_damaged() {
    // One exact run, packed as its gap on the source, its length and its gap on the target, and then the marks.
    let saved = |(source_gap, length, target_gap): (u64, u64, u64), source, target| {
        let packed = (vec![(source_gap, length, target_gap, None::<u64>)], Marks { source, target });
        let all = AllRuns { topics: TopicIds::default(), runs: decode(&encode(&packed)).unwrap() };
        slot_input(&[], &[Entry::Runs(lane(), 1, all)])
    };
    slot(&saved((3, 10, 2), 13, 12)).unwrap();
    for input in [
        saved((3, 10, 2), 13, 11),
        saved((3, 10, 2), 13, -7),
        saved((3, 10, 2), -1, 12),
        saved((3, 0, 2), 13, 12),
        saved((u64::MAX, 10, 2), 13, 12),
    ] {
        assert_eq!(refusal(&input), "the saved state is damaged: its runs do not fit together");
    }
}

#[test]
fn changed_bytes_never_cause_a_panic() {
    let (sample, mut rng) = (sample_slot(), fastrand::Rng::with_seed(1));
    for _ in 0..5000 {
        let mut input = sample.clone();
        for _ in 0..rng.u8(1..4) {
            input[rng.usize(..sample.len())] = rng.u8(..);
        }
        if let Err(error) = slot(&input) {
            assert!(error.to_string().starts_with("the saved state "), "{error}");
        }
    }
}
