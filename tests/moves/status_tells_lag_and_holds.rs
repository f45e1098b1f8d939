//! Lag in time goes by when a record reached the source. These records are stamped half an hour earlier.

use std::time::Instant;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn for_each_link_and_topic_with_or_without_a_worker() {
    let [dc1, dc2] = Site::shared();
    let [stuck, flowing] = ["stuck", "flowing"].map(|name| dc1.topic(name).create(1, &[]));
    dc2.topic("stuck").create(1, &[("max.message.bytes", "1000")]);
    let pipeline = Pipeline::between(&[&dc1, &dc2]).set("topic_settings", "off");
    let started = Instant::now();
    let worker = pipeline.run();
    flowing.append(100);
    await_eq(
        "all to be well",
        || pipeline.command("status", &[]).stdout.matches("2 of 2 partitions flowing   no lag").count(),
        2,
    );
    pipeline.report("status", &[], 0);

    stuck.write(&[Record::new("big", noise(1, 5000))]);
    stuck.append(6);
    let written = Instant::now();
    worker.await_held(&stuck, 0, "");
    let assert_lag = |uncopied: u64| {
        let waited = written.elapsed().as_secs_f64();
        let link = pipeline.report("status", &[], 1)["links"][0].take();
        let of_topics =
            |field| Value::from_iter(link["topics"].as_array().unwrap().iter().map(|topic| topic[field].clone()));
        assert_eq!((of_topics("lag_records"), &link["lag_records"]), (json!([uncopied, 7]), &json!(uncopied + 7)));
        let seconds = link["topics"][1]["lag_seconds"].as_f64().unwrap();
        assert!((waited..started.elapsed().as_secs_f64() + 0.1).contains(&seconds), "{link}");
        assert_eq!((&link["held"][0]["topic"], &link["held"][0]["offset"]), (&json!(stuck.name()), &json!(0)));
    };
    assert_lag(0);
    pipeline.command("status", &[]).assert_says(&["1 of 2 partitions flowing   lag 7 records", "max.message.bytes"]);

    worker.stop();
    flowing.append(5);
    assert_lag(5);

    let blind = pipeline.without("dc1").report("status", &[], 3);
    assert_eq!((&blind["links"][0]["lag_records"], &blind["links"][0]["held"][0]["offset"]), (&Value::Null, &json!(0)));
    assert!(blind["clusters"][0]["error"].is_string() && blind["links"][0]["last_contact"].is_string());
}

#[test]
fn again_and_again_while_it_watches() {
    let [dc1, dc2] = Site::shared();
    let [source, _target] = Topic::on([&dc1, &dc2], "orders", 1);
    let watching = Pipeline::one_way(&dc1, &dc2).start_command("status", &["--watch"]);

    watching.await_line(&["no worker is running"]);
    source.append(3);

    watching.await_line(&["lag 3 records   oldest uncopied unknown"]);
}
