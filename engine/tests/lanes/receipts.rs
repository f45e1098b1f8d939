//! What a checkpoint may pass.

use twinlog_engine::operator::SlotChange;

use crate::bench::{BY_HAND, Bench, Fault, Spot, pass};
use crate::toys::TRACKER_MS;

const TWO_SINKS: &str = "
  fast: { inputs: [step], sink: { waits: false } }
  slow: { inputs: [step], sink: { waits: true } }
  save: { inputs: [fast, slow], store: {} }";
const TRACKED: &str = "
  out: { inputs: [step], sink: { waits: false } }
  track: { inputs: [out], tracker: {} }
  save: { inputs: [track], store: {} }";

#[tokio::test(start_paused = true)]
async fn the_checkpoint_moves_only_over_the_unbroken_prefix() {
    let bench = Bench::start(BY_HAND).await;
    bench.grow([5, 0]).await;
    for (answered, checkpoint) in [(1, 0), (4, 0), (0, 2), (3, 2), (2, 5)] {
        bench.answer(answered);
        pass(3000).await;
        assert_eq!(bench.checkpoints()[0], checkpoint, "after the answer for offset {answered}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_faster_of_two_sinks_is_not_given_its_records_again() {
    let bench = Bench::start(TWO_SINKS).await;
    bench.grow([4, 0]).await;
    bench.answer(0);
    pass(3000).await;
    assert_eq!(bench.checkpoints()[0], 1);

    bench.change(SlotChange::Lost);
    bench.assign();
    bench.grow([5, 0]).await;
    assert_eq!(bench.given("fast", 0), [0, 1, 2, 3, 4]);
    assert_eq!(bench.given("slow", 0), [0, 1, 2, 3, 1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_tracker_commits_before_the_checkpoint_does() {
    let bench = Bench::start(TRACKED).await;
    bench.ends.send_replace([3, 0]);
    for _ in 0..4 * TRACKER_MS / 100 {
        pass(100).await;
        let tracked = bench.state().tracked[0];
        assert!(bench.checkpoints()[0] <= tracked);
    }
    assert_eq!(bench.checkpoints()[0], 3);
}

#[tokio::test(start_paused = true)]
async fn the_checkpoint_does_not_pass_a_tracker_that_fails() {
    for fault in [Fault::Error, Fault::Panic] {
        let bench = Bench::start(TRACKED).await;
        bench.state().fault = Some((Spot::Tracker, fault));
        bench.grow([1, 3]).await;
        bench.grow([3, 3]).await;
        pass(4 * TRACKER_MS).await;
        assert_eq!(bench.checkpoints(), [1, 3], "{fault:?}");
    }
}
