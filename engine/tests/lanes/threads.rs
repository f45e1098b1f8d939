//! Real worker threads, on the real clock.

use std::time::Duration;

use tokio::time::timeout;

use crate::bench::{Bench, QUICK, pass};

const RECORDS: i64 = 5000;

#[tokio::test(flavor = "multi_thread")]
async fn worker_threads_keep_each_partition_in_order() {
    let bench = Bench::start_with(Bench::pipeline(QUICK)).await;
    bench.ends.send_replace([RECORDS; 2]);
    let finished = async {
        while bench.checkpoints() != [RECORDS; 2] {
            pass(20).await;
        }
    };
    timeout(Duration::from_secs(60), finished).await.unwrap();
    for partition in 0..2 {
        assert!(bench.given("out", partition).into_iter().eq(0..RECORDS), "partition {partition}");
    }
}
