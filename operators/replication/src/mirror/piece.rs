//! Readies source batches for the target. Most pass unopened. Tiny ones are merged, since a broker spends about as
//! long on a batch of one record as on a full one, and so are larger ones in a slow [`Backlog`]. Those that a broker
//! would refuse or misread are re-encoded.

use std::ops::Range;

use bytes::Bytes;
use twinlog_engine::batch::{Batch, Builder, Chunk, Codec, Header, Outgoing, Record};
use twinlog_engine::run::Charge;
use twinlog_engine::{Error, Offset, Result};

use super::backlog::Backlog;
use crate::remedy::Remedy;

/// A batch below both of these costs less to open than to send alone.
const TINY_BYTES: usize = 2 << 10;
const TINY_RECORDS: usize = 32;
/// A batch above this gains little from merging, however slow its backlog.
const SMALL_BYTES: usize = 64 << 10;
/// How many bytes of records go into a merged batch.
const MERGED_BYTES: usize = 512 << 10;
/// The same, for a target that might refuse more without having said so.
const MERGED_BYTES_UNSEEN: usize = 128 << 10;

/// One record batch that lacks only its producer id, epoch and sequence.
pub(super) struct Piece {
    pub batch: Outgoing,
    pub contents: Contents,
}

pub(super) struct Contents {
    /// The source offsets of its records, in order.
    pub sources: Vec<Range<Offset>>,
    pub max_timestamp: i64,
    /// Keeps the lane from reading further ahead than the target takes.
    pub charge: Charge,
    /// On the last piece of a long read.
    pub backlog: Option<Backlog>,
}

/// The first source offset that cannot be copied, and why.
pub(super) struct Fault {
    pub offset: Offset,
    pub error: Error,
}

#[derive(Clone)]
pub(super) struct Packer {
    /// The target's `max.message.bytes`, where it can be seen.
    pub limit: Option<usize>,
    /// Source offsets that each get a batch of their own.
    pub suspects: Range<Offset>,
}

impl Contents {
    pub(super) fn count(&self) -> i64 {
        self.sources.iter().map(|source| source.end - source.start).sum()
    }

    /// From its first source offset to just past its last.
    pub(super) fn span(&self) -> Range<Offset> {
        self.sources[0].start..self.sources[self.sources.len() - 1].end
    }
}

impl Piece {
    fn new(batch: Bytes, sources: Vec<Range<Offset>>, max_timestamp: i64, charge: &Charge) -> Self {
        let contents = Contents { sources, max_timestamp, charge: charge.clone(), backlog: None };
        Self { batch: batch.into(), contents }
    }

    fn build(records: Builder, codec: Codec, charge: &Charge) -> Result<Self> {
        let (sources, max_timestamp) = (records.offsets().to_vec(), records.max_timestamp());
        Ok(Self::new(records.finish(codec)?, sources, max_timestamp, charge))
    }

    /// Its records, under their source offsets, and its codec.
    pub(super) fn open(self) -> Result<(Vec<Record>, Codec)> {
        let chunk = Chunk::parse_all(self.batch.to_bytes()).next().expect("a piece is one whole batch")?;
        let renumber = |(record, offset): (Record, Offset)| {
            let mut renumbered = Record::new(offset, record.timestamp, record.key, record.value);
            renumbered.headers = record.headers;
            renumbered
        };
        let records = chunk.decode().map_err(|error| Remedy::Skip(self.contents.span().start).of(error))?;
        let records = records.into_iter().zip(self.contents.sources.into_iter().flatten()).map(renumber);
        Ok((records.collect(), chunk.header().codec))
    }
}

impl Packer {
    /// The pieces for the chunks that `admits` lets through, up to the first fault.
    pub(super) fn pack(
        &self,
        batch: &Batch,
        backlog: Option<Backlog>,
        admits: impl Fn(&Header) -> Result<bool>,
    ) -> (Vec<Piece>, Option<Fault>) {
        let (chunks, charge) = (batch.chunks(), batch.charge());
        let (mut pieces, mut merging, mut fault) = (Vec::new(), Merging::default(), None);
        let merged_bytes = if self.limit.is_some() { MERGED_BYTES } else { MERGED_BYTES_UNSEEN };
        let is_slow = self.limit.is_some() && backlog.as_ref().is_some_and(|backlog| backlog.is_slow);
        let is_small = |chunk: &Chunk| if is_slow { chunk.size() < SMALL_BYTES } else { is_tiny(chunk) };
        for (index, chunk) in chunks.iter().enumerate() {
            let (header, at) = (chunk.header(), chunk.header().base_offset.max(batch.span().start));
            let has_company = merging.records.size() > 0 || chunks.get(index + 1).is_some_and(is_small);
            let packed = admits(header).and_then(|is_admitted| match chunk.wire() {
                _ if !is_admitted => Ok(()),
                Some(wire) if self.passes(header, wire.len()) && !(is_small(chunk) && has_company) => {
                    merging.flush(self, charge, &mut pieces)?;
                    let sources = std::iter::once(header.base_offset..header.end_offset).collect();
                    pieces.push(Piece::new(wire.clone(), sources, header.max_timestamp, charge));
                    Ok(())
                }
                _ if merging.add(chunk).map_err(|error| Remedy::Skip(at).of(error))? >= merged_bytes => {
                    merging.flush(self, charge, &mut pieces)
                }
                _ => Ok(()),
            });
            if let Err(error) = packed {
                fault = Some(Fault { offset: at, error });
                break;
            }
        }
        // What came before a fault is still copied.
        if let Err(error) = merging.flush(self, charge, &mut pieces) {
            fault = Some(Fault { offset: batch.span().end, error });
        }
        if let (Some(fault), Some(offset)) = (&mut fault, merging.lost_from) {
            fault.offset = offset;
        }
        charge.add(pieces.iter().map(|piece| piece.batch.size()).sum::<usize>().saturating_sub(batch.size()));
        if let Some(last) = pieces.last_mut() {
            last.contents.backlog = backlog;
        }
        (pieces, fault)
    }

    /// Whether a broker stores the batch as it is, with the same records at as many offsets.
    fn passes(&self, header: &Header, bytes: usize) -> bool {
        let has_holes = i64::from(header.count) != header.end_offset - header.base_offset;
        let is_suspect = self.is_suspect(header.base_offset..header.end_offset);
        !(has_holes || header.log_append_time || header.delete_horizon || is_suspect) && self.fits(bytes)
    }

    fn is_suspect(&self, sources: Range<Offset>) -> bool {
        sources.start < self.suspects.end && self.suspects.start < sources.end
    }

    fn fits(&self, bytes: usize) -> bool {
        self.limit.is_none_or(|limit| bytes <= limit)
    }

    /// Encodes records as few pieces as the target takes. A single record that is too big is left for it to refuse.
    pub(super) fn encode(&self, records: &[Record], codec: Codec, charge: &Charge, out: &mut Vec<Piece>) -> Result<()> {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(()) };
        if records.len() == 1 || !self.is_suspect(first.offset()..last.offset() + 1) {
            let piece = Piece::build(records.iter().collect(), codec, charge)?;
            if records.len() == 1 || self.fits(piece.batch.size()) {
                out.push(piece);
                return Ok(());
            }
        }
        let (head, tail) = records.split_at(records.len() / 2);
        self.encode(head, codec, charge, out)?;
        self.encode(tail, codec, charge, out)
    }
}

fn is_tiny(chunk: &Chunk) -> bool {
    chunk.size() < TINY_BYTES && chunk.len() < TINY_RECORDS
}

#[derive(Default)]
struct Merging {
    records: Builder,
    scratch: Vec<u8>,
    codec: Option<Codec>,
    /// Where the records of a failed flush began. They must not be passed over.
    lost_from: Option<Offset>,
}

impl Merging {
    /// Returns the bytes gathered so far.
    fn add(&mut self, chunk: &Chunk) -> Result<usize> {
        self.records.append(chunk, &mut self.scratch)?;
        // Some producers leave a batch uncompressed when it is too small to gain.
        self.codec = self.codec.or(Some(chunk.header().codec).filter(|codec| *codec != Codec::None));
        Ok(self.records.size())
    }

    fn flush(&mut self, packer: &Packer, charge: &Charge, out: &mut Vec<Piece>) -> Result<()> {
        let Some(start) = self.records.offsets().first().map(|first| first.start) else { return Ok(()) };
        let Self { records, codec, .. } = std::mem::replace(self, Self { lost_from: Some(start), ..Self::default() });
        let piece = Piece::build(records, codec.unwrap_or(Codec::None), charge)?;
        if packer.fits(piece.batch.size()) && !packer.is_suspect(piece.contents.span()) {
            out.push(piece);
        } else {
            let ((records, codec), mut pieces) = (piece.open()?, Vec::new());
            packer.encode(&records, codec, charge, &mut pieces)?;
            out.append(&mut pieces);
        }
        self.lost_from = None;
        Ok(())
    }
}
