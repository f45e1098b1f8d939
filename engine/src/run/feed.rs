//! A source's way into one lane.

use super::budget::Allowance;
use super::ledger::{Event, Events};
use super::workers::Seat;
use crate::Offset;
use crate::batch::Batch;
use crate::operator::Partition;

/// Takes one partition's batches, in order.
pub struct Feed {
    pub(super) partition: Partition,
    pub(super) offset: Offset,
    pub(super) state: Vec<u8>,
    pub(super) allowance: Allowance,
    pub(super) seat: Seat,
    pub(super) events: Events,
}

impl Feed {
    /// The partition to read.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// Where the next batch must start.
    pub fn offset(&self) -> Offset {
        self.offset
    }

    /// The source's own state at [`Feed::offset`].
    pub fn state(&self) -> &[u8] {
        &self.state
    }

    /// Waits until the lane has room, and returns how many bytes to read next.
    pub fn room(&self) -> impl Future<Output = usize> + Send {
        self.allowance.room()
    }

    /// Hands over a batch, and the state to go on from its end. This never waits.
    pub fn push(&mut self, mut batch: Batch, state: Vec<u8>) {
        assert_eq!(batch.span().start, self.offset, "a batch starts where the last one ended");
        self.offset = batch.span().end;
        self.state.clone_from(&state);
        // A chunk of one record takes about as much again as its bytes.
        batch.set_charge(self.allowance.charge(batch.size() + size_of_val(batch.chunks())));
        self.events.unbounded_send(Event::Read { upto: self.offset, source_end: batch.source_end(), state }).ok();
        self.seat.send(batch);
    }
}
