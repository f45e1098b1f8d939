//! Whoever opens a partition writes under a new producer epoch. So the epochs on the target show which partitions
//! a rebalance has reopened, and that no two workers take turns on one.

use crate::support::*;

const PARTITIONS: usize = 16;

/// Which partitions are reopened when a worker joins or leaves.
#[derive(Clone, Copy)]
enum Reopens {
    All,
    OnlyThoseThatMove,
}

#[test]
fn range() {
    join_and_leave("range", Reopens::All);
}

#[test]
fn round_robin() {
    join_and_leave("round-robin", Reopens::All);
}

#[test]
fn cooperative_sticky_which_spares_those_that_stay() {
    join_and_leave("cooperative-sticky", Reopens::OnlyThoseThatMove).assert_never_said("is taken as");
}

#[test]
fn sticky_which_is_taken_as_cooperative_sticky() {
    join_and_leave("sticky", Reopens::OnlyThoseThatMove).await_line(&["`sticky` is taken as `cooperative-sticky`"]);
}

#[test]
fn uniform_which_spares_those_that_stay_and_needs_kafka_4() {
    if kafka_version().starts_with("3.") {
        let [dc1, dc2] = Site::shared();
        let worker = Pipeline::one_way(&dc1, &dc2).set_worker("assignor", "uniform").spawn();
        worker.await_line(&["dc2", "uniform", "Kafka 4"]);
    } else {
        join_and_leave("uniform", Reopens::OnlyThoseThatMove);
    }
}

/// Returns the worker that stayed.
fn join_and_leave(assignor: &str, reopens: Reopens) -> Worker {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", PARTITIONS);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set_worker("assignor", assignor);
    let epochs = || {
        source.append(PARTITIONS);
        target.await_writes_of(&[&source]);
        target.last_stamps().iter().map(|stamp| stamp.epoch).collect::<Vec<_>>()
    };
    let reopened =
        |before: &[i16], after: &[i16]| (0..PARTITIONS).filter(|&it| before[it] != after[it]).collect::<Vec<_>>();
    let first = pipeline.run();
    await_shares(&[&first], &source);
    let alone = epochs();

    let traffic = Traffic::on(&source);
    let second = pipeline.spawn();
    await_shares(&[&first, &second], &source);
    traffic.stop();
    let together = epochs();
    let expected = match reopens {
        Reopens::All => PARTITIONS,
        Reopens::OnlyThoseThatMove => second.share_of("dc1"),
    };
    assert_eq!(reopened(&alone, &together).len(), expected, "from {alone:?} to {together:?}");
    pipeline.await_drained(&[&source]);
    assert_eq!(epochs(), together, "a partition has changed hands with no rebalance");

    second.stop();
    await_shares(&[&first], &source);
    assert_eq!(reopened(&together, &epochs()), reopened(&alone, &together));
    first
}
