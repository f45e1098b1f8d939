//! What the network and the brokers do to one call.

use std::time::Duration;

use fastrand::Rng;
use twinlog_kafka::ResponseError::{NotEnoughReplicas, NotEnoughReplicasAfterAppend, RequestTimedOut};
use twinlog_kafka::{Error, ResponseError};

use crate::kafka::{Request, refused};

/// All that happens in the world falls on these.
pub const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub struct Fate {
    pub arrival: Arrival,
    /// What the caller is told in place of the broker's answer.
    pub error: Option<Error>,
    /// How long the request takes.
    pub there: Duration,
    /// How long the answer takes.
    pub back: Duration,
    /// How many batches a fetch brings at most.
    pub batches: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    InOrder,
    Never,
    /// After this long, when its sender has given up and later requests have overtaken it.
    Late(Duration),
    /// At the worst moment: just before some later write to the same partition.
    Lurking,
}

pub fn ticks(rng: &mut Rng, most: u32) -> Duration {
    TICK * rng.u32(1..=most)
}

impl Fate {
    /// `trouble` is the chance that a write goes wrong. Other calls are far more numerous, and get less of it.
    pub fn draw(rng: &mut Rng, request: &Request, trouble: f64) -> Self {
        let (there, back, batches) = (ticks(rng, 2) - TICK, ticks(rng, 2), [1, 3, usize::MAX][rng.usize(..3)]);
        let sound = Self { arrival: Arrival::InOrder, error: None, there, back, batches };
        let (kinds, chance) = match request {
            Request::Produce(partition, ..) if *partition.topic == *crate::apps::TOPIC => (10, trouble),
            Request::Produce(..) => (10, trouble / 4.0),
            Request::Commit(..) => (5, trouble),
            _ => (4, trouble / 20.0),
        };
        if rng.f64() >= chance {
            return sound;
        }
        let unanswered = Error::Unanswered { cluster: "the cluster".into(), cause: "the connection broke".into() };
        let failed = |arrival, error| Self { arrival, error: Some(error), ..sound.clone() };
        let appended: [ResponseError; 2] = [NotEnoughReplicasAfterAppend, RequestTimedOut];
        match rng.u8(..kinds) {
            0 => Self { there: ticks(rng, 200), ..sound },
            1 => Self { back: ticks(rng, 200), ..sound },
            2 => Self { back: ticks(rng, 100), ..failed(Arrival::Never, unanswered) },
            3 => failed(Arrival::InOrder, unanswered),
            4 => failed(Arrival::Late(ticks(rng, 400)), unanswered),
            5 => failed(Arrival::Never, refused(NotEnoughReplicas)),
            6 => failed(Arrival::InOrder, refused(appended[rng.usize(..2)])),
            7 => Self { back: ticks(rng, 100), ..failed(Arrival::Lurking, unanswered) },
            _ => failed(Arrival::Lurking, unanswered),
        }
    }

    /// That of a call over a link that is cut.
    pub fn unreachable() -> Self {
        let error = Error::Unreachable { cluster: "the cluster".into(), cause: "the link is cut".into() };
        Self { arrival: Arrival::Never, error: Some(error), there: Duration::ZERO, back: TICK * 70, batches: 0 }
    }
}
