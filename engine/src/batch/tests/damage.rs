//! Damaged and oversized batches get a clear error, never a panic.

use super::*;
use crate::batch::MAX_DECODED;

fn error(log: Vec<u8>) -> String {
    decode(log).unwrap_err().to_string()
}

#[test]
fn a_cut_off_last_batch_is_left_out() {
    let batch = encoded(&numbered(3), Codec::Lz4);
    let log = batch.repeat(2);
    for len in 0..=log.len() {
        assert_eq!(parse(log[..len].to_vec()).unwrap().len(), len / batch.len());
    }
}

#[test]
fn parsing_ends_at_a_corrupt_batch_and_names_its_offset() {
    let sound = encoded(&numbered(3), Codec::None);
    let mut damaged = patched(sound.clone(), BASE_OFFSET, &42_i64.to_be_bytes());
    damaged[RECORDS] ^= 1;
    let log = [&sound[..], &damaged, &sound].concat();
    let results: Vec<_> = Chunk::parse_all(log.into()).map(|chunk| chunk.err().map(|e| e.to_string())).collect();
    assert_eq!(results, [None, Some("the record batch at offset 42 is corrupt: its CRC does not match".into())]);
}

#[test]
fn each_unsound_field_is_named() {
    let second_offset_delta = RECORDS + 17;
    for (at, bytes, expected) in [
        (MAGIC, &[0][..], "old message format v0"),
        (MAGIC, &[1], "old message format v1"),
        (MAGIC, &[3], "corrupt: its magic byte is 3"),
        (LENGTH, &48_i32.to_be_bytes(), "corrupt: its length"),
        (LENGTH, &[0xff], "corrupt: its length"),
        (BASE_OFFSET, &i64::MAX.to_be_bytes(), "corrupt: its offsets are out of range"),
        (FLAGS, &[5], "corrupt: its codec id 5"),
        (COUNT, &4_i32.to_be_bytes(), "corrupt: its record count"),
        (COUNT, &[0xff], "corrupt: its record count"),
        (COUNT, &2_i32.to_be_bytes(), "corrupt: it holds more records"),
        (second_offset_delta, &[0], "corrupt: a record's offset"),
        (second_offset_delta, &[6], "corrupt: a record's offset"),
    ] {
        let error = error(patched(encoded(&numbered(3), Codec::None), at, bytes));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn claimed_sizes_are_checked_before_they_are_allocated() {
    let batch = |codec| encoded(&numbered(1), codec);
    let most = i32::MAX.to_be_bytes();
    let records = patched(patched(batch(Codec::None), LAST_OFFSET_DELTA, &most), COUNT, &most);
    assert!(error(records).contains("fewer records"));
    let headers = with_body(&batch(Codec::None), &[20, 0, 0, 0, 1, 1, 0xfe, 0xff, 0xff, 0xff, 0x0f]);
    assert!(error(headers).contains("fewer headers"));
    assert!(error(with_body(&batch(Codec::Snappy), &[0x80, 0x80, 0x80, 0x20])).contains("claims more"));
}

#[test]
fn a_body_cut_at_any_length_is_corrupt() {
    let records = random_records(&mut Rng::with_seed(2), 5, 30);
    for codec in Codec::ALL {
        let batch = encoded(&records, codec);
        for len in RECORDS..batch.len() {
            assert!(error(with_body(&batch, &batch[RECORDS..len])).contains("corrupt"), "{codec:?} cut at {len}");
        }
    }
}

#[test]
fn flipped_bytes_never_panic_or_spoil_the_next_batch() {
    let mut rng = Rng::with_seed(3);
    for codec in Codec::ALL.repeat(20) {
        let records = random_records(&mut rng, 4, 30);
        let batch = encoded(&records, codec);
        for _ in 0..200 {
            let (mut damaged, at) = (batch.clone(), rng.usize(..batch.len()));
            damaged[at] ^= rng.u8(1..);
            let unrepaired = decode(damaged.clone());
            assert!(at < CRC || unrepaired.is_err_and(|error| error.to_string().contains("corrupt")));
            if let Err(error) = decode(patched(damaged, 0, &[])) {
                assert!(error.to_string().starts_with("the record batch at offset"), "{error}");
            }
            assert_eq!(decode(batch.clone()).unwrap(), records);
        }
    }
}

#[test]
fn decompression_stops_at_the_cap() {
    let records = [Record::new(0, 0, None, Some(vec![0; MAX_DECODED].into()))];
    for codec in Codec::ALL {
        assert!(error(encoded(&records, codec)).contains("cap of 128 MiB"), "{codec:?}");
    }
    let batch = Bytes::from(encoded(&records, Codec::Zstd));
    assert!(Codec::Zstd.decompress(&batch, RECORDS).is_err(), "the cap applies before the whole body is held");
}

#[test]
fn the_cap_counts_what_records_take_in_memory() {
    let count = MAX_DECODED / size_of::<Record>();
    let batch = patched(encoded(&numbered(1), Codec::None), LAST_OFFSET_DELTA, &(count as i32).to_be_bytes());
    let batch = with_body(&patched(batch, COUNT, &(count as i32).to_be_bytes()), &vec![0; 7 * count]);
    assert!(error(batch).contains("cap of 128 MiB"));
}
