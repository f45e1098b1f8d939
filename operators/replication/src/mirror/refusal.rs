//! What a failed write means, and what to tell the user.

use std::ops::Range;

use twinlog_engine::Offset;
use twinlog_engine::operator::Passing;
use twinlog_kafka::{Error, ResponseError as Code};

use super::writer::Writer;
use crate::remedy::Remedy;

/// Whether the batch was surely not appended. After a timeout, or an error about leaders, it may have been.
pub(super) fn is_definite(error: &Error) -> bool {
    matches!(error, Error::Unreachable { .. })
        || error.code().is_some_and(|code| {
            is_about_records(code)
                || matches!(
                    code,
                    Code::TopicAuthorizationFailed | Code::NotEnoughReplicas | Code::UnsupportedCompressionType
                )
        })
}

/// Whether one record can be the cause.
fn is_about_records(code: Code) -> bool {
    use Code::*;
    matches!(code, MessageTooLarge | RecordListTooLarge | InvalidRecord | InvalidTimestamp | CorruptMessage)
}

impl Writer {
    /// The lane's error for a batch of `size` bytes, with the records at `sources`, that was not acknowledged.
    pub(super) fn explain(&self, error: Error, sources: Range<Offset>, size: usize) -> anyhow::Error {
        let (cluster, at) = (self.target.site.name(), sources.start);
        match error.code() {
            Some(code) if is_about_records(code) && sources.end - at > 1 => {
                self.target.suspects.lock().insert(self.source.clone(), sources);
                anyhow::Error::new(error).context(Passing)
            }
            Some(code) if is_about_records(code) => Remedy::Skip(at).of(match code {
                Code::MessageTooLarge => {
                    let limit = self.inbox.packer.limit.map(|limit| format!(" from {limit}")).unwrap_or_default();
                    format!("the record takes {size} bytes; raise max.message.bytes on {cluster}{limit}")
                }
                Code::RecordListTooLarge => format!("the record takes {size} bytes; raise segment.bytes on {cluster}"),
                Code::InvalidTimestamp => format!(
                    "{cluster} refuses the record's timestamp; raise message.timestamp.before.max.ms or \
                     message.timestamp.after.max.ms there"
                ),
                _ => error.to_string(),
            }),
            // The next lane finds out from the log who wrote what.
            Some(Code::OutOfOrderSequenceNumber | Code::InvalidProducerEpoch | Code::UnknownProducerId) => {
                anyhow::Error::new(error).context(Passing)
            }
            _ => crate::state::passing(error),
        }
    }
}
