//! Zstandard.

use std::cell::RefCell;
use std::io::Cursor;

use anyhow::anyhow;
use zstd::stream::read::Decoder;
use zstd::zstd_safe::{CCtx, DCtx, ResetDirective, compress_bound, get_error_name};

use super::{Fault, append_all};
use crate::Result;

const LEVEL: i32 = 1;

thread_local! {
    static ENCODER: RefCell<CCtx<'static>> = CCtx::create().into();
    static DECODER: RefCell<DCtx<'static>> = DCtx::create().into();
}

pub(super) fn compress(input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    output.reserve(compress_bound(input.len()));
    let end = output.len() as u64;
    let mut output = Cursor::new(output);
    output.set_position(end);
    let result = ENCODER.with_borrow_mut(|encoder| encoder.compress(&mut output, input, LEVEL));
    result.map(drop).map_err(|code| anyhow!(get_error_name(code)))
}

pub(super) fn decompress(input: &[u8], output: &mut Vec<u8>) -> Result<(), Fault> {
    DECODER.with_borrow_mut(|context| {
        // The batch before may have failed in the middle of a frame.
        context.reset(ResetDirective::SessionOnly).map_err(|code| Fault::corrupt(get_error_name(code)))?;
        append_all(output, Decoder::with_context(input, context))
    })
}
