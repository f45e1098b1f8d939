//! A backlog of full batches in one partition does not wait for a distant target batch by batch.

use std::time::Duration;

use twinlog_rig::{Fate, Options};

use crate::support::*;

const TWO_DAYS_MS: i64 = 48 * 3_600_000;

#[test]
fn whether_its_batches_are_recent_or_old() {
    let ([dc1], dc2) = (Site::shared(), Site::proxied("dc2", Options::default()));
    dc2.proxy().intercept(|request| match request.is_produce() {
        true => Fate::Delay(Duration::from_millis(20)),
        false => Fate::Pass,
    });
    let topics = [("recent", 0), ("old", TWO_DAYS_MS)].map(|(name, age)| {
        let [source, target] = Topic::on([&dc1, &dc2], name, 1);
        let aged = |record: Record| Record { timestamp: record.timestamp - age, ..record };
        let records: Vec<_> = numbered(name, 0..8000, 1).into_iter().map(aged).collect();
        // Too many records for a batch to count as tiny.
        source.write_with(&[("batch.num.messages", "40"), ("linger.ms", "100")], &records);
        assert!((200..250).contains(&source.batches().len()));
        (source, target)
    });

    let _worker = Pipeline::one_way(&dc1, &dc2).run();

    for (source, target) in &topics {
        target.await_writes_of(&[source]);
        let batches = target.batches().len();
        assert!(batches <= 20, "200 batches of {} were copied in {batches}", source.name());
    }
}
