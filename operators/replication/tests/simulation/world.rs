//! Clusters, workers and the network between them, moved by one clock and one seed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use tokio::sync::oneshot;
use tracing::{debug, info_span};
use twinlog_engine::Offset;
use twinlog_engine::operator::Partition;

use crate::apps::{Apps, TOPIC};
use crate::fate::{Arrival, Fate, TICK, ticks};
use crate::judge;
use crate::kafka::{Answer, Call, Cluster, Log, Request};
use crate::worker::{SITES, Worker};

/// A site, a topic and a partition.
pub type LogKey = (usize, Arc<str>, i32);

pub struct World {
    pub rng: Rng,
    pub now: Duration,
    /// The chance that a write goes wrong.
    pub trouble: f64,
    pub clusters: Vec<Cluster>,
    pub workers: BTreeMap<usize, Worker>,
    pub apps: Apps,
    /// Takes in every call and its time.
    pub trace: DefaultHasher,
    /// How often each call has been made, by its label.
    pub calls: BTreeMap<String, usize>,
    workers_started: usize,
    events: BTreeMap<Duration, Vec<Event>>,
    /// Fetches and writes that wait for a log to change.
    waiting: BTreeMap<LogKey, Vec<(Caller, Request)>>,
    lurking: BTreeMap<LogKey, Vec<(Caller, Request)>>,
    /// When each worker's last write to a log arrives, which its next may not overtake.
    last_arrival: BTreeMap<(usize, LogKey), Duration>,
}

enum Event {
    Arrive(Caller, Request),
    Answer(Caller, Answer),
    /// The replicas have what the leader of this epoch had below this offset.
    Replicated(LogKey, i32, Offset),
}

struct Caller {
    worker: usize,
    site: usize,
    fate: Fate,
    /// `None` for a request that travels on after its caller was given an error.
    reply: Option<oneshot::Sender<Answer>>,
}

impl World {
    pub fn new(mut rng: Rng, sites: usize, partitions: usize) -> Self {
        fastrand::seed(rng.u64(..));
        let mut clusters: Vec<_> = SITES[..sites].iter().map(|name| Cluster::new(name)).collect();
        clusters.iter_mut().for_each(|cluster| cluster.create_topic(TOPIC, partitions));
        let (now, trouble, workers, apps, trace, workers_started, events, waiting, lurking, last_arrival) =
            Default::default();
        Self {
            rng,
            now,
            trouble,
            clusters,
            workers,
            apps,
            trace,
            calls: BTreeMap::new(),
            workers_started,
            events,
            waiting,
            lurking,
            last_arrival,
        }
    }

    pub fn start_worker(&mut self) {
        self.workers_started += 1;
        self.workers.insert(self.workers_started, Worker::start(self.workers_started, &self.clusters, self.now));
    }

    /// Fails as soon as twinlog makes a commit that skips a record.
    pub fn run_for(&mut self, time: Duration) -> Result<()> {
        let end = self.now + time;
        while self.now < end {
            self.now += TICK;
            while let Some(due) = self.events.first_entry().filter(|entry| *entry.key() <= self.now) {
                due.remove().into_iter().try_for_each(|event| self.handle(event))?;
            }
            for number in self.workers.keys().copied().collect::<Vec<_>>() {
                let _span = info_span!("worker", number, now = ?self.now).entered();
                let calls = self.workers.get_mut(&number).expect("just listed").step(self.now);
                self.send_all(number, calls);
            }
            self.workers.retain(|_, worker| !worker.has_exited());
        }
        Ok(())
    }

    /// Ends all trouble, and lets the writes that still lurk arrive.
    pub fn calm_down(&mut self) {
        self.trouble = 0.0;
        for (caller, request) in std::mem::take(&mut self.lurking).into_values().flatten() {
            let delay = ticks(&mut self.rng, 100);
            self.schedule(delay, Event::Arrive(caller, request));
        }
    }

    /// Whether no record is on its way to a log or to its replicas.
    pub fn is_quiet(&self) -> bool {
        !self.events.values().flatten().any(|event| match event {
            Event::Arrive(caller, request) => written_log(caller.site, request).is_some_and(|log| *log.1 == *TOPIC),
            Event::Replicated(log, ..) => *log.1 == *TOPIC,
            Event::Answer(..) => false,
        })
    }

    /// Changes a log. The replicas follow a little later, and whatever waits for the log looks at it again.
    pub fn change<T>(&mut self, key: &LogKey, change: impl FnOnce(&mut Log, &mut Rng) -> T) -> T {
        let log = self.clusters[key.0].log(&key.1, key.2);
        let outcome = change(log, &mut self.rng);
        if log.high_watermark < log.end {
            let replicated = Event::Replicated(key.clone(), log.leader_epoch(), log.end);
            let longest = if self.rng.f64() < self.trouble / 4.0 { 400 } else { 3 };
            let lag = ticks(&mut self.rng, longest) - TICK;
            self.schedule(lag, replicated);
        }
        self.wake(key);
        outcome
    }

    fn wake(&mut self, key: &LogKey) {
        for (caller, request) in self.waiting.remove(key).unwrap_or_default() {
            self.schedule(Duration::ZERO, Event::Arrive(caller, request));
        }
    }

    fn schedule(&mut self, delay: Duration, event: Event) {
        self.events.entry(self.now + delay).or_default().push(event);
    }

    /// Reads that look alike share one fate, as they share one request in the real client.
    fn send_all(&mut self, worker: usize, calls: Vec<Call>) {
        let mut last: Option<(usize, String, Fate)> = None;
        for Call { site, label, request, reply } in calls {
            let is_write = matches!(request, Request::Produce(..));
            let fate = match last.take().filter(|last| (last.0, &last.1) == (site, &label) && !is_write) {
                Some((.., fate)) => fate,
                None if self.now < self.workers[&worker].cut_until[site] => Fate::unreachable(),
                None => Fate::draw(&mut self.rng, &request, self.trouble),
            };
            (self.now, worker, site, &label).hash(&mut self.trace);
            *self.calls.entry(label.clone()).or_default() += 1;
            debug!("{}: {label}: {:?} in {:?}, {:?}", SITES[site], fate.arrival, fate.there, fate.error);
            self.send(Caller { worker, site, fate: fate.clone(), reply: Some(reply) }, request);
            last = Some((site, label, fate));
        }
    }

    fn send(&mut self, mut caller: Caller, request: Request) {
        let (mut there, log) = (caller.fate.there, written_log(caller.site, &request));
        if let Some(log) = log.clone() {
            let last = self.last_arrival.entry((caller.worker, log)).or_default();
            *last = (self.now + there).max(*last);
            there = *last - self.now;
        }
        if let Some(error) = caller.fate.error.take() {
            let told = Caller { fate: caller.fate.clone(), reply: caller.reply.take(), ..caller };
            self.schedule(there + told.fate.back, Event::Answer(told, Err(error)));
        }
        match caller.fate.arrival {
            Arrival::InOrder => self.schedule(there, Event::Arrive(caller, request)),
            Arrival::Late(delay) => self.schedule(there + delay, Event::Arrive(caller, request)),
            Arrival::Lurking => self.lurking.entry(log.expect("only writes lurk")).or_default().push((caller, request)),
            Arrival::Never => {}
        }
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Arrive(caller, request) => {
                let lurking = written_log(caller.site, &request).and_then(|log| self.lurking.get_mut(&log));
                let sprung =
                    lurking.into_iter().flat_map(|all| all.extract_if(.., |_| self.rng.bool()).collect::<Vec<_>>());
                let arrivals: Vec<_> = sprung.chain([(caller, request)]).collect();
                arrivals.into_iter().try_for_each(|(caller, request)| self.serve(caller, request))?;
            }
            Event::Answer(caller, answer) => match self.workers.get_mut(&caller.worker) {
                Some(worker) if self.now < worker.cut_until[caller.site] => {
                    let delay = worker.cut_until[caller.site] - self.now;
                    self.schedule(delay, Event::Answer(caller, answer));
                }
                Some(worker) => worker.inbox.extend(caller.reply.map(|reply| (reply, answer))),
                None => {}
            },
            Event::Replicated(key, epoch, offset) => {
                let log = self.clusters[key.0].log(&key.1, key.2);
                if log.leader_epoch() == epoch && log.high_watermark < offset {
                    log.high_watermark = offset;
                    self.wake(&key);
                }
            }
        }
        Ok(())
    }

    fn serve(&mut self, caller: Caller, request: Request) -> Result<()> {
        let (site, cluster) = (caller.site, &mut self.clusters[caller.site]);
        let answer = match request {
            Request::Ask(serve) => serve(cluster, self.now),
            Request::Commit(group, commits) => {
                let answer = cluster.commit(&group, &commits);
                if answer.is_ok() {
                    judge::check_commits(self, site, &group, &commits)?;
                }
                answer.map(boxed)
            }
            Request::Fetch(ref read, epoch) => {
                let log = cluster.leader(&read.partition, epoch);
                match log.and_then(|log| log.fetch(read, caller.fate.batches)).transpose() {
                    Some(fetched) => fetched.map(boxed),
                    None => return self.wait(key(site, &read.partition), caller, request),
                }
            }
            Request::Produce(partition, epoch, batch) => {
                let is_leader = cluster.leader(&partition, epoch).map(drop);
                let appended =
                    is_leader.and_then(|()| self.change(&key(site, &partition), |log, _| log.append(&batch)));
                debug!(
                    "{:?}: {} has worker {}'s write to {partition}: {appended:?}",
                    self.now, SITES[site], caller.worker
                );
                match appended {
                    Ok(offsets) => return self.serve(caller, Request::Replicate(partition, epoch, offsets)),
                    Err(error) => Err(error),
                }
            }
            Request::Replicate(ref partition, epoch, ref offsets) => match cluster.leader(partition, epoch) {
                Ok(log) if log.high_watermark < offsets.end => return self.wait(key(site, partition), caller, request),
                log => log.map(|_| boxed(offsets.start)),
            },
        };
        self.schedule(caller.fate.back, Event::Answer(caller, answer));
        Ok(())
    }

    fn wait(&mut self, key: LogKey, caller: Caller, request: Request) -> Result<()> {
        self.waiting.entry(key).or_default().push((caller, request));
        Ok(())
    }
}

fn boxed(value: impl Send + 'static) -> Box<dyn std::any::Any + Send> {
    Box::new(value)
}

fn key(site: usize, partition: &Partition) -> LogKey {
    (site, partition.topic.clone(), partition.index)
}

fn written_log(site: usize, request: &Request) -> Option<LogKey> {
    if let Request::Produce(partition, ..) = request { Some(key(site, partition)) } else { None }
}
