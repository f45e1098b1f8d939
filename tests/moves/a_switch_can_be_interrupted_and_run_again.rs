//! Whatever it had done when it was killed, a second run ends at the same offsets, with the same record of the move.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use kafka_protocol::messages::ApiKey;
use serde_json::json;
use twinlog_rig::{Fate, Options};

use super::crossed;
use crate::support::*;

#[test]
fn after_any_of_its_writes() {
    let ([dc1], dc2) = (Site::shared(), Site::proxied("dc2", Options::default()));
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).with_groups();
    crossed(&pipeline, [&a, &b]).stop();

    // Its writes are a record, the commit, and a second record.
    for writes_allowed in 0..=3 {
        let (group, standby) = (a.group(&format!("g{writes_allowed}")), b.group(&format!("g{writes_allowed}")));
        group.commit_with_note(13, "stream time");
        let writes = Arc::new(AtomicUsize::new(0));
        let counted = writes.clone();
        dc2.proxy().intercept(move |request| {
            let is_write =
                request.is_produce() || request.frame.starts_with(&(ApiKey::OffsetCommit as i16).to_be_bytes());
            if is_write && counted.fetch_add(1, SeqCst) >= writes_allowed { Fate::Drop } else { Fate::Pass }
        });
        let arguments = ["--groups", group.name(), "--to", "dc2"];
        let interrupted = pipeline.start_command("switch", &arguments);
        await_true("the switch to write", || writes.load(SeqCst) > writes_allowed.min(2));
        drop(interrupted);
        dc2.proxy().stop_intercepting();

        for _ in 0..2 {
            let report = pipeline.report("switch", &arguments, 0);
            let moved = &report["groups"][0]["partitions"][0];
            assert_eq!((&report["replay"], &moved["left"], &moved["placed"]), (&json!(10), &json!(13), &json!(3)));
            assert_eq!(standby.offsets(), [Some(3)]);
        }
    }
}
