//! A deletion may be meant for both sides, or be an accident. Only `rebuild` brings the topic back.

use twinlog_replication::topic_sync::create_like_source;

use super::{findings, with_syncs};
use crate::support::*;

#[test]
fn and_once_it_is_created_again_its_settings_flow_to_it() {
    let [dc1, dc2] = Site::shared();
    let a = dc1.topic("orders").create(1, &[("segment.ms", "3600000")]);
    let b = dc2.topic("orders");
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    // The link back has not run, and so has never seen the topic on dc1.
    let first = pipeline.spawn_with(&["--from", "dc1"]);
    let records = a.append(10);
    b.await_records(&records);
    first.stop();

    a.delete();

    let worker = pipeline.spawn();
    let report = "it was deleted on dc1, and is neither created again there nor deleted on dc2";
    worker.await_line(&["dc2_to_dc1_topics", report]);
    throughout(A_WHILE, || assert!(!a.exists()));
    b.await_records(&records);
    assert_eq!(findings(&pipeline), [format!("topic {}: {report}", a.name())]);

    with_syncs(&pipeline, async |syncs| create_like_source(&syncs[1].link, a.name()).await.unwrap());
    assert_eq!(a.setting("segment.ms"), "3600000");
    assert_eq!(findings(&pipeline), [""; 0]);

    // By hand it comes back without settings, which is no removal of them.
    a.recreate().await_setting("segment.ms", "3600000");
    assert_eq!(b.setting("segment.ms"), "3600000");
}
