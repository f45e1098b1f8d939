//! One socket with pipelined requests. Callers take turns to write, and a task hands out the answers, in order.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};
use tokio::sync::{self, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::api::Api;
use super::dial::Stream;
use super::{Address, CLIENT_ID, Parts, frames};
use crate::error::{ClusterName, Error, Result};
use crate::security::tls;

/// How long requests may wait while no bytes move.
const SILENCE: Duration = Duration::from_secs(15);
/// Above the 100 MiB that brokers accept by default, and below what a reply in HTTP or TLS would seem to announce.
const MAX_RESPONSE: usize = 128 << 20;

pub struct Connection {
    shared: Arc<Shared>,
    writer: Arc<sync::Mutex<Writer>>,
    versions: HashMap<i16, RangeInclusive<i16>>,
    round_trip: Duration,
    _close: DropGuard,
}

/// The right to write. What is pushed goes out together at [`Turn::flush`].
pub struct Turn<'a> {
    shared: &'a Arc<Shared>,
    writer: sync::MutexGuard<'a, Writer>,
}

struct Writer {
    stream: WriteHalf<Stream>,
    pushed: Parts,
    correlation_id: i32,
}

struct Shared {
    cluster: ClusterName,
    address: Address,
    state: Mutex<State>,
    closed: CancellationToken,
}

type OnAnswer = Box<dyn FnOnce(Result<Bytes>) + Send>;

struct State {
    awaited: VecDeque<OnAnswer>,
    progress: Instant,
    throttled_until: Instant,
}

impl Connection {
    /// Takes over a stream, and asks the broker which versions it speaks.
    pub async fn open(cluster: ClusterName, address: Address, stream: Stream) -> Result<Self> {
        let (input, stream) = tokio::io::split(stream);
        let state = State { awaited: VecDeque::new(), progress: Instant::now(), throttled_until: Instant::now() };
        let shared = Arc::new(Shared { cluster, address, state: state.into(), closed: CancellationToken::new() });
        tokio::spawn(shared.clone().serve(input));
        let mut connection = Self {
            _close: shared.closed.clone().drop_guard(),
            shared,
            writer: Arc::new(Writer { stream, pushed: Parts::default(), correlation_id: 0 }.into()),
            versions: HashMap::from([(ApiVersionsRequest::KEY, ApiVersionsRequest::SPOKEN)]),
            round_trip: Duration::ZERO,
        };
        let asked = Instant::now();
        let response = connection.call(ApiVersionsRequest::default()).await?;
        connection.round_trip = asked.elapsed();
        connection.cluster().check(response.error_code, "to list its versions", None)?;
        connection.versions =
            response.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect();
        Ok(connection)
    }

    /// Runs `upkeep` beside the callers until the connection closes, and closes it if `upkeep` ends first.
    pub(super) fn keep_while<F: Future<Output = ()> + Send + 'static>(&self, upkeep: impl FnOnce(Self) -> F) {
        let (shared, writer, versions) = (self.shared.clone(), self.writer.clone(), self.versions.clone());
        let closed = shared.closed.clone();
        let twin = Self { _close: closed.clone().drop_guard(), shared, writer, versions, round_trip: self.round_trip };
        tokio::spawn(closed.run_until_cancelled_owned(upkeep(twin)));
    }

    pub fn cluster(&self) -> &ClusterName {
        &self.shared.cluster
    }

    /// How long its first request took, which needs no work of the broker.
    pub fn round_trip(&self) -> Duration {
        self.round_trip
    }

    pub fn is_open(&self) -> bool {
        !self.shared.closed.is_cancelled()
    }

    /// The highest version that both sides speak.
    pub fn version<R: Api>(&self) -> Result<i16> {
        let highest = |theirs: &RangeInclusive<i16>| R::SPOKEN.rev().find(|version| theirs.contains(version));
        self.versions.get(&R::KEY).and_then(highest).ok_or_else(|| {
            let (address, name, spoken) = (&self.shared.address, R::NAME, R::SPOKEN);
            self.cluster().unusable(format!(
                "{address} takes no {name} of versions {} to {}",
                spoken.start(),
                spoken.end()
            ))
        })
    }

    /// Waits until earlier requests are written and the broker's throttle has run out.
    pub async fn turn(&self) -> Result<Turn<'_>> {
        let writer = self.writer.lock().await;
        let throttled_until = self.shared.state.lock().throttled_until;
        if throttled_until > Instant::now() {
            self.shared.closed.run_until_cancelled(sleep_until(throttled_until)).await;
        }
        if !self.is_open() {
            return Err(self.shared.hung_up().before_sending());
        }
        Ok(Turn { shared: &self.shared, writer })
    }

    pub async fn call<R: Api>(&self, request: R) -> Result<R::Response> {
        let version = self.version::<R>()?;
        let (reply, answer) = oneshot::channel();
        let mut turn = self.turn().await?;
        turn.push(&request, version, |response| drop(reply.send(response)));
        turn.flush().await;
        answer.await.unwrap_or_else(|_| Err(self.cluster().closed()))
    }
}

impl Turn<'_> {
    /// How many bytes have been pushed.
    pub fn pushed(&self) -> usize {
        self.writer.pushed.remaining()
    }

    /// Adds a request. `on_answer` is called once, as a rule on the connection's task.
    pub fn push<R: Api>(
        &mut self,
        request: &R,
        version: i16,
        on_answer: impl FnOnce(Result<R::Response>) + Send + 'static,
    ) {
        let mut body = BytesMut::new();
        match request.encode(&mut body, version) {
            Ok(()) => self.push_body::<R>(body.into(), version, on_answer),
            Err(error) => on_answer(Err(self.shared.cluster.unusable(format!("cannot encode a {}: {error}", R::NAME)))),
        }
    }

    /// Like [`Turn::push`], for a request that is encoded already.
    pub fn push_body<R: Api>(
        &mut self,
        body: Parts,
        version: i16,
        on_answer: impl FnOnce(Result<R::Response>) + Send + 'static,
    ) {
        let Writer { pushed, correlation_id, .. } = &mut *self.writer;
        *correlation_id = correlation_id.wrapping_add(1);
        let (id, shared) = (*correlation_id, self.shared.clone());
        write_header::<R>(version, id, body.remaining(), &mut pushed.tail).expect("our versions have headers");
        pushed.append(body);

        let mut state = self.shared.state.lock();
        if shared.closed.is_cancelled() {
            drop(state);
            return on_answer(Err(shared.hung_up().before_sending()));
        }
        if state.awaited.is_empty() {
            state.progress = Instant::now();
        }
        let decode = move |frame| shared.decode::<R>(frame, version, id);
        state.awaited.push_back(Box::new(|frame| on_answer(frame.and_then(decode))));
    }

    /// Writes what was pushed. A failure reaches each request's `on_answer`.
    pub async fn flush(mut self) {
        self.write().await;
    }

    /// Sends a request and waits for its answer, with no other request in between.
    pub(super) async fn call<R: Api>(&mut self, request: R, version: i16) -> Result<R::Response> {
        let (reply, answer) = oneshot::channel();
        self.push(&request, version, |response| drop(reply.send(response)));
        self.write().await;
        answer.await.unwrap_or_else(|_| Err(self.shared.cluster.closed()))
    }

    async fn write(&mut self) {
        let Writer { stream, pushed, .. } = &mut *self.writer;
        if !stream.is_write_vectored() {
            // TLS would make a record of each part.
            *pushed = BytesMut::from(pushed.copy_to_bytes(pushed.remaining())).into();
        }
        let write = async {
            // The first write proves nothing, since the kernel takes some bytes even when the link is dead.
            stream.write_buf(pushed).await?;
            while pushed.has_remaining() && stream.write_buf(pushed).await? > 0 {
                self.shared.state.lock().progress = Instant::now();
            }
            stream.flush().await.map(|()| !pushed.has_remaining())
        };
        if !matches!(self.shared.closed.run_until_cancelled(write).await, Some(Ok(true))) {
            self.shared.closed.cancel();
        }
        *pushed = Parts::default();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // Nothing can follow half a request.
        if self.pushed() > 0 {
            self.shared.closed.cancel();
        }
    }
}

/// Opens a request whose body has `body` bytes.
fn write_header<R: Api>(version: i16, correlation_id: i32, body: usize, out: &mut BytesMut) -> anyhow::Result<()> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(CLIENT_ID.into()));
    out.put_i32((header.compute_size(R::header_version(version))? + body).try_into()?);
    header.encode(out, R::header_version(version))
}

impl Shared {
    async fn serve(self: Arc<Self>, input: ReadHalf<Stream>) {
        let error = tokio::select! {
            biased;
            error = self.answer_all(input) => error,
            () = self.silence() => self.unanswered(format!("silent for {} s", SILENCE.as_secs())),
            () = self.closed.cancelled() => self.hung_up(),
        };
        self.closed.cancel();
        let awaited = std::mem::take(&mut self.state.lock().awaited);
        awaited.into_iter().for_each(|on_answer| on_answer(Err(error.clone())));
    }

    async fn answer_all(&self, input: ReadHalf<Stream>) -> Error {
        let mut input = BufReader::new(input);
        loop {
            let frame = match self.read_frame(&mut input).await {
                Ok(frame) => frame,
                Err(error) if error.kind() == io::ErrorKind::InvalidData => return self.unusable(error),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return self.hung_up(),
                Err(error) => {
                    return tls::refusal(&self.cluster, &self.address, &error)
                        .unwrap_or_else(|| self.unanswered(error));
                }
            };
            let Some(on_answer) = self.state.lock().awaited.pop_front() else { return self.hung_up() };
            on_answer(Ok(frame));
        }
    }

    async fn read_frame(&self, input: &mut BufReader<ReadHalf<Stream>>) -> io::Result<Bytes> {
        let size = input.read_u32().await? as usize;
        if size > MAX_RESPONSE {
            let cause = format!(
                "it announced an answer of {size} bytes; is it a plaintext Kafka listener? If it is a TLS one, add `tls`"
            );
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        let mut frame = frames::buffer(size).limit(size);
        while frame.has_remaining_mut() {
            if input.read_buf(&mut frame).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.state.lock().progress = Instant::now();
        }
        Ok(frames::share(frame.into_inner()))
    }

    async fn silence(&self) {
        loop {
            let deadline = match &*self.state.lock() {
                state if state.awaited.is_empty() => Instant::now() + SILENCE,
                state => state.progress.max(state.throttled_until) + SILENCE,
            };
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline).await;
        }
    }

    fn decode<R: Api>(&self, mut frame: Bytes, version: i16, correlation_id: i32) -> Result<R::Response> {
        let decoded = ResponseHeader::decode(&mut frame, R::Response::header_version(version)).and_then(|header| {
            ensure!(header.correlation_id == correlation_id, "it belongs to another request");
            R::Response::decode(&mut frame, version)
        });
        let response = decoded.map_err(|error| {
            self.closed.cancel();
            self.unusable(format!("cannot decode its answer to a {}: {error}", R::NAME))
        })?;
        let throttle = R::throttle(&response);
        if !throttle.is_zero() {
            self.state.lock().throttled_until = Instant::now() + throttle;
        }
        Ok(response)
    }

    fn hung_up(&self) -> Error {
        self.unanswered("the connection was closed")
    }

    fn unanswered(&self, cause: impl std::fmt::Display) -> Error {
        self.cluster.unanswered(format_args!("{}: {cause}", self.address))
    }

    fn unusable(&self, cause: impl std::fmt::Display) -> Error {
        self.cluster.unusable(format_args!("{}: {cause}", self.address))
    }
}
