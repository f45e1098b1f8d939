//! The headers of a partition's batches. They say who wrote each record, which librdkafka does not show.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse, RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use twinlog_rig::patiently;

use crate::site::{Partition, Site, TIMEOUT};

const FETCH_VERSION: i16 = 11;
const FETCH_BYTES: i32 = 8 << 20;

#[derive(Debug)]
pub struct Batch {
    pub offsets: Range<i64>,
    pub producer: i64,
    pub epoch: i16,
    pub sequence: i32,
}

/// Those of all batches below `end`.
pub fn read(site: &Site, partition: Partition, end: i64) -> Result<Vec<Batch>> {
    let (mut batches, mut next) = (Vec::new(), 0);
    while next < end {
        let mut bytes = patiently(|| fetch(site, partition, next))?;
        while let Some(batch) = take_batch(&mut bytes) {
            next = batch.offsets.end;
            batches.push(batch);
        }
    }
    Ok(batches)
}

/// `None` at the end, where a fetch may have cut a batch off.
fn take_batch(bytes: &mut Bytes) -> Option<Batch> {
    let (base, length) = (bytes.try_get_i64().ok()?, bytes.try_get_u32().ok()? as usize);
    let mut batch = (length <= bytes.len()).then(|| bytes.split_to(length))?;
    // The leader epoch, the magic byte, the checksum and the attributes.
    batch.advance(4 + 1 + 4 + 2);
    let offsets = base..base + i64::from(batch.get_i32()) + 1;
    // Two timestamps.
    batch.advance(8 + 8);
    Some(Batch { offsets, producer: batch.get_i64(), epoch: batch.get_i16(), sequence: batch.get_i32() })
}

fn fetch(site: &Site, Partition { topic, index }: Partition, offset: i64) -> Result<Bytes> {
    let wanted =
        FetchPartition::default().with_partition(index).with_fetch_offset(offset).with_partition_max_bytes(FETCH_BYTES);
    let wanted = FetchTopic::default().with_topic(TopicName(topic.into())).with_partitions(vec![wanted]);
    let header =
        RequestHeader::default().with_request_api_key(ApiKey::Fetch as i16).with_request_api_version(FETCH_VERSION);
    let mut request = Vec::new();
    header.encode(&mut request, FetchRequest::header_version(FETCH_VERSION))?;
    FetchRequest::default().with_topics(vec![wanted]).encode(&mut request, FETCH_VERSION)?;

    let mut answer = exchange(&site.leader(Partition { topic, index })?, &request)?;
    ResponseHeader::decode(&mut answer, FetchResponse::header_version(FETCH_VERSION))?;
    let topics = FetchResponse::decode(&mut answer, FETCH_VERSION)?.responses;
    let found = topics.into_iter().flat_map(|topic| topic.partitions).next().context("the answer is empty")?;
    ensure!(found.error_code == 0, "{site} answers a fetch of {topic}/{index} with error {}", found.error_code);
    let records = found.records.unwrap_or_default();
    ensure!(!records.is_empty(), "{site} has nothing in {topic}/{index} at offset {offset}");
    Ok(records)
}

fn exchange(address: &str, request: &[u8]) -> Result<Bytes> {
    let mut broker = TcpStream::connect(address)?;
    broker.set_read_timeout(Some(TIMEOUT))?;
    broker.write_all(&[&u32::try_from(request.len())?.to_be_bytes(), request].concat())?;
    let mut length = [0; 4];
    broker.read_exact(&mut length)?;
    let mut answer = vec![0; u32::from_be_bytes(length) as usize];
    broker.read_exact(&mut answer)?;
    Ok(answer.into())
}
