//! A partition's record batches as the broker stores them, which librdkafka does not show.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse, RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use super::Topic;
use super::wait::PATIENCE;

/// The last version that names topics. zstd needs 10.
const FETCH_VERSION: i16 = 12;

#[derive(Debug)]
pub struct StoredBatch {
    pub offsets: Range<i64>,
    pub producer_id: i64,
    /// The name of its codec.
    pub codec: &'static str,
    /// Its records, still compressed.
    pub body: Bytes,
}

impl Topic {
    /// The batches of partition 0, on a cluster of one broker.
    pub fn batches(&self) -> Vec<StoredBatch> {
        let span = self.spans().remove(0);
        let (mut batches, mut next) = (Vec::new(), span.start);
        while next < span.end {
            let mut log = self.fetch(next).unwrap();
            batches.extend(std::iter::from_fn(|| take_batch(&mut log)));
            next = batches.last().expect("a batch").offsets.end;
        }
        batches
    }

    fn fetch(&self, offset: i64) -> Result<Bytes> {
        let partition = FetchPartition::default().with_fetch_offset(offset).with_partition_max_bytes(i32::MAX);
        let name = TopicName(self.name().to_string().into());
        let topic = FetchTopic::default().with_topic(name).with_partitions(vec![partition]);
        let header =
            RequestHeader::default().with_request_api_key(ApiKey::Fetch as i16).with_request_api_version(FETCH_VERSION);
        let mut request = Vec::new();
        header.encode(&mut request, FetchRequest::header_version(FETCH_VERSION))?;
        FetchRequest::default().with_topics(vec![topic]).encode(&mut request, FETCH_VERSION)?;

        let mut response = exchange(&self.client.bootstrap, &request)?;
        ResponseHeader::decode(&mut response, FetchResponse::header_version(FETCH_VERSION))?;
        let answer = FetchResponse::decode(&mut response, FETCH_VERSION)?.responses.remove(0).partitions.remove(0);
        ensure!(answer.error_code == 0, "fetching {self} gave error {}", answer.error_code);
        Ok(answer.records.unwrap_or_default())
    }
}

fn exchange(address: &str, request: &[u8]) -> Result<Bytes> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(&[&(request.len() as u32).to_be_bytes(), request].concat())?;
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut response = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut response)?;
    Ok(response.into())
}

/// `None` at the end of `log`, and at a batch that the fetch cut off.
fn take_batch(log: &mut Bytes) -> Option<StoredBatch> {
    // Where the fields of a batch's header begin.
    const LENGTH: usize = 8;
    const LEADER_EPOCH: usize = 12;
    const ATTRIBUTES: usize = 21;
    const LAST_OFFSET_DELTA: usize = 23;
    const PRODUCER_ID: usize = 43;
    const RECORDS: usize = 61;

    let size = LEADER_EPOCH + log.get(LENGTH..LEADER_EPOCH)?.get_u32() as usize;
    let batch = (size <= log.len()).then(|| log.split_to(size))?;
    let field = |at: usize| &batch[at..];
    let base = field(0).get_i64();
    Some(StoredBatch {
        offsets: base..base + i64::from(field(LAST_OFFSET_DELTA).get_i32()) + 1,
        producer_id: field(PRODUCER_ID).get_i64(),
        codec: super::CODECS[usize::from(field(ATTRIBUTES).get_u16() & 7)],
        body: batch.slice(RECORDS..),
    })
}
