//! Why a record batch cannot be read.

use std::fmt::Display;

use anyhow::anyhow;

use crate::{Error, Offset};

/// The most memory that one chunk may take when decoded: its decompressed bytes and its [`Record`](super::Record)s.
pub const MAX_DECODED: usize = 128 << 20;

#[derive(Debug)]
pub(super) enum Fault {
    Corrupt(String),
    OldFormat(u8),
    TooLarge,
}

impl Fault {
    #[cold]
    pub(super) fn corrupt(reason: impl Display) -> Self {
        Self::Corrupt(reason.to_string())
    }

    /// The error for the record batch that starts at `offset`.
    pub(super) fn at(self, offset: Offset) -> Error {
        let problem = match self {
            Self::Corrupt(reason) => format!("is corrupt: {reason}"),
            Self::OldFormat(magic) => {
                format!("is in the old message format v{magic}; only v2, from Kafka 0.11 on, is supported")
            }
            Self::TooLarge => format!("decodes to more than the cap of {} MiB", MAX_DECODED >> 20),
        };
        anyhow!("the record batch at offset {offset} {problem}")
    }
}

/// Fails if `bytes` of decoded data are too many.
pub(super) fn check_cap(bytes: usize) -> Result<(), Fault> {
    if bytes <= MAX_DECODED { Ok(()) } else { Err(Fault::TooLarge) }
}

/// Fails as corrupt, for `reason`, unless `sound`.
pub(super) fn check(sound: bool, reason: &str) -> Result<(), Fault> {
    if sound { Ok(()) } else { Err(Fault::corrupt(reason)) }
}

/// Splits the first `len` bytes off `input`.
pub(super) fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8], Fault> {
    input.split_off(..len).ok_or_else(|| Fault::corrupt("its data ends too soon"))
}

/// Splits the first `N` bytes off `input`.
pub(super) fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Fault> {
    take(input, N).map(|bytes| std::array::from_fn(|i| bytes[i]))
}
