//! Workers of one pipeline may run different versions of its file for a while, and each shows which.

use serde_json::Value;

use crate::support::*;

const PARTITIONS: usize = 16;

#[test]
fn and_the_new_topic_list_takes_effect() {
    let [dc1, dc2] = Site::shared();
    let [[kept, kept_copy], [dropped, dropped_copy]] =
        ["kept", "dropped"].map(|name| Topic::on([&dc1, &dc2], name, PARTITIONS));
    let (added, added_copy) = (dc1.topic("added").create(PARTITIONS, &[]), dc2.topic("added"));
    let old_file = Pipeline::one_way(&dc1, &dc2).set("topics", [kept.name(), dropped.name()]);
    let new_file = old_file.clone().set("topics", [kept.name(), added.name()]);
    // What differs from machine to machine is no part of the hash.
    let [first, second] = [old_file.run(), old_file.clone().set_worker("threads", 1).run()];
    let old = hash_of(&first);
    assert_eq!(hash_of(&second), old);
    await_hashes(&old_file, [&old, &old]);
    dropped.append(100);
    dropped_copy.await_writes_of(&[&dropped]);
    added.append(100);
    assert!(!added_copy.exists());
    let traffic = Traffic::on(&kept);

    first.stop();
    let first = new_file.run();
    let new = hash_of(&first);
    assert_ne!(new, old);
    await_hashes(&new_file, [&old, &new]);
    kept_copy.await_at_least(kept.size() + 500);

    second.stop();
    let _second = new_file.run();
    await_hashes(&new_file, [&new, &new]);

    traffic.stop();
    dropped.append(100);
    added.append(100);
    new_file.await_drained(&[&kept, &added]);
    kept_copy.await_writes_of(&[&kept]);
    added_copy.await_writes_of(&[&added]);
    throughout(A_WHILE, || assert_eq!(dropped_copy.size(), 100));
}

fn hash_of(worker: &Worker) -> String {
    let line = worker.lines_with(&["starting pipeline", " with config "]).pop().expect("a hash in the log");
    line.rsplit(' ').next().expect("a last word").into()
}

/// Waits until `status` shows two workers, with these hashes in either order.
#[track_caller]
fn await_hashes(pipeline: &Pipeline, mut expected: [&str; 2]) {
    let shown = || {
        let status: Value = serde_json::from_str(&pipeline.command("status", &["--json"]).stdout).expect("JSON");
        let workers = status["links"][0]["workers"].as_array().expect("a list of workers");
        let mut hashes: Vec<_> =
            workers.iter().map(|it| it["config"].as_str().unwrap_or_default().to_owned()).collect();
        hashes.sort();
        hashes
    };
    expected.sort();
    await_eq("the workers' hashes in `status`", shown, expected);
}
