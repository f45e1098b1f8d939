//! A batch decodes only when asked, and gives up its encoded bytes only when changed.

use super::*;
use crate::batch::{Batch, stamp};

/// Offsets 0 to 8 in three chunks, from producers 0, 1 and 2.
fn batch() -> Batch {
    let chunk = |producer: i64| {
        let mut bytes = encoded(&numbered(3), Codec::Lz4);
        stamp(&mut bytes, producer, 0, 0);
        chunk(patched(bytes, BASE_OFFSET, &(3 * producer).to_be_bytes()))
    };
    Batch::new(0..9, (0..3).map(chunk).collect())
}

/// Each chunk's producer and length, and whether it is still encoded.
fn shape(batch: &Batch) -> Vec<(i64, usize, bool)> {
    batch.chunks().iter().map(|chunk| (chunk.header().producer_id, chunk.len(), chunk.wire().is_some())).collect()
}

#[test]
fn retain_asks_once_per_record_and_changes_only_chunks_that_lose_one() {
    let (mut batch, mut seen) = (batch(), Vec::new());
    let keep = |record: &Record| {
        seen.push(record.offset());
        [0, 1, 2, 3, 5].contains(&record.offset())
    };
    batch.retain(keep).unwrap();
    assert_eq!(seen, Vec::from_iter(0..9));
    assert_eq!(shape(&batch), [(0, 3, true), (1, 2, false)]);
    assert_eq!(offsets(&batch.chunks()[1].decode().unwrap()), [3, 5]);
    assert_eq!((batch.span(), batch.len()), (0..9, 5));
}

#[test]
fn an_edit_leaves_other_clones_alone() {
    let original = batch();
    let mut edited = original.clone();
    edited.edit(|record| record.value = None).unwrap();
    assert_eq!(shape(&edited), [(0, 3, false), (1, 3, false), (2, 3, false)]);
    assert_eq!(shape(&original), [(0, 3, true), (1, 3, true), (2, 3, true)]);
    let values = |batch: &Batch| batch.records().unwrap().filter(|record| record.value.is_some()).count();
    assert_eq!((values(&original), values(&edited)), (9, 0));
}

#[test]
fn only_records_keeps_what_it_decodes_and_clones_share_that() {
    let mut batch = batch();
    batch.retain_chunks(|header| header.producer_id != 1);
    batch.chunks()[0].decode().unwrap();
    let wire: usize = batch.chunks().iter().map(|chunk| chunk.wire().unwrap().len()).sum();
    assert_eq!((batch.len(), batch.size()), (6, wire));

    let clone = batch.clone();
    assert!(std::ptr::eq(batch.records().unwrap().next().unwrap(), clone.records().unwrap().next().unwrap()));
    assert!(batch.size() > wire + 6 * size_of::<Record>());
}

#[test]
fn skip_below_opens_a_chunk_only_if_it_starts_too_early() {
    let mut chunk = batch().chunks()[1].clone();
    chunk.skip_below(3).unwrap();
    assert_eq!(Some(chunk.size()), chunk.wire().map(Bytes::len));
    chunk.skip_below(4).unwrap();
    assert_eq!((offsets(&chunk.decode().unwrap()), chunk.wire()), (vec![4, 5], None));
}

#[test]
fn debug_output_shows_no_contents() {
    let mut record = Record::new(0, 0, Some("secret".into()), Some("secret".into()));
    record.headers.push(("secret".into(), Some("secret".into())));
    let chunk = chunk(encoded(&[record.clone()], Codec::None));
    assert!(!format!("{record:?} {chunk:?}").contains("secret"));
}
