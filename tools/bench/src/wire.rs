//! A connection that speaks to one broker directly, and sends it ready-made batches with many requests in flight.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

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

    /// Sends a request and waits for its answer, on a connection with no batches in flight.
    pub fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        self.send(request, version)?;
        self.receive::<R>(version)
    }

    /// Sends one batch for each of some partitions.
    pub fn produce(&mut self, batches: Vec<(i32, Bytes)>) -> Result<()> {
        let data = |(index, batch)| PartitionProduceData::default().with_index(index).with_records(Some(batch));
        let topic = TopicProduceData::default()
            .with_name(TopicName(StrBytes::from_static_str(TOPIC)))
            .with_partition_data(batches.into_iter().map(data).collect());
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(60_000).with_topic_data(vec![topic]);
        self.send(&request, PRODUCE_VERSION)?;
        self.in_flight += 1;
        self.settle(MAX_IN_FLIGHT)
    }

    /// Waits until every batch has been accepted.
    pub fn finish(mut self) -> Result<()> {
        self.settle(0)
    }

    fn settle(&mut self, allowed_in_flight: usize) -> Result<()> {
        while self.in_flight > allowed_in_flight {
            let topics = self.receive::<ProduceRequest>(PRODUCE_VERSION)?.responses;
            self.in_flight -= 1;
            for partition in topics.iter().flat_map(|topic| &topic.partition_responses) {
                partition.error_code.ok().with_context(|| format!("partition {} refused a batch", partition.index))?;
            }
        }
        Ok(())
    }

    fn send<R: Request>(&mut self, request: &R, version: i16) -> Result<()> {
        let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
        let header_version = R::header_version(version);
        let mut frame = Vec::new();
        frame.put_u32((header.compute_size(header_version)? + request.compute_size(version)?).try_into()?);
        header.encode(&mut frame, header_version)?;
        request.encode(&mut frame, version)?;
        Ok(self.socket.get_mut().write_all(&frame)?)
    }

    fn receive<R: Request>(&mut self, version: i16) -> Result<R::Response> {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.socket.read_exact(&mut frame)?;
        let mut frame = Bytes::from(frame);
        ResponseHeader::decode(&mut frame, R::Response::header_version(version))?;
        R::Response::decode(&mut frame, version)
    }
}
