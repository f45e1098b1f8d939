//! `max_bandwidth` holds for all workers together, and a backfill under it does not keep live records waiting.

use crate::support::*;

const PARTITIONS: usize = 16;
const LIMIT: usize = 2_000_000;
const BURST: usize = LIMIT;
const RECORD: usize = 10_000;
/// Eight seconds' worth.
const RECORDS: usize = 8 * LIMIT / RECORD;

#[test]
fn and_live_records_overtake_a_backfill() {
    let [dc1, dc2] = Site::shared();
    // The target notes when each copy arrived, so it does not matter how late the test gets to look.
    let [(backfill, backfill_copy), (live, live_copy)] =
        [("backfill", PARTITIONS), ("live", 1)].map(|(name, count)| {
            let copy = dc2.topic(name).create(count, &[("message.timestamp.type", "LogAppendTime")]);
            (dc1.topic(name).create(count, &[]), copy)
        });
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("max_bandwidth", "16 Mbit/s").set("topic_settings", "off");
    let [first, second] = [pipeline.run(), pipeline.spawn()];
    await_true("the workers to share the partitions", || {
        let shares = [&first, &second].map(|worker| worker.share_of(dc1.name()));
        !shares.contains(&0) && shares[0] + shares[1] == PARTITIONS + 1
    });
    live.append(1);
    live_copy.await_at_least(1);

    let record =
        |n: usize| Record { partition: (n % PARTITIONS) as i32, ..Record::new(n.to_string(), noise(n as u64, RECORD)) };
    let records: Vec<_> = (0..RECORDS).map(record).collect();
    let began = now_ms();
    backfill.write_with(&[("batch.num.messages", "2")], &records);
    backfill_copy.await_at_least(1);
    live.append(100);
    let live_written = now_ms();

    backfill_copy.await_at_least(RECORDS * 3 / 4);
    first.assert_never_said("held");
    first.stop();
    let backfilled = await_arrivals(&backfill, &backfill_copy);
    second.assert_never_said("held");

    for (count, at) in (1..).zip(&backfilled) {
        let (copied, elapsed) = (count * RECORD, (at - began) as usize);
        assert!(copied <= LIMIT * elapsed / 1000 + BURST, "{copied} bytes were copied in {elapsed} ms");
    }
    let live_arrived = *await_arrivals(&live, &live_copy).last().unwrap();
    let ahead = backfilled.iter().filter(|at| (live_written..live_arrived).contains(at)).count();
    assert!(ahead < RECORDS / 2, "{ahead} records of the backfill were copied while live ones waited");
}

/// Waits until the copy is whole, and returns the times at which its records arrived, in order.
fn await_arrivals(source: &Topic, copy: &Topic) -> Vec<i64> {
    copy.await_at_least(source.size());
    let contents = |record: Record| Record { timestamp: 0, ..record };
    let copies = copy.read();
    let mut times: Vec<_> = copies.iter().map(|copy| copy.timestamp).collect();
    assert!(copies.into_iter().map(contents).eq(source.read().into_iter().map(contents)), "{copy} is not whole");
    times.sort_unstable();
    times
}
