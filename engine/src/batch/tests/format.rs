//! Sound batches are read and written as Kafka specifies.

use std::io::{Read, Write};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::*;
use crate::batch::stamp;

#[test]
fn random_records_survive_every_codec() {
    let mut rng = Rng::with_seed(1);
    for codec in Codec::ALL {
        // The last shape spans several blocks of each codec.
        for (count, longest) in [(1, 0), (1, 100), (300, 20), (8, 70_000)].repeat(3) {
            let records = random_records(&mut rng, count, longest);
            let chunk = chunk(encoded(&records, codec));
            assert_eq!(chunk.header().codec, codec);
            assert_eq!(chunk.decode().unwrap(), records, "{codec:?}");
        }
    }
}

#[test]
fn null_empty_and_filled_fields_stay_apart() {
    let fields = [None, Some(Bytes::new()), Some(Bytes::from("x"))];
    let records: Vec<_> = (0..27)
        .map(|n| {
            let mut record = Record::new(n as i64, 0, fields[n % 3].clone(), fields[n / 3 % 3].clone());
            let not_utf8 = Bytes::from_static(b"\xff\0");
            record.headers = [not_utf8.clone(), Bytes::new(), not_utf8].map(|key| (key, fields[n / 9].clone())).into();
            record
        })
        .collect();
    for codec in Codec::ALL {
        assert_eq!(decode(encoded(&records, codec)).unwrap(), records, "{codec:?}");
    }
}

#[test]
fn a_batch_is_written_in_the_documented_layout() {
    let mut first = Record::new(70, 5, Some("k".into()), None);
    first.headers.push(("h".into(), Some("v".into())));
    let expected = [
        &0_i64.to_be_bytes()[..],                             // base offset
        &68_i32.to_be_bytes(),                                // length
        &[0xff; 4],                                           // leader epoch
        &[2, 0, 0, 0, 0, 0, 0],                               // magic, room for the CRC, attributes
        &1_i32.to_be_bytes(),                                 // last offset delta
        &[5_i64.to_be_bytes(), 5_i64.to_be_bytes()].concat(), // base and max timestamp
        &[0xff; 14],                                          // producer id, epoch and sequence
        &2_i32.to_be_bytes(),                                 // count
        &[22, 0, 0, 0, 2, b'k', 1, 2, 2, b'h', 2, b'v'],      // the first record
        &[12, 0, 3, 2, 1, 0, 0],                              // the second
    ];
    let records = [first, Record::new(99, 3, None, Some(Bytes::new()))];
    assert_eq!(encoded(&records, Codec::None), patched(expected.concat(), 0, &[]));
}

#[test]
fn no_records_make_no_batch() {
    assert!(encode(&[], Codec::None).unwrap_err().to_string().contains("at least one record"));
}

#[test]
fn log_append_time_replaces_every_timestamp_and_a_delete_horizon_none() {
    for (flag, expected) in [(0x08, [1002, 1002, 1002]), (0x40, [1000, 1001, 1002])] {
        let chunk = chunk(patched(encoded(&numbered(3), Codec::None), FLAGS, &[flag]));
        assert_eq!((chunk.header().log_append_time, chunk.header().delete_horizon), (flag == 0x08, flag == 0x40));
        assert_eq!(chunk.decode().unwrap().iter().map(|record| record.timestamp).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn compaction_holes_keep_their_offsets() {
    let batch = patched(encoded(&numbered(2), Codec::None), BASE_OFFSET, &100_i64.to_be_bytes());
    let batch = patched(batch, LAST_OFFSET_DELTA, &9_i32.to_be_bytes());
    let holed = chunk(with_body(&batch, &[12, 0, 0, 4, 1, 1, 0, 12, 0, 0, 14, 1, 1, 0]));
    assert_eq!((holed.header().end_offset, offsets(&holed.decode().unwrap())), (110, vec![102, 107]));

    let emptied = chunk(with_body(&patched(batch, COUNT, &[0; 4]), &[]));
    assert_eq!((emptied.header().end_offset, emptied.decode().unwrap()), (110, vec![]));
}

#[test]
fn stamping_sets_the_producer_and_leaves_the_rest() {
    let batch = patched(encoded(&numbered(3), Codec::Lz4), BASE_OFFSET, &100_i64.to_be_bytes());
    let mut batch = patched(patched(batch, LEADER_EPOCH, &7_i32.to_be_bytes()), FLAGS, &[0x13]);
    let mut expected = *chunk(batch.clone()).header();
    assert_eq!((expected.base_offset, expected.leader_epoch, expected.transactional), (100, 7, true));

    stamp(&mut batch, 1 << 62, 3, 40);
    (expected.base_offset, expected.end_offset, expected.leader_epoch, expected.transactional) = (0, 3, -1, false);
    (expected.producer_id, expected.producer_epoch, expected.base_sequence) = (1 << 62, 3, 40);
    assert_eq!(*chunk(batch.clone()).header(), expected);
    assert_eq!(decode(batch).unwrap(), numbered(3));
}

#[test]
fn stamping_the_header_alone_gives_the_same_bytes() {
    let mut rng = fastrand::Rng::with_seed(7);
    for size in (0..70).chain((0..22).map(|bit| (1 << bit) + bit)) {
        let value: Vec<u8> = (0..size).map(|_| rng.u8(..)).collect();
        let mut batch = patched(encoded(&[Record::new(0, 1, None, Some(value.into()))], Codec::None), FLAGS, &[0x10]);
        let mut outgoing = crate::batch::Outgoing::from(Bytes::from(batch.clone()));
        let (producer_id, epoch, sequence) = (rng.i64(..), rng.i16(..), rng.i32(..));
        outgoing.stamp(producer_id, epoch, sequence);
        stamp(&mut batch, producer_id, epoch, sequence);
        assert!(outgoing.to_bytes() == batch, "a value of {size} bytes");
    }
}

#[test]
fn chunks_are_joined_as_their_records_would_be_encoded() {
    let records = numbered(40);
    for codec in Codec::ALL {
        let (mut builder, scratch) = (crate::batch::Builder::default(), &mut Vec::new());
        for part in [&records[..1], &records[1..30], &records[35..]] {
            let batch = patched(encoded(part, codec), BASE_OFFSET, &part[0].offset().to_be_bytes());
            let miscounted = patched(batch.clone(), COUNT, &(part.len() as i32 - 1).to_be_bytes());
            assert_eq!(builder.append(&chunk(miscounted), scratch).is_err(), part.len() > 1);
            builder.append(&chunk(batch), scratch).unwrap();
        }
        assert_eq!(builder.offsets(), [0..30, 35..40]);
        assert_eq!(builder.finish(codec).unwrap(), encoded(&[&records[..30], &records[35..]].concat(), codec));
    }
}

#[test]
fn the_framings_of_other_clients_are_read() {
    let records = numbered(50);
    let body = encoded(&records, Codec::None).split_off(RECORDS);
    let frame = FrameInfo::new().block_size(BlockSize::Max4MB).block_checksums(true).content_checksum(true);
    let mut lz4 = FrameEncoder::with_frame_info(frame, Vec::new());
    lz4.write_all(&body).unwrap();
    let two_streams = |codec: Codec| {
        let (front, back) = body.split_at(100);
        (codec, [front, back].map(|part| codec.compress(part.to_vec(), 0).unwrap()).concat())
    };
    for (codec, compressed) in [
        (Codec::Snappy, snap::raw::Encoder::new().compress_vec(&body).unwrap()),
        (Codec::Lz4, lz4.finish().unwrap()),
        (Codec::Zstd, zstd::encode_all(&body[..], 3).unwrap()),
        two_streams(Codec::Gzip),
        two_streams(Codec::Snappy),
        two_streams(Codec::Zstd),
    ] {
        assert_eq!(decode(with_body(&encoded(&records, codec), &compressed)).unwrap(), records, "{codec:?}");
    }
}

/// Our reader skips a frame's sizes and checksums, which a broker verifies.
#[test]
fn the_lz4_frames_of_a_reused_encoder_pass_a_strict_reader() {
    for count in [1, 20_000, 3, 500] {
        let records = numbered(count);
        let mut body = Vec::new();
        FrameDecoder::new(&encoded(&records, Codec::Lz4)[RECORDS..]).read_to_end(&mut body).unwrap();
        assert_eq!(body, encoded(&records, Codec::None)[RECORDS..]);
    }
}
