//! A connection that is opened on first use, and again after it breaks.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Address, Connection, Dialer};
use crate::{Error, Result};

pub struct Link {
    pub address: Address,
    dialer: Arc<Dialer>,
    state: Mutex<State>,
}

enum State {
    New,
    Up(Arc<Connection>),
    Down { error: Error, until: Instant, backoff: Backoff },
}

impl Link {
    pub fn new(dialer: &Arc<Dialer>, address: &Address) -> Arc<Self> {
        Arc::new(Self { address: address.clone(), dialer: dialer.clone(), state: Mutex::new(State::New) })
    }

    /// For a while after a failure to connect, this fails at once with the same error.
    pub async fn connection(&self) -> Result<Arc<Connection>> {
        let mut state = self.state.lock().await;
        let mut backoff = match &*state {
            State::Up(connection) if connection.is_open() => return Ok(connection.clone()),
            State::Down { error, until, .. } if Instant::now() < *until => return Err(error.clone()),
            State::Down { backoff, .. } => *backoff,
            State::New | State::Up(_) => Backoff::default(),
        };
        // Boxed, so that the futures of thousands of waiting callers stay small.
        let dialled = Box::pin(self.dialer.dial(&self.address)).await.map(Arc::new);
        *state = match dialled.clone() {
            Ok(connection) => State::Up(connection),
            Err(error) => {
                self.dialer.log_outage(Some(&self.address), &error);
                State::Down { error, until: Instant::now() + backoff.pause(), backoff }
            }
        };
        dialled
    }
}

/// Pauses that start at zero and grow to half a second.
#[derive(Clone, Copy, Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn pause(&mut self) -> Duration {
        let next = (self.0 * 2).clamp(Duration::from_millis(20), Duration::from_millis(500));
        std::mem::replace(&mut self.0, next)
    }
}
