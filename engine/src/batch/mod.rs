//! Kafka's record batches (format v2), and the lazy [`Batch`] that carries them between operators.
//!
//! Records stay encoded until an operator asks for them, and the bytes as read are kept until one changes them.

mod chunk;
mod codec;
mod crc;
mod fault;
mod header;
mod outgoing;
mod read;
mod record;
#[cfg(test)]
mod tests;
mod write;

use std::ops::Range;
use std::sync::Arc;

pub use chunk::Chunk;
pub use codec::Codec;
pub use fault::MAX_DECODED;
pub use header::{Header, salvage, stamp};
pub use outgoing::Outgoing;
pub use record::Record;
pub use write::{Builder, encode};

use crate::run::Charge;
use crate::{Offset, Result};

/// One partition's share of one read. Clones share the chunks, and a change copies them for that clone alone.
#[derive(Clone)]
pub struct Batch {
    span: Range<Offset>,
    source_end: Offset,
    chunks: Arc<Vec<Chunk>>,
    charge: Charge,
}

impl Batch {
    /// A batch that accounts for the source offsets in `span`, whether or not `chunks` has records for them.
    pub fn new(span: Range<Offset>, chunks: Vec<Chunk>) -> Self {
        Self { source_end: span.end, span, chunks: Arc::new(chunks), charge: Charge::default() }
    }

    /// A batch of records that have no encoded form yet.
    pub fn from_records(span: Range<Offset>, records: Vec<Record>) -> Self {
        Self::new(span, if records.is_empty() { Vec::new() } else { vec![Chunk::from_records(records)] })
    }

    /// Notes where the source's log ended when this batch was read.
    pub fn with_source_end(self, source_end: Offset) -> Self {
        Self { source_end, ..self }
    }

    /// Where the source's log ended when this batch was read. Defaults to the end of the span.
    pub fn source_end(&self) -> Offset {
        self.source_end
    }

    /// The source offsets that this batch accounts for. Dropping records never changes it.
    pub fn span(&self) -> Range<Offset> {
        self.span.clone()
    }

    /// The Kafka record batches in it, in order.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.chunks.iter().map(Chunk::len).sum()
    }

    /// Whether it has no records.
    pub fn is_empty(&self) -> bool {
        self.chunks.iter().all(Chunk::is_empty)
    }

    /// The bytes it holds, encoded and decoded.
    pub fn size(&self) -> usize {
        self.chunks.iter().map(Chunk::size).sum()
    }

    /// What counts this batch against its lane. Keep a clone for as long as its bytes are held.
    pub fn charge(&self) -> &Charge {
        &self.charge
    }

    pub(crate) fn set_charge(&mut self, charge: Charge) {
        self.charge = charge;
    }

    /// Keeps the chunks whose header passes `keep`, and opens none.
    pub fn retain_chunks(&mut self, mut keep: impl FnMut(&Header) -> bool) {
        Arc::make_mut(&mut self.chunks).retain(|chunk| keep(chunk.header()));
    }

    /// Makes the chunks whose header passes `test` look as if they had no producer id, and opens none.
    pub fn forget_producers(&mut self, test: impl Fn(&Header) -> bool) {
        Arc::make_mut(&mut self.chunks)
            .iter_mut()
            .filter(|chunk| test(chunk.header()))
            .for_each(Chunk::forget_producer);
    }

    /// The records, in order. They are decoded once, for all clones.
    pub fn records(&self) -> Result<impl Iterator<Item = &Record>> {
        self.open()?;
        Ok(self.chunks.iter().flat_map(Chunk::opened))
    }

    /// Keeps the records that pass `keep`, which sees each once, in order. A chunk that loses none stays encoded.
    pub fn retain(&mut self, mut keep: impl FnMut(&Record) -> bool) -> Result<()> {
        self.open()?;
        Arc::make_mut(&mut self.chunks).retain_mut(|chunk| {
            chunk.retain(&mut keep);
            !chunk.is_empty()
        });
        Ok(())
    }

    /// Calls `change` on each record, in order. Every chunk then has to be encoded anew.
    pub fn edit(&mut self, mut change: impl FnMut(&mut Record)) -> Result<()> {
        self.open()?;
        let before = self.size();
        Arc::make_mut(&mut self.chunks).iter_mut().for_each(|chunk| chunk.edit(&mut change));
        self.charge.add(self.size().saturating_sub(before));
        Ok(())
    }

    fn open(&self) -> Result<()> {
        self.charge.add(self.chunks.iter().map(Chunk::open).sum::<Result<usize>>()?);
        Ok(())
    }
}
