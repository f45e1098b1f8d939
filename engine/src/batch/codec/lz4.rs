//! LZ4 frames with independent blocks, the only kind that Kafka accepts.

use std::cell::RefCell;
use std::io::Write;
use std::mem::swap;

use lz4_flex::block::decompress_into;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use super::{append, append_with};
use crate::Result;
use crate::batch::fault::{Fault, check, take, take_array};

const MAGIC: [u8; 4] = 0x184D_2204_u32.to_le_bytes();

// The bits of a frame's flags.
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;

/// The bit of a block's length that marks it as not compressed.
const STORED: u32 = 1 << 31;

thread_local! {
    static ENCODER: RefCell<FrameEncoder<Vec<u8>>> = {
        let frame = FrameInfo::new().block_mode(BlockMode::Independent).block_size(BlockSize::Max64KB);
        FrameEncoder::with_frame_info(frame, Vec::new()).into()
    };
}

pub(super) fn compress(input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    ENCODER.with_borrow_mut(|encoder| {
        swap(encoder.get_mut(), output);
        encoder.write_all(input)?;
        encoder.try_finish()?;
        swap(encoder.get_mut(), output);
        Ok(())
    })
}

/// Walks the frame here because the library's reader zeroes 64 KiB for each one, which dwarfs a small batch.
/// The frame's checksums are skipped: the batch's CRC covers the same bytes.
pub(super) fn decompress(mut input: &[u8], output: &mut Vec<u8>) -> Result<(), Fault> {
    let input = &mut input;
    check(take_array(input)? == MAGIC, "its lz4 frame has the wrong magic number")?;
    let [flags, block_descriptor] = take_array(input)?;
    let optional = |flag: u8, len: usize| if flags & flag == 0 { 0 } else { len };
    let largest_block = 1 << (8 + 2 * ((block_descriptor >> 4) & 0b111));
    let header_checksum = 1;
    take(input, optional(CONTENT_SIZE, 8) + header_checksum)?;
    loop {
        let word = u32::from_le_bytes(take_array(input)?);
        if word == 0 {
            return take(input, optional(CONTENT_CHECKSUM, 4)).map(drop);
        }
        let block = take(input, (word & !STORED) as usize)?;
        if word & STORED == 0 {
            append_with(output, largest_block, |buffer| decompress_into(block, buffer))?;
        } else {
            append(output, block)?;
        }
        take(input, optional(BLOCK_CHECKSUMS, 4))?;
    }
}
