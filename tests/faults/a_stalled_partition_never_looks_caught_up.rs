//! A partition that cannot move is reported as held, and the lag that the usual tools show for it rises.

use twinlog_rig::{Link, Options};

use crate::support::*;

#[test]
fn when_the_right_to_read_one_topic_is_withdrawn() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let [other_source, other_target] = Topic::on([&dc1, &dc2], "refunds", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    source.append(10);
    pipeline.await_drained(&[&source]);

    dc1.deny(&source, "Read");
    worker.await_held(&source, 0, "not authorized");
    source.append(10);
    other_target.await_records(&other_source.append(10));
    pipeline.await_drained(&[&other_source]);
    let progress = pipeline.progress(&source, &target);
    throughout(A_WHILE, || assert_eq!((progress.offsets(), target.size()), (vec![Some(10)], 10)));

    dc1.allow(&source);
    worker.await_resumed(&source, 0);
    target.await_writes_of(&[&source]);
}

#[test]
fn when_the_target_is_cut_off() {
    let [dc1] = Site::shared();
    let dc2 = Site::proxied("dc2", Options::default());
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    let progress = pipeline.progress(&source, &target);

    // After a reset the worker's writes fail. In a silence it first loses its place in the group.
    let held = format!("held {}/0", source.name());
    for (link, report) in [(Link::Reset, &*held), (Link::Silent, "its partitions are held")] {
        source.append(10);
        pipeline.await_drained(&[&source]);
        let copied = progress.offsets();
        let holds = || worker.lines_with(&["WARN", report, "dc2"]).len();
        let holds_before = holds();

        dc2.proxy().set_link(link);
        source.append(10);
        await_true(&format!("a hold while the link is {link:?}"), || holds() > holds_before);
        assert_eq!(progress.offsets(), copied);

        dc2.proxy().set_link(Link::Up);
        pipeline.await_drained(&[&source]);
        target.await_writes_of(&[&source]);
    }
}
