//! gzip.

use std::cell::RefCell;
use std::io::Cursor;

use bytes::{Buf, Bytes};
use flate2::bufread::GzDecoder;
use flate2::{Compress, Compression, FlushCompress, Status};

use super::{Fault, append_all};
use crate::Result;

/// Level 1 of zlib-rs has fixed Huffman codes only, so a batch would come out much larger than its producer made it.
const LEVEL: u32 = 2;
const WINDOW_BITS: u8 = 15;

thread_local! {
    static ENCODER: RefCell<Compress> = Compress::new_gzip(Compression::new(LEVEL), WINDOW_BITS).into();
    static DECODER: RefCell<GzDecoder<Cursor<Bytes>>> = GzDecoder::new(Cursor::default()).into();
}

pub(super) fn compress(input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    ENCODER.with_borrow_mut(|encoder| {
        encoder.reset();
        loop {
            let rest = &input[encoder.total_in() as usize..];
            if encoder.compress_vec(rest, output, FlushCompress::Finish)? == Status::StreamEnd {
                return Ok(());
            }
            output.reserve(output.len());
        }
    })
}

/// Reads member after member, as Java does.
pub(super) fn decompress(input: Bytes, output: &mut Vec<u8>) -> Result<(), Fault> {
    DECODER.with_borrow_mut(|decoder| {
        let mut input = Cursor::new(input);
        while input.has_remaining() {
            decoder.reset(input);
            let result = append_all(output, &mut *decoder);
            // Left in the decoder, the input would keep its whole fetch in memory.
            input = std::mem::take(decoder.get_mut());
            result?;
        }
        Ok(())
    })
}
