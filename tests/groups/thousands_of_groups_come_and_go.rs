//! Short-lived groups, as console tools and tests make them, disturb neither the copy nor the groups that stay.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use twinlog_rig::in_parallel;

use crate::support::*;

const STEADY: usize = 2000;
/// How many of the short-lived groups exist at once.
const PASSING: usize = 20;
const CHURN_INTERVAL: Duration = Duration::from_millis(100);
const ROUNDS: usize = 3;
/// A broker lingers over each commit, so one at a time would take long.
const COMMITTERS: usize = 8;

#[test]
fn while_copying_and_sync_go_on() {
    // Every worker on a cluster lists all its groups, so these would slow the other tests.
    let [dc1, dc2] = Site::private(["dc1", "dc2"]);
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    a.begin_at(7);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    let worker = pipeline.run();
    b.await_records(&a.append(STEADY * ROUNDS));
    let writer = b.last_stamps()[0].epoch;
    let name = |kind: &str, number| scoped(&format!("{kind}-{number}"));
    let passing_prefix = scoped("passing");
    let added = AtomicUsize::new(0);

    thread::scope(|scope| {
        let (_running, stopped) = mpsc::channel();
        scope.spawn(|| churn(&a, &passing_prefix, &added, stopped));
        for round in 0..ROUNDS {
            let goal = added.load(Relaxed) + 2 * PASSING;
            let positions: Vec<_> = (0..STEADY).map(|n| (name("steady", n), (round * STEADY + n) as i64)).collect();
            in_parallel(positions.chunks(STEADY / COMMITTERS), |share| {
                share.iter().for_each(|(group, position)| a.commit_for(group, 7 + position));
                Ok(())
            })
            .unwrap();

            await_standby(&b, &positions.into_iter().collect());
            b.await_at_least(a.size() + 1);
            await_true("more groups to come and go", || added.load(Relaxed) >= goal);
        }
    });

    let passing: Vec<_> = (0..added.into_inner()).map(|number| name("passing", number)).collect();
    let (dropped, left) = passing.split_at(passing.len() - PASSING);
    await_standby(&b, &left.iter().cloned().zip(dropped.len() as i64..).collect());
    pipeline.await_settled(&[&a, &b]);
    assert_eq!(a.offsets_of(dropped), HashMap::new(), "deleted groups have come back");
    assert_eq!(b.last_stamps()[0].epoch, writer, "the partition was reopened");
    worker.assert_never_said("is not synced");
    await_eq("the exit code of `status`", || pipeline.command("status", &[]).code, Some(0));
    assert_eq!(pipeline.report("status", &[], 0)["groups"].as_array().unwrap().len(), STEADY + PASSING);
}

/// Writes, adds a group at the position of its number and drops the oldest, until `stopped` has no sender.
fn churn(topic: &Topic, prefix: &str, added: &AtomicUsize, stopped: Receiver<()>) {
    while stopped.recv_timeout(CHURN_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        topic.append(10);
        let number = added.fetch_add(1, Relaxed);
        topic.commit_for(&format!("{prefix}-{number}"), 7 + number as i64);
        if let Some(oldest) = number.checked_sub(PASSING) {
            topic.delete_group(&format!("{prefix}-{oldest}"));
        }
    }
}

#[track_caller]
fn await_standby(standby: &Topic, expected: &HashMap<String, i64>) {
    let misplaced = || {
        let found = standby.offsets_of(expected.keys());
        expected.iter().filter(|&(group, position)| found.get(group) != Some(position)).count()
    };
    await_eq("the groups that are not in their place", misplaced, 0);
}
