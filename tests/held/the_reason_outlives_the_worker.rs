//! `resume --dry-run` shows why a partition is held, with no worker running, and changes nothing.

use serde_json::Value;

use super::oversized::{Oversized, SECRET};
use crate::support::*;

#[test]
fn until_the_partition_flows_again() {
    let (Oversized { pipeline, source, target, records, dc1 }, worker) = Oversized::hold();
    worker.stop();

    let partition = format!("{}/0", source.name());
    for options in [&["--dry-run"][..], &["--dry-run", "--skip-record"], &["--dry-run", "--from", "dc1"]] {
        let outcome = pipeline.resume(&source, options);
        outcome.assert_says(&[&format!("{partition} at 10"), "max.message.bytes"]);
        assert!(!outcome.says(SECRET));
    }
    pipeline.command("resume", &[source.name(), "--dry-run"]).assert_says(&[&partition, "max.message.bytes"]);
    let report: Value = serde_json::from_str(&pipeline.resume(&source, &["--dry-run", "--json"]).stdout).unwrap();
    assert!(report.to_string().contains("max.message.bytes") && !report.to_string().contains(SECRET), "{report}");
    assert_eq!(dc1.dead_letters(&source), []);

    target.reconfigure(&[]);
    let _worker = pipeline.run();
    target.await_records(&records);
    await_true("the reason to be gone", || !pipeline.resume(&source, &["--dry-run"]).says("max.message.bytes"));
}
