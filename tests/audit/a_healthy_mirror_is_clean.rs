//! Whatever Kafka and applications normally do to two logs is no damage.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::*;

#[test]
fn under_traffic_with_transactions_retention_and_compaction() {
    let [dc1, dc2] = Site::shared();
    let pipeline = Pipeline::between(&[&dc1, &dc2]).set("start", "earliest");
    let [orders, payments] = [("orders", 3), ("payments", 1)].map(|(name, n)| Topic::on([&dc1, &dc2], name, n));
    let accounts = [&dc1, &dc2].map(|site| site.topic("accounts").create(1, EAGER_COMPACTION));
    let _worker = pipeline.run();

    payments[0].transaction(&numbered("committed", 0..10, 1)).commit();
    payments[0].transaction(&numbered("aborted", 0..10, 1)).abort();
    payments[0].write(&vec![Record::new("the same", "each time"); 5]);
    payments[1].await_at_least(15);
    let _open = payments[1].transaction(&numbered("open", 0..10, 1));
    payments[0].append(5);
    orders.iter().for_each(|topic| drop(topic.append(300)));
    await_mirrored(&[&orders[0], &orders[1]]);
    orders[0].delete_below(30);
    orders[1].delete_below(70);

    let traffic = orders.each_ref().map(Traffic::on);
    let (running, stopped) = mpsc::channel::<()>();
    let updated = accounts.clone();
    let updates = thread::spawn(move || {
        let rounds =
            (0..).take_while(|_| stopped.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout));
        rounds.for_each(|round| (0..2).for_each(|site| updated[site].write(&update(site, round))));
    });
    // A consumer would never reach the end of these logs.
    let stored =
        |topic: &Topic| topic.batches().iter().map(|batch| batch.offsets.end - batch.offsets.start).sum::<i64>();
    await_true("compaction", || accounts.iter().all(|topic| topic.ends()[0] / 2 > stored(topic)));

    for _ in 0..3 {
        let links = audit(&pipeline, &[], 0);
        for link in links.as_array().unwrap() {
            assert!(link["compared"].as_u64().unwrap() >= 200 && link["keys_compared"].as_u64().unwrap() > 0, "{link}");
        }
        assert_eq!(links[0]["partitions"][4]["compared"], 20, "the payments of dc1");
    }
    drop(running);
    updates.join().unwrap();
    traffic.into_iter().for_each(Traffic::stop);
}

/// Each site changes and deletes keys of its own, and leaves one alone after the first round.
fn update(site: usize, round: usize) -> Vec<Record> {
    let record = |key: usize| Record {
        value: (!(key + round).is_multiple_of(4)).then(|| round.to_string().into()),
        timestamp: now_ms(),
        ..Record::new(format!("{site}-{key}"), "")
    };
    (0..if round == 0 { 10 } else { 9 }).map(record).collect()
}

#[test]
fn where_batches_were_merged_split_or_restamped() {
    let [dc1, dc2] = Site::shared();
    let [tiny, large, restamped] = ["tiny", "large", "restamped"].map(|name| dc1.topic(name).create(1, &[]));
    dc2.topic("large").create(1, &[("max.message.bytes", "2000")]);
    dc2.topic("restamped").create(1, &[("message.timestamp.type", "LogAppendTime")]);
    tiny.write_with(&[("batch.num.messages", "1")], &secrets(0..200));
    [&large, &restamped].iter().for_each(|topic| topic.write_with(&[], &secrets(0..200)));
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let _worker = pipeline.run();
    pipeline.await_drained(&[&tiny, &large, &restamped]);

    assert_eq!(audit(&pipeline, &[], 0)[0]["compared"], 600);
    assert_eq!(audit(&pipeline, &["--topics", ".*-tiny"], 0)[0]["compared"], 200);
}

#[test]
fn with_copies_carried_on_from_outside() {
    let [dc1, dc2, dc3] = Site::shared();
    let [outside, source, target] = Topic::on([&dc1, &dc2, &dc3], "orders", 1);
    let migration = Pipeline::one_way(&dc1, &dc2).run();
    source.await_records(&outside.append(50));
    migration.stop();
    source.append(20);
    let pipeline = Pipeline::one_way(&dc2, &dc3).set("foreign_copies", "copy");
    let _worker = pipeline.run();
    target.await_at_least(70);

    assert_eq!(audit(&pipeline, &[], 0)[0]["compared"], 70);
}

#[test]
fn and_is_read_no_faster_than_asked() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    source.write(&Vec::from_iter((0..100).map(|seed| Record::new("key", noise(seed, 10_000)))));
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let _worker = pipeline.run();
    target.await_at_least(100);

    let began = Instant::now();
    audit(&pipeline, &["--max-rate", "500KB"], 0);
    assert!(began.elapsed() >= Duration::from_secs(4), "two logs of 1 MB took {:?}", began.elapsed());
}
