//! Faults between twinlog and a cluster: writes that are held up or refused, and an address that leads elsewhere.

use std::sync::mpsc::{self, Receiver, Sender};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::TopicProduceData;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, decode_request_header_from_buffer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use twinlog_rig::{Fate, Request};

use super::Site;
use super::wait::PATIENCE;

/// Whether a request writes an uncompressed record that contains `text`.
pub fn carries(request: &Request, text: &str) -> bool {
    request.is_produce() && request.frame.windows(text.len()).any(|window| window == text.as_bytes())
}

/// Answers a write as a broker does that has too few replicas in sync. The connection stays open.
pub fn refuse(request: &Request) -> Fate {
    let mut frame = Bytes::copy_from_slice(&request.frame);
    let header = decode_request_header_from_buffer(&mut frame).unwrap();
    let version = header.request_api_version;
    let refuse_topic = |topic: TopicProduceData| {
        let refusal = PartitionProduceResponse::default().with_error_code(ResponseError::NotEnoughReplicas.code());
        let partitions = topic.partition_data.iter().map(|it| refusal.clone().with_index(it.index)).collect();
        let answer = TopicProduceResponse::default().with_name(topic.name).with_topic_id(topic.topic_id);
        answer.with_partition_responses(partitions)
    };
    let topics = ProduceRequest::decode(&mut frame, version).unwrap().topic_data.into_iter().map(refuse_topic);

    let mut answer = Vec::new();
    let header = ResponseHeader::default().with_correlation_id(header.correlation_id);
    header.encode(&mut answer, ProduceResponse::header_version(version)).unwrap();
    ProduceResponse::default().with_responses(topics.collect()).encode(&mut answer, version).unwrap();
    Fate::Answer(answer)
}

/// One write that waits in a site's proxy. It goes on to the broker when this is dropped.
pub struct HeldWrite {
    caught: Receiver<()>,
    _release: Sender<()>,
}

impl HeldWrite {
    /// Lies in wait for the next write that [`carries`] `text`.
    pub fn of(site: &Site, text: &'static str) -> Self {
        let ((catch, caught), (release, released)) = (mpsc::channel(), mpsc::channel());
        let trap = Mutex::new(Some((catch, released)));
        site.proxy().intercept(move |request| {
            let sprung = trap.lock().take_if(|_| carries(request, text));
            if let Some((catch, released)) = sprung {
                catch.send(()).ok();
                released.recv().ok();
            }
            Fate::Pass
        });
        Self { caught, _release: release }
    }

    #[track_caller]
    pub fn await_caught(&self) {
        self.caught.recv_timeout(PATIENCE).expect("twinlog should have sent the write");
    }
}

/// While it lives, the address of a stopped site leads to another site, as after a wrong change of DNS.
pub struct Detour {
    _runtime: Runtime,
}

impl Detour {
    pub fn new(from: &Site, to: &Site) -> Self {
        let (runtime, destination) = (Runtime::new().unwrap(), to.bootstrap().to_owned());
        let listener = runtime.block_on(TcpListener::bind(from.bootstrap())).unwrap();
        runtime.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut broker = TcpStream::connect(&destination).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut broker).await });
            }
        });
        Self { _runtime: runtime }
    }
}
