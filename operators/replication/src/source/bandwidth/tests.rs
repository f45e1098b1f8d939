//! Lanes read from a model of a broker, on a paused clock.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use bytes::BufMut;
use tokio::time::{Instant, sleep, sleep_until};
use twinlog_engine::async_trait;
use twinlog_kafka::{Fetched, Read};

use super::*;

const RATE: usize = 1_000_000;
const KB: usize = 1_000;
const LONGEST_TRIP: Duration = Duration::from_millis(40);

/// A log of equal batches, each with a record for every 1,000 bytes.
#[derive(Clone, Copy)]
struct Log {
    batch: usize,
    /// When its first batch is written.
    from: Instant,
    /// The time between batches. With none, they are all there at once.
    every: Duration,
    batches: i64,
}

impl Log {
    fn backlog(batch: usize) -> Self {
        Self { batch, from: Instant::now(), every: Duration::ZERO, batches: 1 << 30 }
    }

    fn live(batch: usize, every_ms: u64) -> Self {
        Self { every: Duration::from_millis(every_ms), ..Self::backlog(batch) }
    }

    fn records_in_batch(&self) -> i64 {
        (self.batch / KB) as i64
    }

    fn written_at(&self, offset: Offset) -> Instant {
        self.from + self.every * (offset / self.records_in_batch()) as u32
    }

    fn end(&self) -> Offset {
        let Some(age) = Instant::now().checked_duration_since(self.from) else { return 0 };
        let written = age.as_nanos().checked_div(self.every.as_nanos()).map_or(self.batches, |count| count as i64 + 1);
        written.min(self.batches) * self.records_in_batch()
    }
}

/// Answers one request at a time. Each brings what the reads that were waiting ask for, as far as there is room.
struct Broker {
    budget: Budget,
    logs: Mutex<HashMap<Partition, Log>>,
    response: tokio::sync::Mutex<Response>,
    random: Mutex<fastrand::Rng>,
    arrivals: Mutex<Vec<Arrival>>,
}

struct Response {
    sent: Instant,
    room: usize,
}

struct Arrival {
    partition: Partition,
    at: Instant,
    bytes: usize,
    /// The part of `bytes` that is in whole batches.
    useful: usize,
    /// The age of its oldest record.
    delay: Duration,
}

#[async_trait]
impl Reader for Broker {
    async fn fetch(&self, Read { partition, offset, max_bytes, wait, .. }: Read) -> twinlog_kafka::Result<Fetched> {
        let log = self.logs.lock()[&partition];
        if offset == log.end() && !wait {
            return Ok(Fetched { end: offset, ..Fetched::default() });
        } else if offset == log.batches * log.records_in_batch() {
            return std::future::pending().await;
        }
        sleep_until(log.written_at(offset)).await;
        let asked = Instant::now();
        let mut response = self.response.lock().await;
        if response.sent < asked || response.room < log.batch {
            *response = Response { room: self.budget.room().await, sent: Instant::now() };
            let trip = LONGEST_TRIP.mul_f64(self.random.lock().f64());
            sleep(trip).await;
        }
        let (end, at) = (log.end(), Instant::now());
        let bytes = max_bytes.min(response.room).max(log.batch).min((end - offset) as usize * KB);
        response.room = response.room.saturating_sub(bytes);
        let mut records = vec![0; bytes + log.batch];
        records.chunks_exact_mut(log.batch).for_each(|batch| (&mut batch[8..]).put_u32(log.batch as u32 - 12));
        records.truncate(bytes);
        let (useful, delay) = (bytes - bytes % log.batch, at - log.written_at(offset));
        self.arrivals.lock().push(Arrival { partition, at, bytes, useful, delay });
        Ok(Fetched { records: records.into(), end, ..Fetched::default() })
    }
}

struct Link {
    throttle: Throttle,
    portion: watch::Sender<f64>,
    broker: Arc<Broker>,
    lanes: Vec<AbortOnDropHandle<()>>,
    began: Instant,
}

impl Link {
    fn new(seed: u64) -> Self {
        let portion = watch::Sender::new(1.0);
        let throttle = Throttle::new(Bandwidth(RATE as u64), portion.subscribe());
        let broker = Broker {
            budget: throttle.limit(&Budget::new(64 << 20)),
            logs: Mutex::default(),
            response: Response { sent: Instant::now(), room: 0 }.into(),
            random: fastrand::Rng::with_seed(seed).into(),
            arrivals: Mutex::default(),
        };
        Self { throttle, portion, broker: Arc::new(broker), lanes: Vec::new(), began: Instant::now() }
    }

    fn add(&mut self, topic: &str, partitions: Range<i32>, log: Log) {
        for index in partitions {
            let partition = Partition { cluster: "c".into(), topic: topic.into(), topic_id: uuid::Uuid::nil(), index };
            self.broker.logs.lock().insert(partition.clone(), log);
            let reader = self.throttle.lane(self.broker.clone(), partition.clone(), log.end());
            let mut read = Read { partition, offset: 0, last_epoch: -1, max_bytes: 4 << 20, wait: false };
            self.lanes.push(AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    let batches = reader.fetch(read.clone()).await.unwrap().records.len() / log.batch;
                    (read.offset, read.wait) = (read.offset + batches as i64 * log.records_in_batch(), true);
                }
            })));
        }
    }

    /// Runs until the end of `seconds`, and measures what arrived within them.
    async fn during<T>(&self, seconds: Range<u64>, measure: impl Fn(&Arrival) -> Option<T>) -> Vec<T> {
        let [from, to] = [seconds.start, seconds.end].map(|second| self.began + Duration::from_secs(second));
        sleep_until(to).await;
        self.broker.arrivals.lock().iter().filter(|it| (from..to).contains(&it.at)).filter_map(measure).collect()
    }

    /// The part of the limit that some partitions got.
    async fn part(&self, seconds: Range<u64>, is_meant: impl Fn(&Partition) -> bool) -> f64 {
        let bytes = self.during(seconds.clone(), |it| is_meant(&it.partition).then_some(it.useful)).await;
        bytes.iter().sum::<usize>() as f64 / (RATE * seconds.count()) as f64
    }

    async fn assert_part(&self, seconds: Range<u64>, is_meant: impl Fn(&Partition) -> bool, expected: f64) {
        let part = self.part(seconds, is_meant).await;
        assert!((part / expected - 1.0).abs() < 0.05, "they got {part} of the limit, and not {expected}");
    }

    async fn assert_live_delay(&self, seconds: Range<u64>, most: Duration) {
        let delays = self.during(seconds, |it| (&*it.partition.topic == "live").then_some(it.delay)).await;
        let longest = delays.into_iter().max();
        assert!(longest.is_some_and(|longest| longest <= most), "a live record waited {longest:?}");
    }

    /// Checks that no stretch of time brought more than its allowance and `most`.
    fn assert_burst(&self, most: usize) {
        let (mut excess, mut last) = (0.0, self.began);
        for Arrival { at, bytes, .. } in self.broker.arrivals.lock().iter() {
            excess = f64::max(0.0, excess - (*at - last).as_secs_f64() * RATE as f64) + *bytes as f64;
            last = *at;
            assert!(excess <= most as f64, "a burst of {excess} bytes after {:?}", *at - self.began);
        }
    }
}

fn topic(name: &str) -> impl Fn(&Partition) -> bool {
    move |partition| &*partition.topic == name
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_read_at_the_limit_in_small_bursts() {
    for (seed, (partitions, batch)) in (0..).zip([(1, 16 * KB), (1, 130 * KB), (20, KB), (1000, RATE), (3, 3 * RATE)]) {
        let mut link = Link::new(seed);
        link.add("backfill", 0..partitions, Log::backlog(batch));
        link.assert_part(0..100, |_| true, 1.0).await;
        link.assert_burst(RATE / 2 + batch);
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_quiet_partitions_that_all_get_a_backlog_keep_to_the_limit() {
    for (seed, batch) in (0..).zip([16 * KB, RATE]) {
        let mut link = Link::new(seed);
        link.add("backfill", 0..1000, Log { from: link.began + Duration::from_secs(30), ..Log::backlog(batch) });
        link.assert_part(30..130, |_| true, 1.0).await;
        link.assert_burst(2 * RATE + 3 * batch);
    }
}

#[tokio::test(start_paused = true)]
async fn thousands_of_partitions_with_little_to_read_do_not_wait_for_each_other() {
    let mut link = Link::new(0);
    link.add("idle", 0..3000, Log { batches: 0, ..Log::backlog(KB) });
    link.add("small", 0..1000, Log { batches: 1, ..Log::backlog(KB) });
    assert_eq!(link.during(0..2, |_| Some(())).await.len(), 1000);
}

#[tokio::test(start_paused = true)]
async fn a_live_partition_does_not_wait_for_a_backfill_which_gets_the_rest() {
    for (seed, (topics, partitions, batch)) in (0..).zip([(1, 500, 16 * KB), (500, 1, 16 * KB), (1, 10, 3 * RATE)]) {
        let mut link = Link::new(seed);
        link.add("live", 0..1, Log::live(3 * KB, 10));
        (0..topics).for_each(|topic| link.add(&format!("backfill{topic}"), 0..partitions, Log::backlog(batch)));
        link.assert_live_delay(5..100, 4 * LONGEST_TRIP).await;
        link.assert_part(0..100, topic("live"), 0.3).await;
        link.assert_part(0..100, |partition| !topic("live")(partition), 0.7).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_live_partition_that_starts_behind_catches_up_beside_a_wide_backfill() {
    let mut link = Link::new(0);
    let live = Log::live(3 * KB, 10);
    link.add("backfill", 0..500, Log::backlog(16 * KB));
    sleep(Duration::from_secs(10)).await;
    link.add("live", 0..1, live);
    link.assert_live_delay(30..60, 4 * LONGEST_TRIP).await;
}

#[tokio::test(start_paused = true)]
async fn topics_and_their_partitions_share_evenly_whatever_their_batches() {
    let mut link = Link::new(0);
    link.add("narrow", 0..1, Log::backlog(16 * KB));
    for (index, batch) in (0..).zip([KB, 16 * KB, 130 * KB, RATE]) {
        link.add("wide", index..index + 1, Log::backlog(batch));
    }
    link.assert_part(0..200, topic("narrow"), 0.5).await;
    for index in 0..4 {
        link.assert_part(0..200, |partition| topic("wide")(partition) && partition.index == index, 0.125).await;
    }
}

#[tokio::test(start_paused = true)]
async fn live_topics_above_the_limit_starve_neither_a_backfill_nor_a_small_topic() {
    let mut link = Link::new(0);
    link.add("flood", 0..200, Log::live(KB, 100));
    link.add("live", 0..1, Log::live(KB, 100));
    link.add("backfill", 0..10, Log::backlog(16 * KB));
    // Until each partition has been read once, what a turn will bring is a guess.
    link.assert_live_delay(30..100, Duration::from_secs(1)).await;
    // Those of the flood's partitions that keep up may take half of the limit, and the two topics share the rest.
    assert!(link.part(30..100, topic("backfill")).await >= 0.25);
}

#[tokio::test(start_paused = true)]
async fn a_worker_follows_its_portion_of_the_partitions() {
    let mut link = Link::new(0);
    link.add("backfill", 0..10, Log::backlog(16 * KB));
    for (start, portion) in [(0, 0.25), (40, 1.0), (80, 0.5)] {
        link.portion.send_replace(portion);
        link.assert_part(start..start + 40, |_| true, portion).await;
    }
}

#[tokio::test(start_paused = true)]
async fn lanes_that_close_while_they_wait_take_nothing_from_the_rest() {
    let mut link = Link::new(0);
    link.add("stays", 0..1, Log::backlog(16 * KB));
    link.add("goes", 0..500, Log::backlog(16 * KB));
    sleep(Duration::from_secs(5)).await;
    link.lanes.truncate(1);
    link.assert_part(5..25, topic("stays"), 1.0).await;
}
