//! Any failure holds its own lane, which reopens from its checkpoint, ever less often, until the cause has gone.

use crate::bench::{Bench, Fault, QUICK, Spot, pass};
use crate::toys::FAULTY;

async fn holds_one_lane(spot: Spot, fault: Fault) {
    let bench = Bench::start(QUICK).await;
    bench.state().fault = Some((spot, fault));
    bench.grow([5, 5]).await;
    bench.grow([5, 9]).await;
    assert_eq!(bench.checkpoints(), [FAULTY, 9]);

    let [held, other] = bench.state().opened.clone();
    assert_eq!(other.len(), 1);
    assert!(held.len() >= 5 && held[1..].iter().all(|(_, start)| *start == FAULTY), "{held:?}");
    let pauses: Vec<_> = held[1..].windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    assert!(pauses.is_sorted_by(|earlier, later| earlier < later), "{pauses:?}");

    bench.state().fault = None;
    pass(15_000).await;
    assert_eq!(bench.checkpoints(), [5, 9]);
    assert!(bench.given("out", 0).ends_with(&[2, 3, 4]));
}

#[tokio::test(start_paused = true)]
async fn a_source_that_fails_or_panics() {
    holds_one_lane(Spot::Source, Fault::Error).await;
    holds_one_lane(Spot::Source, Fault::Panic).await;
}

#[tokio::test(start_paused = true)]
async fn a_transform_that_fails_or_panics() {
    holds_one_lane(Spot::Transform, Fault::Error).await;
    holds_one_lane(Spot::Transform, Fault::Panic).await;
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_fails_or_panics() {
    holds_one_lane(Spot::Sink, Fault::Error).await;
    holds_one_lane(Spot::Sink, Fault::Panic).await;
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_drops_a_write_unanswered() {
    holds_one_lane(Spot::Sink, Fault::Silence).await;
}
