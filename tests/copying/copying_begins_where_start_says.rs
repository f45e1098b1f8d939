//! `start` applies once: to the topics that exist when the file first covers them.

use std::time::{Duration, UNIX_EPOCH};

use crate::support::*;

#[test]
fn at_the_earliest_record_by_default_and_on_request() {
    let [dc1, dc2, dc3] = Site::shared();
    let [source, by_default, on_request] = Topic::on([&dc1, &dc2, &dc3], "orders", 3);
    let backlog = source.append(100);

    let _workers = [Pipeline::one_way(&dc1, &dc2).run(), Pipeline::one_way(&dc1, &dc3).set("start", "earliest").run()];

    by_default.await_records(&backlog);
    on_request.await_records(&backlog);
}

#[test]
fn at_the_latest_record_but_only_the_first_time() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 3);
    source.append(100);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("start", "latest").with_static_worker();

    // Nothing is copied yet, so only the saved start tells the next worker where to begin.
    pipeline.run().kill();
    let while_down = source.append(30);
    let _worker = pipeline.run();
    let while_up = source.append(30);

    target.await_records(&[while_down, while_up].concat());
}

#[test]
fn at_a_time() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 2);
    let start = now_ms() - 60_000;
    let at = |partition, offset_ms: i64| Record {
        partition,
        timestamp: start + offset_ms,
        ..Record::new("key", format!("{offset_ms} ms after the start"))
    };
    // In partition 0 the time falls inside a batch. In partition 1 it lies past the last record.
    source.write_with(&[], &[at(0, -2000), at(0, -1), at(0, 0), at(0, -500), at(0, 1000), at(1, -1000)]);
    let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(start as u64));

    let _worker = Pipeline::one_way(&dc1, &dc2).set("start", time.to_string()).run();
    source.write(&[at(1, 2000)]);

    target.await_records(&[at(0, 0), at(0, -500), at(0, 1000), at(1, 2000)]);
}

#[test]
fn also_in_a_topic_that_is_added_to_the_file_but_not_in_one_created_meanwhile() {
    let [dc1, dc2] = Site::shared();
    let [added, added_copy] = Topic::on([&dc1, &dc2], "added", 1);
    added.append(10);
    let pipeline = Pipeline::one_way(&dc1, &dc2).set("start", "latest");
    pipeline.clone().set("topics", [scoped("orders.*")]).run().stop();
    let [created, created_copy] = Topic::on([&dc1, &dc2], "orders", 1);
    let while_down = created.append(10);

    let _worker = pipeline.run();
    let while_up = added.append(5);

    created_copy.await_records(&while_down);
    added_copy.await_records(&while_up);
}
