//! Snappy. Java clients put its blocks in the xerial library's framing, and librdkafka sends one bare block.

use std::cell::RefCell;

use bytes::BufMut;
use snap::raw::{Decoder, Encoder, decompress_len, max_compress_len};

use crate::Result;
use crate::batch::fault::{Fault, check, check_cap, take, take_array};

const MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The framing's version, and the oldest that can read it.
const VERSIONS: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 1];
const BLOCK: usize = 32 << 10;
/// Snappy's densest element makes 64 bytes of 3.
const MAX_EXPANSION: usize = 22;

thread_local! {
    static ENCODER: RefCell<Encoder> = Encoder::new().into();
}

pub(super) fn compress(input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    output.put_slice(MAGIC);
    output.put_slice(VERSIONS);
    let mut buffer = vec![0; max_compress_len(input.len().min(BLOCK))];
    for block in input.chunks(BLOCK) {
        let len = ENCODER.with_borrow_mut(|encoder| encoder.compress(block, &mut buffer))?;
        output.put_u32(len as u32);
        output.put_slice(&buffer[..len]);
    }
    Ok(())
}

pub(super) fn decompress(mut input: &[u8], output: &mut Vec<u8>) -> Result<(), Fault> {
    if !input.starts_with(MAGIC) {
        return decompress_block(input, output);
    }
    while !input.is_empty() {
        // Streams may follow one another, so the opening can come again.
        if input.starts_with(MAGIC) {
            take(&mut input, MAGIC.len() + VERSIONS.len())?;
        } else {
            let len = u32::from_be_bytes(take_array(&mut input)?);
            decompress_block(take(&mut input, len as usize)?, output)?;
        }
    }
    Ok(())
}

fn decompress_block(block: &[u8], output: &mut Vec<u8>) -> Result<(), Fault> {
    let (start, len) = (output.len(), decompress_len(block).map_err(Fault::corrupt)?);
    check(len / MAX_EXPANSION <= block.len(), "a snappy block claims more than it can hold")?;
    check_cap(start + len)?;
    output.resize(start + len, 0);
    Decoder::new().decompress(block, &mut output[start..]).map(drop).map_err(Fault::corrupt)
}
