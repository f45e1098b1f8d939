//! Single requests in Kafka's protocol, for what librdkafka has no call for.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};

use super::client::Client;
use super::wait::PATIENCE;

impl Client {
    /// Asks a cluster of one broker.
    pub fn call<R: Request>(&self, request: &R, version: i16) -> Result<R::Response> {
        let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
        let mut frame = Vec::new();
        header.encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version)?;

        let mut answer = exchange(&self.bootstrap, &frame)?;
        ResponseHeader::decode(&mut answer, R::Response::header_version(version))?;
        R::Response::decode(&mut answer, version)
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
