//! A lane's steady state: pieces go out as they come, many at a time, and each answer moves the mark.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::sleep;
use twinlog_engine::batch;
use twinlog_engine::operator::{Partition, Passing, Run};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Isolation, Place};

use super::piece::{Contents, Piece};
use super::position::{Identity, Stamp};
use super::writer::Writer;
use crate::state::passing;

/// A broker forgets a producer a day after its last batch's own timestamp. It then takes any sequence number, so a
/// batch could overtake a refused one: batches this old go one at a time.
const FORGETTABLE_AGE: Duration = Duration::from_secs(20 * 3600);
/// An idle lane looks at the target's end this soon after any change, and ever more rarely while there is none.
const FIRST_LOOK: Duration = Duration::from_millis(200);
const LONGEST_LOOK: Duration = Duration::from_secs(30);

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
        // Until then, an earlier owner's write could still land below a mark that had moved on.
        let mut is_settled = identity.is_some();
        // The fence's timestamp may be old too.
        let mut is_remembered = false;
        let (mut look, mut look_after, mut reported) = (None, FIRST_LOOK, None);
        loop {
            let has_same_leader = self.target.leader_epoch(&self.landed.partition) == Some(self.position.leader_epoch);
            while let Some(stamp) = next.filter(|_| has_same_leader && (is_remembered || in_flight.is_empty())) {
                let Some(piece) = self.inbox.peek_piece()? else { break };
                // Sequence numbers could wrap, but a new epoch is simpler.
                let following = i32::try_from(i64::from(stamp.sequence) + piece.contents.count());
                next = following.ok().map(|sequence| Stamp { sequence, ..stamp });
                if let Some(next) = next {
                    is_remembered &= is_recent(piece.contents.max_timestamp);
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
                } else if !has_same_leader {
                    return Err(anyhow!("its leader on {} has changed", self.target.site.name()).context(Passing));
                } else if !self.inbox.is_empty() {
                    return Ok(true);
                }
                is_settled |= self.inbox.is_caught_up();
                if is_settled && look.is_none() {
                    let (client, partition) = (self.target.site.client.clone(), self.landed.partition.clone());
                    look = Some(async move { end_after(look_after, &*client, &partition).await }.boxed());
                }
            } else {
                look = None;
            }

            tokio::select! {
                biased;
                answer = async { in_flight[0].answer.as_mut().await }, if !in_flight.is_empty() => {
                    // Answers come in bunches, and one report serves them all.
                    let mut answer = Some(answer);
                    while let Some(offset) = answer {
                        let sent = in_flight.pop_front().expect("the batch that was answered");
                        is_remembered |= in_flight.is_empty() && is_recent(sent.contents.max_timestamp);
                        self.land(sent, offset)?;
                        answer = in_flight.front_mut().and_then(|sent| sent.answer.as_mut().now_or_never());
                    }
                }
                _ = self.inbox.receive(), if !self.inbox.is_closed() => {
                    if std::mem::replace(&mut look_after, FIRST_LOOK) > FIRST_LOOK {
                        look = None;
                    }
                }
                end = async { look.as_mut().expect("a look is under way").await }, if look.is_some() => {
                    // Following the end keeps a quiet link from pinning groups, and the next takeover's scan short.
                    let end = self.check_ack(end?)?;
                    look_after = if end > self.position.mark { FIRST_LOOK } else { (look_after * 2).min(LONGEST_LOOK) };
                    (self.position.mark, look) = (end, None);
                }
            }
        }
    }

    fn send(&self, mut piece: Piece, first: Stamp, next: Stamp) -> Sent {
        let Stamp { identity, sequence } = first;
        batch::stamp(&mut piece.bytes, self.signature.producer_id(identity), identity.epoch, sequence);
        let size = piece.bytes.len();
        let answer = self.target.site.client.produce(&self.landed.partition, piece.bytes.freeze());
        Sent { answer, contents: piece.contents, size, last: Stamp { identity, sequence: next.sequence - 1 } }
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

/// A target that does not answer is no reason to reopen an idle lane.
async fn end_after(pause: Duration, client: &dyn Client, partition: &Partition) -> Result<Offset> {
    sleep(pause).await;
    loop {
        match client.offset(partition, Place::End(Isolation::Uncommitted)).await {
            Err(twinlog_kafka::Error::Unreachable { .. } | twinlog_kafka::Error::Unanswered { .. }) => {
                sleep(pause).await
            }
            end => return end.map_err(passing),
        }
    }
}

fn is_recent(timestamp: i64) -> bool {
    UNIX_EPOCH + Duration::from_millis(timestamp.max(0).unsigned_abs()) + FORGETTABLE_AGE > SystemTime::now()
}
