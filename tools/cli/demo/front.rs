//! A loopback proxy that makes up for what librdkafka's mock broker lacks, so that twinlog can treat it as Kafka.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsResponse, FetchRequest, FindCoordinatorResponse, GroupId, ListGroupsResponse, MetadataResponse,
    OffsetCommitRequest, OffsetFetchRequest, ResponseHeader, TopicName,
};
use kafka_protocol::protocol::{Decodable, Encodable, decode_request_header_from_buffer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tracing::debug;

use super::site::{PARTITIONS, TOPIC};

/// Serves until the runtime ends, and gives the address for clients.
pub async fn start(broker: String) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let front = Arc::new(Front { broker, port: address.port().into(), groups: Mutex::default() });
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let front = front.clone();
            tokio::spawn(async move { front.serve(client).await.inspect_err(|end| debug!("connection ended: {end}")) });
        }
    });
    Ok(address)
}

struct Front {
    broker: String,
    port: i32,
    /// The state of each group that has committed.
    groups: Mutex<BTreeMap<GroupId, &'static str>>,
}

impl Front {
    async fn serve(&self, mut client: TcpStream) -> Result<()> {
        let mut broker = TcpStream::connect(&self.broker).await?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        loop {
            let request = receive(&mut client).await?;
            let mut body = request.clone();
            let header = decode_request_header_from_buffer(&mut body)?;
            let key = ApiKey::try_from(header.request_api_key).map_err(|_| anyhow!("unknown request"))?;
            let version = header.request_api_version;
            let request = Message { head: request.slice(..request.len() - body.len()), body, version };

            let mut head = BytesMut::new();
            let reply_to = ResponseHeader::default().with_correlation_id(header.correlation_id);
            reply_to.encode(&mut head, key.response_header_version(version))?;
            let body = if key == ApiKey::ListGroups {
                encode(&self.list_groups(), version)?
            } else {
                self.amend_request(key, request)?.send(&mut broker).await?;
                receive(&mut broker).await?.split_off(head.len())
            };
            self.amend_response(key, Message { head: head.freeze(), body, version })?.send(&mut client).await?;
        }
    }

    fn amend_request(&self, key: ApiKey, request: Message) -> Result<Message> {
        match key {
            // The mock sits out the whole wait, even if records arrive meanwhile.
            ApiKey::Fetch => request.edit(|fetch: &mut FetchRequest| fetch.max_wait_ms = fetch.max_wait_ms.min(50)),
            // It cannot be asked for all of a group's offsets.
            ApiKey::OffsetFetch => request.edit(|fetch: &mut OffsetFetchRequest| {
                let topic = OffsetFetchRequestTopic::default().with_name(TopicName(TOPIC.into()));
                fetch.topics.get_or_insert(vec![topic.with_partition_indexes((0..PARTITIONS).collect())]);
            }),
            ApiKey::OffsetCommit => request.edit(|commit: &mut OffsetCommitRequest| {
                let state = if commit.member_id.is_empty() { "Empty" } else { "Stable" };
                self.groups.lock().expect("no holder panics").insert(commit.group_id.clone(), state);
            }),
            _ => Ok(request),
        }
    }

    fn amend_response(&self, key: ApiKey, response: Message) -> Result<Message> {
        match key {
            // The mock refuses later versions of this request, and clients then ask again with an earlier one.
            ApiKey::ApiVersions if response.version <= 2 => response.edit(|versions: &mut ApiVersionsResponse| {
                versions
                    .api_keys
                    .push(ApiVersion::default().with_api_key(ApiKey::ListGroups as i16).with_max_version(4));
            }),
            ApiKey::Metadata => response.edit(|metadata: &mut MetadataResponse| {
                metadata.brokers.iter_mut().for_each(|broker| broker.port = self.port);
            }),
            ApiKey::FindCoordinator => response.edit(|found: &mut FindCoordinatorResponse| found.port = self.port),
            _ => Ok(response),
        }
    }

    fn list_groups(&self) -> ListGroupsResponse {
        let listed = |(id, &state): (&GroupId, &&'static str)| {
            ListedGroup::default().with_group_id(id.clone()).with_group_state(state.into())
        };
        ListGroupsResponse::default()
            .with_groups(self.groups.lock().expect("no holder panics").iter().map(listed).collect())
    }
}

/// A request or a response, still encoded.
struct Message {
    head: Bytes,
    body: Bytes,
    version: i16,
}

impl Message {
    fn edit<T: Decodable + Encodable>(mut self, change: impl FnOnce(&mut T)) -> Result<Self> {
        let mut decoded = T::decode(&mut self.body, self.version)?;
        change(&mut decoded);
        Ok(Self { body: encode(&decoded, self.version)?, ..self })
    }

    async fn send(self, to: &mut TcpStream) -> Result<()> {
        let length = u32::try_from(self.head.len() + self.body.len())?.to_be_bytes();
        Ok(to.write_all_buf(&mut Buf::chain(&length[..], self.head).chain(self.body)).await?)
    }
}

fn encode(message: &impl Encodable, version: i16) -> Result<Bytes> {
    let mut encoded = BytesMut::new();
    message.encode(&mut encoded, version)?;
    Ok(encoded.freeze())
}

async fn receive(from: &mut TcpStream) -> Result<Bytes> {
    let (length, mut frame) = (from.read_u32().await?, Vec::new());
    from.take(length.into()).read_to_end(&mut frame).await?;
    anyhow::ensure!(frame.len() == length as usize, "the message is cut off");
    Ok(frame.into())
}
