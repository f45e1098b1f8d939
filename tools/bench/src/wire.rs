//! A connection that sends ready-made batches to one broker, with many requests in flight.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ApiKey, ProduceRequest, ProduceResponse, RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use crate::workload::TOPIC;

const PRODUCE_VERSION: i16 = 8;
const MAX_IN_FLIGHT: usize = 64;

pub struct Connection {
    socket: BufReader<TcpStream>,
    in_flight: usize,
}

impl Connection {
    pub fn open(address: &str) -> Result<Self> {
        Ok(Self { socket: BufReader::new(TcpStream::connect(address)?), in_flight: 0 })
    }

    /// Sends one batch for each of some partitions.
    pub fn produce(&mut self, batches: Vec<(i32, Bytes)>) -> Result<()> {
        let data = |(index, batch)| PartitionProduceData::default().with_index(index).with_records(Some(batch));
        let topic = TopicProduceData::default()
            .with_name(TopicName(StrBytes::from_static_str(TOPIC)))
            .with_partition_data(batches.into_iter().map(data).collect());
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(60_000).with_topic_data(vec![topic]);
        let header = RequestHeader::default()
            .with_request_api_key(ApiKey::Produce as i16)
            .with_request_api_version(PRODUCE_VERSION);

        let header_version = ProduceRequest::header_version(PRODUCE_VERSION);
        let mut frame = Vec::new();
        frame.put_u32((header.compute_size(header_version)? + request.compute_size(PRODUCE_VERSION)?).try_into()?);
        header.encode(&mut frame, header_version)?;
        request.encode(&mut frame, PRODUCE_VERSION)?;
        self.socket.get_mut().write_all(&frame)?;
        self.in_flight += 1;
        self.settle(MAX_IN_FLIGHT)
    }

    /// Waits until every batch has been accepted.
    pub fn finish(mut self) -> Result<()> {
        self.settle(0)
    }

    fn settle(&mut self, allowed_in_flight: usize) -> Result<()> {
        while self.in_flight > allowed_in_flight {
            let mut length = [0; 4];
            self.socket.read_exact(&mut length)?;
            let mut frame = vec![0; u32::from_be_bytes(length) as usize];
            self.socket.read_exact(&mut frame)?;
            self.in_flight -= 1;

            let mut frame = Bytes::from(frame);
            ResponseHeader::decode(&mut frame, ProduceResponse::header_version(PRODUCE_VERSION))?;
            let topics = ProduceResponse::decode(&mut frame, PRODUCE_VERSION)?.responses;
            for partition in topics.iter().flat_map(|topic| &topic.partition_responses) {
                partition.error_code.ok().with_context(|| format!("partition {} refused a batch", partition.index))?;
            }
        }
        Ok(())
    }
}
