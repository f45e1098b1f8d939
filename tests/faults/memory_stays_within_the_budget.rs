//! However much waits at the source, and however slow the target is, a worker takes `workers.memory` for records and
//! a fixed amount besides.

use bytes::Bytes;

use crate::support::*;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const PARTITIONS: usize = 2000;
const BUDGET: usize = 16 * MIB;
/// The program as it is built for tests takes 86 MiB with 2,000 idle lanes. The rest is the allocator's slack.
const OVERHEAD: usize = 128 * MIB;

/// Each partition begins with a record of this many zeros, which a takeover must unpack. They make 500 MiB in all.
const ZEROS: usize = 256 * KIB;
/// Behind it come more such records in these first partitions, and in the rest, batches that no codec can shrink.
const ONLY_ZEROS: i32 = 500;
const BATCHES: usize = 8;
const NOISE: usize = 16 * KIB;

#[test]
fn with_2000_partitions_a_deep_compressed_backlog_and_a_throttled_target() {
    let [dc1, dc2] = Site::private(["dc1", "dc2"]);
    let [source, target] = Topic::on([&dc1, &dc2], "orders", PARTITIONS);
    let noises = (0..BATCHES as u64).map(|seed| noise(seed, NOISE));
    let values: Vec<_> = [Bytes::from(vec![0; ZEROS])].into_iter().chain(noises).collect();
    for value in &values {
        let record = |partition| Record {
            partition,
            ..Record::new("", if partition < ONLY_ZEROS { &values[0] } else { value }.clone())
        };
        source.write_with(&[("compression.type", "lz4")], &(0..PARTITIONS as i32).map(record).collect::<Vec<_>>());
    }
    dc2.throttle_twinlog(4 * MIB);

    let pipeline = Pipeline::one_way(&dc1, &dc2).set_worker("memory", format!("{}MiB", BUDGET / MIB));
    let pipeline = pipeline.with_static_worker();
    let worker = pipeline.run();
    let progress = pipeline.progress(&source, &target);
    let copied = || progress.offsets().into_iter().flatten().sum::<i64>() as usize;
    let backlog = PARTITIONS * values.len();
    await_true("a quarter of the backlog to be copied", || copied() > backlog / 4);
    assert!(copied() < backlog * 3 / 4, "the throttle should have kept the backlog waiting");
    // The next worker finds copies beyond the checkpoints, and matches them in all partitions at once.
    let first_peak = worker.peak_memory();
    worker.kill();
    let worker = pipeline.run();
    dc2.throttle_twinlog(1000 * MIB);
    await_eq("the records copied", copied, backlog);

    let peaks = [first_peak, worker.peak_memory()];
    println!("{:?} MiB were resident at most", peaks.map(|peak| peak / MIB));
    let repeats = worker.lines_with(&["has 1 duplicate records"]).len();
    assert_eq!(target.ends().into_iter().sum::<i64>() as usize, backlog + repeats);
    assert!(peaks.iter().all(|peak| *peak <= BUDGET + OVERHEAD));
}
