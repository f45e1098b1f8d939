//! A connection that speaks to one broker directly, and sends it ready-made batches with many requests in flight.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use openssl::ssl::{SslConnector, SslMethod};

use crate::workload::TOPIC;

const PRODUCE_VERSION: i16 = 8;
const MAX_IN_FLIGHT: usize = 64;

trait Socket: Read + Write + Send + Sync {}

impl<T: Read + Write + Send + Sync> Socket for T {}

pub struct Connection {
    socket: BufReader<Box<dyn Socket>>,
    in_flight: usize,
}

impl Connection {
    pub fn open(address: &str) -> Result<Self> {
        Self::open_trusting(address, None)
    }

    /// Speaks TLS if it is given the file of a CA.
    pub fn open_trusting(address: &str, ca: Option<&Path>) -> Result<Self> {
        let plain = TcpStream::connect(address)?;
        plain.set_nodelay(true)?;
        let socket: Box<dyn Socket> = match ca {
            None => Box::new(plain),
            Some(ca) => {
                let mut tls = SslConnector::builder(SslMethod::tls_client())?;
                tls.set_ca_file(ca)?;
                Box::new(tls.build().connect(&plain.peer_addr()?.ip().to_string(), plain)?)
            }
        };
        Ok(Self { socket: BufReader::new(socket), in_flight: 0 })
    }

    /// Sends a request and waits for its answer, on a connection with no batches in flight.
    pub fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        self.socket.get_mut().write_all(&frame(request, version)?)?;
        self.receive::<R>(version)
    }

    /// Sends one batch for each of some partitions.
    pub fn produce(&mut self, batches: Vec<(i32, Bytes)>) -> Result<()> {
        self.send(&Prepared::new(batches)?)
    }

    pub fn send(&mut self, request: &Prepared) -> Result<()> {
        self.socket.get_mut().write_all(&request.0)?;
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

/// An encoded request that writes one batch to each of some partitions.
pub struct Prepared(Vec<u8>);

impl Prepared {
    pub fn new(batches: Vec<(i32, Bytes)>) -> Result<Self> {
        let data = |(index, batch)| PartitionProduceData::default().with_index(index).with_records(Some(batch));
        let topic = TopicProduceData::default()
            .with_name(TopicName(StrBytes::from_static_str(TOPIC)))
            .with_partition_data(batches.into_iter().map(data).collect());
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(60_000).with_topic_data(vec![topic]);
        frame(&request, PRODUCE_VERSION).map(Self)
    }
}

fn frame<R: Request>(request: &R, version: i16) -> Result<Vec<u8>> {
    let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
    let header_version = R::header_version(version);
    let size = header.compute_size(header_version)? + request.compute_size(version)?;
    let mut frame = Vec::with_capacity(size_of::<u32>() + size);
    frame.put_u32(size.try_into()?);
    header.encode(&mut frame, header_version)?;
    request.encode(&mut frame, version)?;
    Ok(frame)
}
