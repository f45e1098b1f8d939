//! A lane's steady state: pieces go out as they come, many at a time, and each answer moves the mark.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::FutureExt;
use futures::future::BoxFuture;
use twinlog_engine::operator::Run;
use twinlog_engine::{Offset, Result};

use super::lookout::Lookout;
use super::piece::{Contents, Piece};
use super::position::{Identity, Stamp};
use super::writer::Writer;

/// A broker forgets a producer a day after its last batch's own timestamp. It then takes any sequence number, so a
/// batch could overtake a refused one: batches this old go one at a time.
const FORGETTABLE_AGE: Duration = Duration::from_secs(20 * 3600);

struct Sent {
    answer: BoxFuture<'static, twinlog_kafka::Result<Offset>>,
    contents: Contents,
    size: usize,
    last: Stamp,
}

impl Writer {
    /// Streams under `identity`, which has written its fence. Returns `true` when a record waits that needs a new
    /// identity, and `false` when the lane has drained.
    pub(super) async fn stream(&mut self, identity: Option<Identity>) -> Result<bool> {
        let mut next = identity.map(|identity| Stamp { identity, sequence: 1 });
        let mut in_flight = VecDeque::<Sent>::new();
        // The oldest timestamp by which the broker may now remember us. The fence's is not known here.
        let mut oldest = -1;
        let mut lookout = Lookout::new(self, identity.is_some());
        let mut reported = None;
        loop {
            let leader = self.check_leader();
            while let Some(stamp) = next.filter(|_| leader.is_ok() && (in_flight.is_empty() || is_recent(oldest))) {
                let Some(piece) = self.inbox.peek_piece()? else { break };
                // Sequence numbers could wrap, but a new epoch is simpler.
                let following = i32::try_from(i64::from(stamp.sequence) + piece.contents.count());
                next = following.ok().map(|sequence| Stamp { sequence, ..stamp });
                if let Some(next) = next {
                    oldest = oldest.min(piece.contents.max_timestamp);
                    if !self.lease.is_held() {
                        self.lease.held().await;
                    }
                    let piece = self.inbox.take_piece();
                    in_flight.push_back(self.send(piece, stamp, next));
                }
            }

            let upto = in_flight.front().map_or(self.inbox.next_offset(), |sent| sent.contents.span().start);
            if reported.replace((upto, self.position.mark)) != reported {
                self.report(upto);
            }
            if in_flight.is_empty() {
                if self.inbox.is_empty() && self.inbox.is_closed() {
                    return Ok(false);
                }
                leader?;
                if !self.inbox.is_empty() {
                    return Ok(true);
                }
                // Thousands of lanes may be idle.
                in_flight.shrink_to_fit();
                self.inbox.shrink();
                lookout.resume(self, identity.is_some() && is_recent(oldest));
            } else {
                lookout.pause();
            }

            tokio::select! {
                biased;
                answer = async { in_flight[0].answer.as_mut().await }, if !in_flight.is_empty() => {
                    // Answers come in bunches, and one report serves them all.
                    let mut answer = Some(answer);
                    while let Some(offset) = answer {
                        let sent = in_flight.pop_front().expect("the batch that was answered");
                        if in_flight.is_empty() {
                            oldest = sent.contents.max_timestamp;
                        }
                        self.land(sent, offset)?;
                        answer = in_flight.front_mut().and_then(|sent| sent.answer.as_mut().now_or_never());
                    }
                }
                _ = self.inbox.receive(), if !self.inbox.is_closed() => lookout.hurry(),
                end = lookout.next_end(self.position.mark) => self.position.mark = self.check_ack(end?)?,
            }
        }
    }

    fn send(&self, mut piece: Piece, first: Stamp, next: Stamp) -> Sent {
        let Stamp { identity, sequence } = first;
        piece.batch.stamp(self.signature.producer_id(identity), identity.epoch, sequence);
        let (size, last) = (piece.batch.size(), Stamp { identity, sequence: next.sequence - 1 });
        let answer = self.target.site.client.produce(&self.landed.partition, piece.batch);
        Sent { answer, contents: piece.contents, size, last }
    }

    fn land(&mut self, sent: Sent, answer: twinlog_kafka::Result<Offset>) -> Result<()> {
        let span = sent.contents.span();
        let answer = answer.map_err(|error| self.explain(error, span.clone(), sent.size));
        let mut offset = answer.and_then(|offset| self.check_ack(offset)).inspect_err(|_| self.report(span.start))?;
        self.copied.increment(sent.contents.count().unsigned_abs());
        for source in sent.contents.sources {
            let target = offset..offset + (source.end - source.start);
            offset = target.end;
            self.landed.push(Run { source, target, exact: true });
        }
        (self.position.mark, self.position.last) = (offset, Some(sent.last));
        Ok(())
    }
}

pub(super) fn is_recent(timestamp: i64) -> bool {
    UNIX_EPOCH + Duration::from_millis(timestamp.max(0).unsigned_abs()) + FORGETTABLE_AGE > SystemTime::now()
}
