//! Both directions at once settle at one copy of each record, whatever becomes of twinlog's state.

use crate::support::*;

#[test]
fn across_a_restart_and_the_deletion_of_the_state_topics() {
    let [dc1, dc2] = Site::private(["dc1", "dc2"]);
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 3);
    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    let delete_state = || [&dc1, &dc2].map(|site| site.topic_named("__twinlog_state").request_deletion());
    let write_on_both = |count, total| {
        a.append(count);
        b.append(count);
        pipeline.await_settled(&[&a, &b]);
        assert_eq!([a.size(), b.size()], [total; 2]);
    };

    let worker = pipeline.run();
    write_on_both(100, 200);
    worker.stop();

    let worker = pipeline.run();
    delete_state();
    write_on_both(10, 220);
    throughout(A_WHILE, || assert_eq!([a.size(), b.size()], [220; 2]));
    worker.stop();
}

#[test]
fn when_state_is_deleted_between_runs() {
    let [dc1, dc2] = Site::private(["dc1", "dc2"]);
    let [a, b] = Topic::on([&dc1, &dc2], "orders", 3);
    let delete_state = || [&dc1, &dc2].map(|site| site.topic_named("__twinlog_state").delete());
    let run_and_write = |pipeline: &Pipeline, count, total| {
        let worker = pipeline.run();
        a.append(count);
        b.append(count);
        pipeline.await_settled(&[&a, &b]);
        worker.stop();
        assert_eq!([a.size(), b.size()], [total; 2]);
    };

    let pipeline = Pipeline::between(&[&dc1, &dc2]);
    run_and_write(&pipeline, 100, 200);

    delete_state();
    run_and_write(&pipeline, 10, 220);

    // With the progress groups gone too, only the logs tell what was copied.
    delete_state();
    pipeline.progress(&a, &b).delete();
    pipeline.progress(&b, &a).delete();
    run_and_write(&pipeline.set("start", "earliest"), 10, 240);
}
