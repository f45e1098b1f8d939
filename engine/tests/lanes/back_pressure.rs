//! A lane reads no further ahead than its bytes allow.

use crate::bench::{BY_HAND, Bench, MEMORY, pass};

/// How many records a lane reads while its sink answers none.
async fn read_ahead(record_bytes: usize) -> usize {
    let bench = Bench::start(BY_HAND).await;
    bench.state().record_bytes = record_bytes;
    bench.grow([50, 50]).await;
    assert_eq!(bench.checkpoints(), [0, 50], "a stuck lane stops no other");

    let read = bench.given("out", 0).len();
    bench.answer(0);
    pass(100).await;
    assert_eq!(bench.given("out", 0).len(), read + 1, "an answer makes room");
    read
}

#[tokio::test(start_paused = true)]
async fn a_stuck_lane_holds_at_most_an_eighth_of_the_memory() {
    for record_bytes in [100 << 10, 400 << 10] {
        let read = read_ahead(record_bytes).await;
        assert!(read > 1 && read * record_bytes <= MEMORY / 8, "{read} records of {record_bytes} bytes");
    }
}

#[tokio::test(start_paused = true)]
async fn records_larger_than_the_memory_pass_one_at_a_time() {
    assert_eq!(read_ahead(MEMORY + 1).await, 1);
}
