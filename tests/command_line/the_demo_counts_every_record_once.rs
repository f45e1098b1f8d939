//! The demo needs no server and no file, and is over quickly.

use std::time::{Duration, Instant};

use serde_json::json;

use super::*;

#[test]
fn within_twenty_seconds() {
    let (started, empty) = (Instant::now(), tempfile::tempdir().unwrap());
    let report = json(twinlog(&["demo", "--json"]).current_dir(&empty).output().unwrap());
    assert!(started.elapsed() < Duration::from_secs(20), "it took {:?}", started.elapsed());

    let whole = json!({ "records": 20_000, "missing": 0, "duplicated": 0 });
    assert_eq!(report["sites"], json!({ "dc1": whole, "dc2": whole }));
    let count = |key: &str| report["group"][key].as_u64().unwrap();
    assert_eq!((count("read_before"), count("skipped")), (10_200, 0));
    assert!(count("replayed") <= 200, "only the round that the group stopped in can be replayed: {report}");
}
