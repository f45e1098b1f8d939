//! Giving a partition up, and losing it.

use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::time::Instant;
use twinlog_engine::operator::{SlotChange, slot_of};

use crate::bench::{BY_HAND, Bench, pass};
use crate::toys::TOPIC;

/// Partition 0 has three writes under way.
async fn busy() -> Bench {
    let bench = Bench::start(BY_HAND).await;
    bench.grow([3, 3]).await;
    bench
}

fn revoke(bench: &Bench) -> oneshot::Receiver<()> {
    let (done, drained) = oneshot::channel();
    bench.change(SlotChange::Revoked(vec![slot_of(TOPIC, 0)], done));
    drained
}

#[tokio::test(start_paused = true)]
async fn a_revoked_lane_drains_and_saves_while_the_others_go_on() {
    let bench = busy().await;
    let mut drained = revoke(&bench);
    pass(1).await;
    bench.grow([6, 6]).await;
    assert_eq!(drained.try_recv(), Err(TryRecvError::Empty));

    (0..3).for_each(|offset| bench.answer(offset));
    pass(1).await;
    assert_eq!(drained.try_recv(), Err(TryRecvError::Closed));
    assert_eq!(bench.checkpoints(), [3, 6]);
    assert_eq!(bench.given("out", 0), [0, 1, 2]);
    assert_eq!(bench.state().opened[1].len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_drain_gives_up_on_a_silent_sink_and_saves_the_rest() {
    let bench = busy().await;
    let mut drained = revoke(&bench);
    [0, 2].into_iter().for_each(|offset| bench.answer(offset));
    pass(10_000).await;
    assert_eq!(drained.try_recv(), Err(TryRecvError::Closed));
    assert_eq!(bench.checkpoints()[0], 1);
}

#[tokio::test(start_paused = true)]
async fn a_lost_lane_saves_and_reads_nothing_more() {
    let bench = busy().await;
    bench.change(SlotChange::Lost);
    pass(1).await;
    (0..3).for_each(|offset| bench.answer(offset));
    bench.grow([6, 6]).await;
    assert_eq!(bench.checkpoints(), [0, 3]);
    assert_eq!(bench.given("out", 1), [0, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_waits_for_a_lapsed_lease_to_be_renewed() {
    let bench = busy().await;
    bench.change(SlotChange::Renewed(Instant::now()));
    pass(1).await;
    bench.answer(0);
    pass(3000).await;
    assert_eq!(bench.checkpoints()[0], 0);

    bench.assign();
    pass(1).await;
    assert_eq!(bench.checkpoints()[0], 1);
}
