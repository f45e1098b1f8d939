//! On a cluster that grants nothing, the printed commands go through a shell into Kafka's own tool.

use std::process::Command;

use serde_json::Value;
use twinlog_rig::{Fate, Options};

use super::{findings, output};
use crate::support::*;

const AWKWARD_GROUP: &str = r#"it's "$(false)" ; *"#;
const LIST_OFFSETS: [u8; 2] = 2i16.to_be_bytes();

/// What a shell would pass to the tool, after the address.
fn arguments(command: &str) -> Vec<String> {
    let script = format!("kafka-acls.sh() {{ printf '%s\\n' \"${{@:3}}\"; }}; {command}");
    let output = Command::new("bash").args(["-c", &script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

#[test]
fn for_check_and_for_a_worker() {
    let [dc1] = Site::shared();
    let mut dc2 = Site::proxied("dc2", Options::default().set("message.max.bytes", 500_000));
    let tool = dc2.brokers().endpoint().clone();
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 1);
    let (old, new) = (dc1.topic("new").create(1, &[]), dc2.topic("new"));
    a.append(10);
    a.group(AWKWARD_GROUP).commit(&[4]);
    b.group("pay-1").commit(&[0]);
    let groups = [scoped("pay-.*"), scoped(r#"it's "\$\(false\)" ; \*"#)];
    let pipeline = Pipeline::between(&[&dc1, &dc2]).set("groups", groups).set("topic_settings", "off");

    // What needs a cluster of its own comes first: the brokers' defaults, an unanswered question and a wrong state topic.
    assert_eq!(findings(&pipeline.yaml(), 1), ["fail size: orders", "fail size: new"]);
    let state = dc2.topic_named("__twinlog_state");
    assert!(!state.exists() && !new.exists());
    for topic in [&a, &old] {
        topic.set("max.message.bytes", "500000");
    }
    dc2.proxy().intercept(|request| if request.frame.starts_with(&LIST_OFFSETS) { Fate::Drop } else { Fate::Pass });
    assert_eq!(findings(&pipeline.yaml(), 3), ["skip unanswered: orders"]);
    dc2.proxy().stop_intercepting();
    let state = state.create(1, &[]);
    assert_eq!(findings(&pipeline.yaml(), 1), ["fail state: dc2"]);
    state.delete();

    // The broker itself and the tool are anonymous too.
    let grant = |user, what: &str| {
        tool.acls(&[&["--add", "--allow-principal", user], &*Vec::from_iter(what.split(' '))].concat()).unwrap();
    };
    grant("User:other", "--topic * --group * --operation All");
    grant("User:ANONYMOUS", "--cluster --operation ClusterAction --operation Alter");
    let pipeline = pipeline.set("topic_settings", "sync");
    let report: Value = serde_json::from_str(&output(&pipeline.yaml(), &["--json"], 1)).unwrap();
    for command in report["acls"]["dc2"].as_array().unwrap() {
        let arguments = arguments(command.as_str().unwrap());
        assert!(
            !arguments.iter().any(|word| ["*", "All", "Describe", "--cluster"].contains(&word.as_str())),
            "{command}"
        );
        tool.acls(&Vec::from_iter(arguments.iter().map(String::as_str))).unwrap();
    }

    assert_eq!(findings(&pipeline.clone().set("topic_settings", "off").yaml(), 0), [""; 0]);
    let worker = pipeline.run();
    new.await_partitions(1);
    old.append(10);
    b.group(AWKWARD_GROUP).await_offsets(&[4]);
    b.append(10);
    // The test has no right to a group of its own, and so cannot read.
    await_eq("the ends of the logs", || [&a, &b, &new].map(|topic| topic.ends()[0]), [20, 20, 10]);
    pipeline.await_drained(&[&a, &b]);
    old.grow_to(2);
    new.await_partitions(2);
    old.set("retention.ms", "-1");
    new.await_setting("retention.ms", "-1");
    worker.assert_never_said("not authorized");
}
