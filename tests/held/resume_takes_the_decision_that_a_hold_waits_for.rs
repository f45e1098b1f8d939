//! Some holds no retry can cure, since only a person knows what is wanted. Running `resume` is that person's answer.

use crate::support::*;

#[test]
fn a_partition_passes_to_another_pipeline_where_the_first_left_off() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 2);
    let [old, new] = ["old", "new"].map(|name| Pipeline::one_way(&dc1, &dc2).named(name));
    let worker = old.run();
    target.await_records(&source.append(100));
    worker.stop();
    source.append(20);
    let worker = new.spawn();
    (0..2).for_each(|partition| worker.await_held(&source, partition, old.name()));
    new.resume(&source, &["--dry-run"]).assert_says(&[old.name()]);

    new.resume(&source, &[]);
    await_eq("the named partition to pass", || target.ends(), [60, 50]);
    throughout(A_WHILE, || assert_eq!(target.ends(), [60, 50]));
    assert_eq!(new.command("resume", &[source.name()]).code, Some(0));
    target.await_writes_of(&[&source]);

    let former = old.spawn();
    (0..2).for_each(|partition| former.await_held(&source, partition, new.name()));
    source.append(20);
    new.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
}

#[test]
fn copies_that_match_no_checkpoint_are_made_again() {
    let [dc1, dc2] = Site::shared();
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let [sample, copy] = Topic::on([&dc1, &dc2], "shows-the-id", 1);
    let worker = pipeline.run();
    copy.await_records(&sample.append(1));
    worker.stop();
    // As after the loss of all state, when the source's first records have expired.
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let records = plain("orders", 0..20);
    source.write(&records);
    source.delete_below(5);
    target.plant(copy.last_stamps()[0], &records[..10]);
    let worker = pipeline.spawn();
    worker.await_held(&source, 0, "no checkpoint");

    pipeline.resume(&source, &[]);

    pipeline.await_drained(&[&source]);
    target.await_records(&[&records[..10], &records[5..]].concat());
}
