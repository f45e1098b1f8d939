//! What a lane has yet to copy, in order: whole pieces for the stream, or record by record for a takeover.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::channel::mpsc;
use twinlog_engine::batch::{Codec, Record};
use twinlog_engine::run::{Charge, Done};
use twinlog_engine::{Error, Offset, Result};

use super::piece::{Fault, Packer, Piece};

/// One source batch, as the worker thread hands it over.
pub(super) struct Work {
    pub pieces: Vec<Piece>,
    pub fault: Option<Fault>,
    pub end: Offset,
    pub source_end: Offset,
    pub done: Done,
}

pub(super) struct Inbox {
    arrivals: mpsc::UnboundedReceiver<Work>,
    pub packer: Packer,
    /// The piece at the front, while a takeover looks into it.
    opened: Option<Opened>,
    pieces: VecDeque<Piece>,
    /// Everything below this has arrived.
    received: Offset,
    /// Where the source's log ended at the last read.
    pub source_end: Offset,
    /// Stands for all that has arrived and is not yet reported.
    done: Option<Done>,
    fault: Option<Error>,
    is_closed: bool,
}

struct Opened {
    records: VecDeque<Record>,
    codec: Codec,
    charge: Charge,
}

impl Inbox {
    pub(super) fn new(arrivals: mpsc::UnboundedReceiver<Work>, start: Offset, packer: Packer) -> Self {
        let (opened, pieces, done, fault) = (None, VecDeque::new(), None, None);
        Self { arrivals, packer, opened, pieces, received: start, source_end: start, done, fault, is_closed: false }
    }

    /// Waits for the next source batch. Returns `false` if there will be none.
    pub(super) async fn receive(&mut self) -> bool {
        let work = if self.is_closed { None } else { self.arrivals.next().await };
        let Some(work) = work else {
            self.is_closed = true;
            return false;
        };
        match &mut self.done {
            Some(done) => done.absorb(work.done),
            None => self.done = Some(work.done),
        }
        self.pieces.extend(work.pieces);
        (self.received, self.source_end) = (work.end, work.source_end);
        if let Some(fault) = work.fault {
            (self.received, self.fault, self.is_closed) = (fault.offset, Some(fault.error), true);
        }
        true
    }

    /// Whether the lane is draining, or has met something that it cannot copy.
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// How the lane ends, once it is closed.
    pub(super) fn outcome(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    pub(super) fn done(&mut self) -> &mut Done {
        self.done.as_mut().expect("nothing is reported before the first batch")
    }

    pub(super) fn shrink(&mut self) {
        self.pieces.shrink_to_fit();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.opened.is_none() && self.pieces.is_empty()
    }

    /// Whether the source had nothing more when it was last read.
    pub(super) fn is_caught_up(&self) -> bool {
        self.is_empty() && self.received >= self.source_end
    }

    /// The source offset of the next record to copy, or of the first that has not arrived.
    pub(super) fn next_offset(&self) -> Offset {
        match (&self.opened, self.pieces.front()) {
            (Some(opened), _) => opened.records[0].offset(),
            (None, Some(piece)) => piece.contents.span().start,
            (None, None) => self.received,
        }
    }

    pub(super) fn peek_record(&mut self) -> Result<Option<&Record>> {
        if let Some(piece) = self.pieces.pop_front_if(|_| self.opened.is_none()) {
            let charge = piece.contents.charge.clone();
            let (records, codec) = piece.open()?;
            self.opened = Some(Opened { records: records.into(), codec, charge });
        }
        Ok(self.opened.as_ref().map(|opened| &opened.records[0]))
    }

    /// Takes the record that [`Inbox::peek_record`] showed.
    pub(super) fn take_record(&mut self) -> Record {
        let record = self.opened.as_mut().and_then(|opened| opened.records.pop_front());
        self.opened.take_if(|opened| opened.records.is_empty());
        record.expect("a record was peeked at")
    }

    pub(super) fn peek_piece(&mut self) -> Result<Option<&Piece>> {
        self.close(0)?;
        Ok(self.pieces.front())
    }

    /// The next record as a piece of its own. It is not left open, since thousands of lanes may then wait at once.
    pub(super) fn peek_single(&mut self) -> Result<Option<&Piece>> {
        if self.opened.is_some() || self.pieces.front().is_some_and(|piece| piece.contents.count() > 1) {
            self.peek_record()?;
            self.close(1)?;
        }
        Ok(self.pieces.front())
    }

    /// Encodes the opened records again, the first `apart` of them apart from the rest.
    fn close(&mut self, apart: usize) -> Result<()> {
        if let Some(Opened { mut records, codec, charge }) = self.opened.take() {
            let (mut pieces, (first, rest)) = (Vec::new(), records.make_contiguous().split_at(apart));
            [first, rest].iter().try_for_each(|records| self.packer.encode(records, codec, &charge, &mut pieces))?;
            pieces.into_iter().rev().for_each(|piece| self.pieces.push_front(piece));
        }
        Ok(())
    }

    /// Takes the piece that [`Inbox::peek_piece`] showed.
    pub(super) fn take_piece(&mut self) -> Piece {
        self.pieces.pop_front().expect("a piece was peeked at")
    }
}
