//! How a call fails. The kinds differ in what the caller may conclude about a write.

use std::fmt::Display;
use std::sync::Arc;

use kafka_protocol::ResponseError::{self, *};

pub type Result<T> = std::result::Result<T, Error>;

/// In each variant, `cluster` is the name from the pipeline file.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request was never sent.
    #[error("cannot reach {cluster}: {cause}")]
    Unreachable { cluster: String, cause: String },
    /// The request was sent, and may have taken effect.
    #[error("no answer from {cluster}: {cause}")]
    Unanswered { cluster: String, cause: String },
    /// `subject` is the topic, partition or group, and `message` is the broker's, if it gave one.
    #[error("{cluster} refused {subject}: {}", reason(*.code, .message))]
    Refused { cluster: String, code: ResponseError, subject: String, message: String },
    /// Trying again will not help. A write whose answer could not be decoded may have taken effect.
    #[error("cannot use {cluster}: {cause}")]
    Unusable { cluster: String, cause: String },
}

impl Error {
    /// Kafka's code for a refusal.
    pub fn code(&self) -> Option<ResponseError> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether it should go away by itself, as an outage or a change of leader does.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::Unanswered { .. } => true,
            Self::Refused { code, .. } => code.is_retriable() && *code != CorruptMessage && !self.is_unknown_topic(),
            Self::Unusable { .. } => false,
        }
    }

    pub(crate) fn is_unknown_topic(&self) -> bool {
        matches!(self.code(), Some(UnknownTopicOrPartition | UnknownTopicId | InconsistentTopicId))
    }

    /// A broker may hear of a new topic later than we do, so only the metadata can say that a topic is gone.
    pub(crate) fn doubting_unknown_topic(mut self) -> Self {
        if self.is_unknown_topic()
            && let Self::Refused { code, message, .. } = &mut self
        {
            (*code, *message) = (LeaderNotAvailable, "the broker does not know the topic yet".into());
        }
        self
    }

    /// Adds a guess at why a broker hung up without a word.
    pub(crate) fn hinting(mut self, hint: Option<&str>) -> Self {
        if let (Self::Unanswered { cause, .. } | Self::Unreachable { cause, .. }, Some(hint)) = (&mut self, hint) {
            *cause = format!("{cause}; {hint}");
        }
        self
    }

    /// For the failure of a step that comes before the caller's own request.
    pub(crate) fn before_sending(self) -> Self {
        match self {
            Self::Unanswered { cluster, cause } => Self::Unreachable { cluster, cause },
            other => other,
        }
    }
}

fn reason(code: ResponseError, message: &str) -> String {
    match code {
        TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed => {
            format!("not authorized ({code})")
        }
        _ if message.is_empty() => code.to_string(),
        _ => format!("{} ({code})", message.trim_end_matches('.')),
    }
}

/// A cluster's name, which makes the errors that carry it.
#[derive(Clone)]
pub(crate) struct ClusterName(pub Arc<str>);

impl ClusterName {
    pub fn unreachable(&self, cause: impl Display) -> Error {
        Error::Unreachable { cluster: self.0.to_string(), cause: cause.to_string() }
    }

    pub fn unanswered(&self, cause: impl Display) -> Error {
        Error::Unanswered { cluster: self.0.to_string(), cause: cause.to_string() }
    }

    pub fn unusable(&self, cause: impl Display) -> Error {
        Error::Unusable { cluster: self.0.to_string(), cause: cause.to_string() }
    }

    pub fn refused(&self, code: ResponseError, subject: impl Display, message: &str) -> Error {
        Error::Refused { cluster: self.0.to_string(), code, subject: subject.to_string(), message: message.into() }
    }

    /// Turns a response's error code into a result.
    pub fn check(&self, code: i16, subject: impl Display, message: Option<&str>) -> Result<()> {
        let refusal = |code| Err(self.refused(code, subject, message.unwrap_or_default()));
        ResponseError::try_from_code(code).map_or(Ok(()), refusal)
    }

    /// For a certificate, password or token that one side did not accept.
    pub fn login_failed(&self, cause: impl Display) -> Error {
        metrics::counter!("twinlog_login_failures_total", "cluster" => self.0.to_string()).increment(1);
        self.unusable(cause)
    }

    /// For a caller whose task ended without a reply, which happens only at shutdown.
    pub fn closed(&self) -> Error {
        self.unanswered("the client has closed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(code: ResponseError) -> Error {
        ClusterName("dc1".into()).refused(code, "group billing", "")
    }

    #[test]
    fn a_move_passes_but_bad_data_and_a_missing_topic_do_not() {
        for code in [NotLeaderOrFollower, CoordinatorLoadInProgress, NotEnoughReplicas] {
            assert!(refused(code).is_passing(), "{code}");
        }
        for code in [CorruptMessage, UnknownTopicId, OffsetOutOfRange, InvalidProducerEpoch] {
            assert!(!refused(code).is_passing(), "{code}");
        }
    }

    #[test]
    fn a_missing_right_names_its_subject() {
        let text = refused(GroupAuthorizationFailed).to_string();
        assert_eq!(text, "dc1 refused group billing: not authorized (GroupAuthorizationFailed)");
    }
}
