//! The batch reader, with every codec. Whatever it accepts must survive being written and read again.
#![no_main]

use libfuzzer_sys::fuzz_target;
use twinlog_engine::batch::{Chunk, Codec, Record, encode};

// Where the fields of a batch's header start.
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;

fuzz_target!(init: twinlog_fuzz::seed("batch", samples()), |input: &[u8]| {
    for chunk in Chunk::parse_all(repaired(input.to_vec()).into()).flatten() {
        if let Ok(records) = chunk.decode() {
            assert_eq!(records.len(), chunk.len());
            write_and_read(&records, chunk.header().codec);
        }
    }
});

/// Gives each batch the right CRC, and the last one the right length, since a fuzzer could not guess them.
fn repaired(mut log: Vec<u8>) -> Vec<u8> {
    let mut rest = &mut log[..];
    while rest.len() >= ATTRIBUTES {
        let declared = u32::from_be_bytes(rest[LENGTH..LEADER_EPOCH].try_into().unwrap());
        let size = (LEADER_EPOCH + declared as usize).clamp(ATTRIBUTES, rest.len());
        let batch = rest.split_off_mut(..size).unwrap();
        batch[LENGTH..LEADER_EPOCH].copy_from_slice(&((size - LEADER_EPOCH) as u32).to_be_bytes());
        let crc = crc_fast::crc32_iscsi(&batch[ATTRIBUTES..]);
        batch[CRC..ATTRIBUTES].copy_from_slice(&crc.to_be_bytes());
    }
    log
}

fn write_and_read(records: &[Record], codec: Codec) {
    if records.is_empty() {
        return;
    }
    let chunk = Chunk::parse_all(encode(records, codec).unwrap()).next().unwrap().unwrap();
    // Encoding numbers the records anew.
    let content =
        |record: &Record| (record.timestamp, record.key.clone(), record.value.clone(), record.headers.clone());
    assert!(chunk.decode().unwrap().iter().map(content).eq(records.iter().map(content)));
}

fn samples() -> Vec<Vec<u8>> {
    let mut first = Record::new(0, 1_700_000_000_000, Some("key".into()), Some("value ".repeat(12).into()));
    first.headers = vec![("trace".into(), Some("1".into())), ("empty".into(), None)];
    let records = [first, Record::new(1, -1, None, None), Record::new(2, 0, Some("".into()), Some("".into()))];
    let mut logs: Vec<Vec<u8>> = Codec::ALL.map(|codec| encode(&records, codec).unwrap().into()).into();
    logs.push(logs.concat());
    logs
}
