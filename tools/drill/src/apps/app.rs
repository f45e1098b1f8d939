//! One consumer group of one member, through all the lives of that member.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::{Mutex, MutexGuard};
use twinlog_rig::patiently;

use super::tally::Tally;
use super::{Client, Host};
use crate::address::Address;
use crate::site::SESSION_TIMEOUT;
use crate::traffic::Mark;

/// How a consumer comes by its partitions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Classic,
    Kip848,
    Assigned,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Classic, Self::Kip848, Self::Assigned];
}

pub struct Spec {
    pub group: String,
    pub topic: String,
    pub client: Client,
    pub mode: Mode,
    /// The time spent on each record.
    pub pause: Duration,
    /// `KEY=VALUE` pairs, separated by spaces.
    pub settings: String,
}

pub struct App {
    pub spec: Spec,
    tally: Arc<Mutex<Tally>>,
    life: Option<(TcpStream, JoinHandle<()>)>,
}

impl App {
    pub fn new(spec: Spec) -> Self {
        Self { spec, tally: Arc::default(), life: None }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock()
    }

    /// Starts a consumer. The one before must have been stopped, or its host killed.
    pub fn start(&mut self, host: &Host, address: &Address) -> Result<()> {
        if let Some((_, listener)) = self.life.take() {
            listener.join().expect("the listener does not panic");
        }
        self.tally().change_consumer();
        let mut socket = host.connect()?;
        writeln!(socket, "{} bootstrap.servers={address}", self.spec.request())?;
        let (lines, tally) = (BufReader::new(socket.try_clone()?).lines(), self.tally.clone());
        let listener = thread::spawn(move || lines.map_while(Result::ok).for_each(|line| tally.lock().note(&line)));
        self.life = Some((socket, listener));
        Ok(())
    }

    pub fn await_marks_or_failure(&self, marks: &[Mark]) -> Result<()> {
        patiently(|| {
            let tally = self.tally();
            ensure!(tally.has_reached(marks) || tally.failure.is_some(), "{} does not catch up", self.spec.group);
            Ok(())
        })
    }

    /// Returns once the consumer has committed and left.
    pub fn stop(&self) -> Result<()> {
        let (socket, listener) = self.life.as_ref().context("it was never started")?;
        writeln!(&*socket)?;
        patiently(|| {
            ensure!(listener.is_finished(), "the consumer of {} does not close", self.spec.group);
            Ok(())
        })
    }
}

impl Spec {
    fn request(&self) -> String {
        let Self { group, topic, client, mode, pause, settings } = self;
        let verb = if *mode == Mode::Assigned { "assign" } else { "subscribe" };
        let protocol = match mode {
            Mode::Kip848 => "group.protocol=consumer".into(),
            _ => format!("session.timeout.ms={} heartbeat.interval.ms=1000", SESSION_TIMEOUT.as_millis()),
        };
        // Java commits only between polls.
        let small_polls = if *client == Client::Java { " max.poll.records=20" } else { "" };
        format!(
            "{verb} {topic} {} group.id={group} {protocol}{small_polls} {settings} \
             auto.commit.interval.ms=500 reconnect.backoff.max.ms=1000",
            pause.as_millis()
        )
    }
}

/// Waits until each of `apps` has reached `marks`. A consumer that fails on the way is an error.
pub fn await_marks<'a>(apps: impl IntoIterator<Item = &'a App>, marks: &[Mark]) -> Result<()> {
    apps.into_iter().try_for_each(|app| {
        app.await_marks_or_failure(marks)?;
        app.tally().failure.as_ref().map_or(Ok(()), |failure| bail!("the consumer of {} {failure}", app.spec.group))
    })
}
