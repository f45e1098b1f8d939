//! A slip of the hand must not cost a record.

use crate::support::*;

#[test]
fn a_partition_that_only_lags() {
    let [dc1, dc2] = Site::shared();
    let [source, target] = Topic::on([&dc1, &dc2], "orders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2);
    let worker = pipeline.run();
    target.await_records(&source.append(10));
    worker.stop();
    source.append(10);

    for options in [&[][..], &["--skip-record"]] {
        pipeline.resume(&source, options).assert_says(&["not held"]);
    }

    let _worker = pipeline.run();
    pipeline.await_drained(&[&source]);
    target.await_writes_of(&[&source]);
    assert_eq!(dc1.dead_letters(&source), []);
}

#[test]
fn and_explains_a_wrong_command_line() {
    let [dc1, dc2] = Site::shared();
    let [source, _] = Topic::on([&dc1, &dc2], "orders", 1);
    let [uncovered, _] = Topic::on([&dc1, &dc2], "borders", 1);
    let pipeline = Pipeline::one_way(&dc1, &dc2).only(&source);
    let resume = |arguments: &[&str]| pipeline.command("resume", arguments);

    resume(&[&scoped("ordres")]).assert_suggests(source.name());
    resume(&[uncovered.name()]).assert_suggests(source.name());
    resume(&[source.name(), "--from", "dcc1"]).assert_suggests("dc1");
    let no_such_partition = format!("{}/1", source.name());
    for arguments in [&[source.name(), "--skip-record"][..], &[&no_such_partition]] {
        let outcome = resume(arguments);
        assert_eq!(outcome.code, Some(2), "{outcome:?}");
        assert!(outcome.stderr.to_lowercase().contains("partition"), "{outcome:?}");
    }
}
