//! Applications that keep writing while a test does something else.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Topic;

const BURST: usize = 50;
const PAUSE: Duration = Duration::from_millis(5);

/// Appends to a topic until it is stopped or dropped.
pub struct Traffic {
    running: Sender<()>,
    thread: JoinHandle<()>,
}

impl Traffic {
    pub fn on(topic: &Topic) -> Self {
        let (running, stopped) = mpsc::channel();
        let topic = topic.clone();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                topic.append(BURST);
            }
        });
        Self { running, thread }
    }

    /// Returns once the last write is acknowledged.
    pub fn stop(self) {
        drop(self.running);
        self.thread.join().expect("the traffic failed");
    }
}
