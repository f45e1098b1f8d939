//! One twinlog process. It has a runtime and a paused clock of its own, and moves only when the world steps it.
//! So dropping it is a crash that ends all of its tasks, and not stepping it is a freeze.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, advance, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use twinlog_engine::pipeline::{Pipeline, Registry, Shared};
use twinlog_kafka::Client;

use crate::apps::{GROUP, TOPIC};
use crate::kafka::{Answer, Call, Cluster, Connection, Outbox};

pub const SITES: [&str; 3] = ["dc1", "dc2", "dc3"];
/// A worker without answers to take catches up with its timers this often.
const IDLE_STEP: Duration = Duration::from_millis(100);

/// For two sites, and for three.
static PIPELINES: LazyLock<[Pipeline; 2]> = LazyLock::new(|| [2, 3].map(|sites| mesh(&SITES[..sites])));

fn mesh(sites: &[&str]) -> Pipeline {
    let clusters: String =
        sites.iter().map(|site| format!("  {site}: {{ bootstrap: '{site}.invalid:9092' }}\n")).collect();
    let replicate =
        format!("{{ between: {sites:?}, topics: {TOPIC}, groups: {GROUP}, start: earliest, topic_settings: off }}");
    let text = format!("name: simulated\nclusters:\n{clusters}replicate: {replicate}\n");
    let registry = twinlog_replication::register(Registry::default());
    Pipeline::parse("simulated.yaml", &text, &registry, |_| None).unwrap().without_threads()
}

pub struct Worker {
    pub stop: CancellationToken,
    pub frozen_until: Duration,
    /// For each site, until when this worker cannot reach it.
    pub cut_until: [Duration; SITES.len()],
    pub inbox: Vec<(oneshot::Sender<Answer>, Answer)>,
    outbox: Outbox,
    run: JoinHandle<twinlog_engine::Result<()>>,
    /// The world's time at the last step, and what the worker's own clock showed then.
    stepped: (Duration, Instant),
    runtime: Runtime,
}

impl Worker {
    pub fn start(number: usize, clusters: &[Cluster], now: Duration) -> Self {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (shared, outbox, stop) = (Shared::default(), Outbox::default(), CancellationToken::new());
        for (site, Cluster { name, .. }) in clusters.iter().enumerate() {
            shared
                .insert::<Arc<dyn Client>>(name, Arc::new(Connection::new(number, site, name.clone(), outbox.clone())));
        }
        let run = runtime.spawn(twinlog_engine::run::run(&PIPELINES[clusters.len() - 2], shared, stop.clone()));
        let stepped = (now, runtime.block_on(async { Instant::now() }));
        Self {
            stop,
            frozen_until: now,
            cut_until: Default::default(),
            inbox: Vec::new(),
            outbox,
            run,
            stepped,
            runtime,
        }
    }

    pub fn has_exited(&self) -> bool {
        self.run.is_finished()
    }

    /// Runs the worker up to `now`, hands it its answers, and returns the calls that it has made.
    pub fn step(&mut self, now: Duration) -> Vec<Call> {
        let gap = now - self.stepped.0;
        if now < self.frozen_until || (self.inbox.is_empty() && gap < IDLE_STEP) {
            return Vec::new();
        }
        let was_frozen = self.frozen_until > self.stepped.0;
        self.stepped = (now, self.stepped.1 + gap);
        self.runtime.block_on(async {
            if was_frozen {
                advance(self.stepped.1 - Instant::now()).await;
            } else {
                sleep_until(self.stepped.1).await;
            }
            self.inbox.drain(..).for_each(|(reply, answer)| drop(reply.send(answer)));
            // A paused clock moves only once every task waits.
            sleep(Duration::from_millis(1)).await;
        });
        let mut calls = std::mem::take(&mut *self.outbox.lock());
        // tokio wakes the watchers of one channel in a random order, which must not reach the world.
        calls.sort_by(|a, b| (a.site, &a.label).cmp(&(b.site, &b.label)));
        calls
    }
}
