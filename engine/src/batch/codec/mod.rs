//! Kafka's compression codecs.
//!
//! Each thread keeps its contexts and buffers, since setting one up costs far more than a small batch does.

mod gzip;
mod lz4;
mod snappy;
mod zstd;

use std::cell::RefCell;
use std::io::Read;

use bytes::Bytes;

use super::fault::{Fault, check_cap};
use crate::Result;

/// How a batch's records are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// Not at all.
    None = 0,
    /// With gzip.
    Gzip = 1,
    /// With Snappy.
    Snappy = 2,
    /// With LZ4.
    Lz4 = 3,
    /// With Zstandard.
    Zstd = 4,
}

impl Codec {
    /// Every codec, in the order of Kafka's ids.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_id(id: u16) -> Result<Self, Fault> {
        let codec = Self::ALL.get(usize::from(id)).copied();
        codec.ok_or_else(|| Fault::corrupt(format_args!("its codec id {id} is unknown")))
    }

    /// Compresses what follows `start` in `batch`, and keeps what comes before.
    pub(super) fn compress(self, batch: Vec<u8>, start: usize) -> Result<Vec<u8>> {
        let compress = match self {
            Self::None => return Ok(batch),
            Self::Gzip => gzip::compress,
            Self::Snappy => snappy::compress,
            Self::Lz4 => lz4::compress,
            Self::Zstd => zstd::compress,
        };
        let (header, body) = batch.split_at(start);
        let mut output = Vec::with_capacity(batch.len());
        output.extend_from_slice(header);
        compress(body, &mut output)?;
        // Shrunk in place, each small result would pin a hole that the next large buffer just fails to fit.
        Ok(output.as_slice().to_vec())
    }

    /// Decompresses what follows `start` in `batch`, up to the cap.
    pub(super) fn decompress(self, batch: &Bytes, start: usize) -> Result<Bytes, Fault> {
        if self == Self::None {
            return Ok(batch.slice(start..));
        }
        let mut output = Vec::new();
        self.decompress_into(batch, start, &mut output)?;
        Ok(output.into_boxed_slice().into())
    }

    pub(super) fn decompress_into(self, batch: &Bytes, start: usize, output: &mut Vec<u8>) -> Result<(), Fault> {
        match self {
            Self::None => append(output, &batch[start..]),
            Self::Gzip => gzip::decompress(batch.slice(start..), output),
            Self::Snappy => snappy::decompress(&batch[start..], output),
            Self::Lz4 => lz4::decompress(&batch[start..], output),
            Self::Zstd => zstd::decompress(&batch[start..], output),
        }
    }
}

/// Lends `fill` a buffer of `room` bytes, then appends as many as it says it wrote, and returns that number.
fn append_with<E: std::fmt::Display>(
    output: &mut Vec<u8>,
    room: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<usize, E>,
) -> Result<usize, Fault> {
    thread_local! {
        static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(room.max(buffer.len()), 0);
        let written = fill(&mut buffer[..room]).map_err(Fault::corrupt)?;
        append(output, &buffer[..written]).map(|()| written)
    })
}

fn append(output: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Fault> {
    check_cap(output.len() + bytes.len())?;
    output.extend_from_slice(bytes);
    Ok(())
}

fn append_all(output: &mut Vec<u8>, mut reader: impl Read) -> Result<(), Fault> {
    while append_with(output, 64 << 10, |buffer| reader.read(buffer))? > 0 {}
    Ok(())
}
