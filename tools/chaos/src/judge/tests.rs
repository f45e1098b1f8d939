//! Each kind of damage is planted, and must be found.

use super::Finding::*;
use super::*;

/// A log of the site `a` or `b`. A record is its origin and a digit; `!` marks a fence, `<` an echo,
/// and `~` other contents.
fn log(site: char, records: &str) -> Vec<Entry> {
    let entry = |(offset, record): (i64, &str)| {
        let id = Id::new(record.as_bytes()[0] - b'a', record.as_bytes()[1].into());
        let writer = match record {
            _ if record.contains('!') => Writer::Fence,
            _ if record.starts_with(site) && !record.contains('<') => Writer::Application,
            _ => Writer::Mirror,
        };
        Entry { offset, id, digest: id.0 + u64::from(record.contains('~')), writer }
    };
    (0..).zip(records.split_whitespace()).map(entry).collect()
}

fn judged(target: &str) -> Findings {
    compare(&log('a', "a1 a2 b1 a3"), &log('b', target), 1)
}

#[test]
fn a_faithful_copy_passes_however_it_interleaves() {
    assert_eq!(judged("b1 a1! a2 a3"), Findings::new());
    assert_eq!(judged("a1! a2 a3! b1"), Findings::new());
    assert_eq!(compare(&log('a', "a1 a2 a1"), &log('b', "a1 a2 a1"), 1), Findings::new());
}

#[test]
fn planted_damage_is_found_and_fails_the_run_whatever_twinlog_counted() {
    let cases = [
        ("b1 a1 a3", Lost, 1),
        ("b1 a1 a2", Lost, 3),
        ("b1 a1 a2~ a3", Altered, 2),
        ("b1 a2 a1 a3", Reordered, 2),
        ("b1 a1 a2 b1< a3", Echoed, 3),
        ("b1 a1 a2 a9 a3", Invented, 3),
        ("b1 a1 a2 a2 a3", Duplicated, 3),
    ];
    for (target, finding, offset) in cases {
        assert_eq!(judged(target), [(finding, vec![offset])].into(), "{target}");
        assert_eq!(objections(&judged(target), 9).len(), 1, "{target}");
    }
}

#[test]
fn a_repeating_fence_passes_only_if_it_is_counted() {
    let findings = judged("a1! a2 a1! a3 a3!");
    assert_eq!(findings, [(RepeatedByFence, vec![2, 4])].into());
    assert_eq!(objections(&findings, 1), ["2 RepeatedByFence, first at offsets [2, 4], but twinlog counted 1"]);
    assert!(objections(&findings, 2).is_empty());
}

#[test]
fn a_duplicate_that_two_workers_log_counts_once() {
    let logs = "WARN up: t/1 has 1 duplicate records (1 so far): why\n\
                WARN up: t/1 has 2 duplicate records (2 so far): why\n\
                WARN up: t/10 has 7 duplicate records (7 so far): why\n\
                WARN down: t/1 has 5 duplicate records (5 so far): why\n";
    assert_eq!(counted_duplicates(logs, "up", "t/1"), 2);
    assert_eq!(counted_duplicates(logs, "up", "t/2"), 0);
}

#[test]
fn a_standby_offset_beyond_an_unread_record_of_either_origin_is_a_skip() {
    let (a, b) = (log('a', "a1 a2 b1 a3"), log('b', "b1 a1 a2 a3"));
    let is_skip = |active, standby| !skips(&a, &b, [Position { active, standby }].into_iter()).is_empty();
    assert!(!is_skip(2, 0) && !is_skip(3, 3) && !is_skip(4, 4) && !is_skip(4, 1));
    assert!(is_skip(2, 1) && is_skip(2, 3) && is_skip(3, 4));
}
