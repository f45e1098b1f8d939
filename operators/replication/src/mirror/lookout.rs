//! Lets an idle lane's mark follow the target's end. Otherwise a quiet link would pin every group's translation, and
//! the next takeover would have to scan all that others have written since.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::sleep;
use twinlog_engine::operator::{Partition, Passing};
use twinlog_engine::{Offset, Result};
use twinlog_kafka::{Client, Error, Isolation, Place};

use super::position::{Signature, Stamp};
use super::writer::Writer;
use crate::state::passing;

/// It looks this soon after any change, and ever more rarely while there is none.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// A takeover has just seen the end, and thousands of idle lanes may open at once.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Lookout {
    watched: Arc<Watched>,
    /// Until the lane has fenced or has nothing left to copy, an earlier owner's write may still be on its way.
    is_settled: bool,
    is_idle: bool,
    /// While no fence keeps others from writing: the last copies that the lane knows of.
    unfenced: Option<Known>,
    pause: Duration,
    look: Option<BoxFuture<'static, Result<Offset>>>,
}

struct Watched {
    client: Arc<dyn Client>,
    partition: Partition,
    signature: Signature,
}

/// The last copy that the lane has passed, and the one that the leader named when it opened.
type Known = [Option<Stamp>; 2];

impl Lookout {
    pub(super) fn new(writer: &Writer, has_fenced: bool) -> Self {
        let watched = Watched {
            client: writer.target.site.client.clone(),
            partition: writer.landed.partition.clone(),
            signature: writer.signature.clone(),
        };
        let (watched, pause) = (Arc::new(watched), if has_fenced { SHORTEST_PAUSE } else { FIRST_PAUSE });
        Self { watched, is_settled: has_fenced, is_idle: false, unfenced: None, pause, look: None }
    }

    /// The lane has nothing to send and nothing in flight. A fence holds only while the broker remembers the producer.
    pub(super) fn resume(&mut self, writer: &Writer, is_fenced: bool) {
        self.is_settled |= writer.inbox.is_caught_up();
        self.is_idle = true;
        self.unfenced = (!is_fenced).then_some([writer.position.last, writer.found_at_open]);
    }

    /// The lane is writing, so an end that was asked for earlier says nothing.
    pub(super) fn pause(&mut self) {
        (self.is_idle, self.look) = (false, None);
    }

    /// The source has moved, so the target may have too: a copy on one side is a record on the other.
    pub(super) fn hurry(&mut self) {
        if std::mem::replace(&mut self.pause, SHORTEST_PAUSE) > SHORTEST_PAUSE {
            self.look = None;
        }
    }

    /// The target's end, with none of the link's copies between `mark` and it. Dropping the future loses nothing.
    pub(super) async fn next_end(&mut self, mark: Offset) -> Result<Offset> {
        if !(self.is_idle && self.is_settled) {
            return std::future::pending().await;
        }
        let end = self
            .look
            .get_or_insert_with(|| self.watched.clone().end_after(self.pause, mark, self.unfenced).boxed())
            .await;
        self.look = None;
        let has_moved = end.as_ref().is_ok_and(|end| *end > mark);
        self.pause = if has_moved { SHORTEST_PAUSE } else { (self.pause * 2).min(LONGEST_PAUSE) };
        end
    }
}

impl Watched {
    async fn end_after(self: Arc<Self>, pause: Duration, mark: Offset, unfenced: Option<Known>) -> Result<Offset> {
        sleep(pause).await;
        // Boxed, since most of the time goes by in the pause.
        match Box::pin(self.look(mark, unfenced)).await {
            Ok(Some(end)) => Ok(end),
            Ok(None) => Err(anyhow!("an earlier owner has written since the takeover").context(Passing)),
            // A target that does not answer is no reason to reopen an idle lane.
            Err(Error::Unreachable { .. } | Error::Unanswered { .. }) => Ok(mark),
            Err(error) => Err(passing(error)),
        }
    }

    /// `None` if the link has copies that the lane does not know of.
    async fn look(&self, mark: Offset, unfenced: Option<Known>) -> Result<Option<Offset>, Error> {
        let end = self.client.offset(&self.partition, Place::End(Isolation::Uncommitted)).await?;
        let Some(known) = unfenced.filter(|_| end > mark) else { return Ok(Some(end)) };
        let newest = self.signature.newest(&self.client.producers(&self.partition).await?);
        Ok((newest.is_none() || known.contains(&newest)).then_some(end))
    }
}
