mod a_failover_needs_only_the_survivor;
mod a_move_that_would_skip_is_refused;
mod a_switch_can_be_interrupted_and_run_again;
mod a_switch_replays_what_it_reports;
mod a_switch_waits_until_it_is_safe;
mod a_wrong_name_changes_nothing;
mod status_reports_a_bad_arrival;
mod status_tells_lag_and_holds;
mod translate_serves_consumers_that_keep_their_own_offsets;

use crate::support::*;

/// Leaves dc1 with `a b` and dc2 with `b a`, of ten records each, and a worker running.
pub fn crossed(pipeline: &Pipeline, [a, b]: [&Topic; 2]) -> Worker {
    pipeline.run().stop();
    a.append(10);
    b.append(10);
    let worker = pipeline.clone().set("start", "earliest").run();
    pipeline.await_settled(&[a, b]);
    worker
}
